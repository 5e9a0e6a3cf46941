"""From files of families to a run folder."""

import logging
import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from blsspeller.corpus import Corpus, encode, has_too_many_leaves
from blsspeller.discovery import summary
from blsspeller.discovery.estimate import Estimate, check_disk, estimate
from blsspeller.discovery.merge import BEST_MOTIFS, part_path, write_table
from blsspeller.discovery.pipeline import piloted, score_words, start_search
from blsspeller.discovery.run import MANIFEST, TABLE_FOLDER, Run, Totals, write_input
from blsspeller.discovery.selection import top_motifs
from blsspeller.discovery.settings import MAX_DEGENERATE, Settings
from blsspeller.discovery.sweep import tally
from blsspeller.discovery.table import TableWriter
from blsspeller.errors import InputError, SettingsError
from blsspeller.family import MAX_LEAVES, Family
from blsspeller.files import StrPath, as_paths
from blsspeller.formats.families import families_checksum, read_families
from blsspeller.formats.newick import read_tree
from blsspeller.formats.words import read_words
from blsspeller.iupac import MAX_WORD_LENGTH, canonical, checked_word, degeneracy
from blsspeller.parallel import Executor, Resources, open_executor
from blsspeller.parallel.executor import LEAST_TASK_MEMORY
from blsspeller.shards import Shards
from blsspeller.tree import Tree
from blsspeller.workspace import Workspace

_log = logging.getLogger(__name__)

DEFAULT_SETTINGS = Settings()


@dataclass(frozen=True)
class _Input:
    families: list[Family]
    tree: Tree | None
    corpus: Corpus
    totals: Totals


def discover(
    inputs: StrPath | Iterable[StrPath],
    output: StrPath,
    *,
    tree: StrPath | None = None,
    settings: Settings = DEFAULT_SETTINGS,
    words: StrPath | Sequence[str] | None = None,
    gene_map: StrPath | None = None,
    resources: Resources | None = None,
) -> Run:
    """Score every word in the families of `inputs`, and keep those that pass in the run `output`.

    `tree` is a Newick file, needed unless every family brings its own. With `words`, a file or a
    list, only those are scored, and all are kept. A call that was interrupted goes on from its
    checkpoints when it is repeated.
    """
    paths, resources = as_paths(inputs), resources or Resources()
    word_file = words if isinstance(words, str | os.PathLike) else None
    Workspace.check(output, resources, [*paths, tree, gene_map, word_file])
    listed = None if words is None else _checked_words(words)
    with open_executor(resources) as executor:
        given = _read(paths, tree, gene_map, settings, executor)
        totals, checksum = given.totals, families_checksum(given.families, given.tree)
        fingerprint = {"input": checksum, "words": listed, **asdict(settings)}
        with Workspace(output, fingerprint, resources) as work:
            write_input(work.staging, given.families, given.tree)
            table = work.staging / TABLE_FOLDER
            table.mkdir()
            executor.require_shared(table)
            search = start_search(given.corpus, settings, work.shards, executor)
            del given  # its memory goes to the workers
            if listed:
                with TableWriter(part_path(table, 0), settings) as writer:
                    writer.write(score_words(search, listed, executor))
                motifs, best = len(listed), None
            else:
                rule = settings.min_families, settings.min_confidence
                windows, examples = piloted(search, *rule, executor)
                foretold = estimate(search, windows, examples, settings, executor)
                check_disk(search, windows, examples, settings, foretold, table)
                _log.info(summary.describe_estimate(foretold))
                if executor.worker_memory <= LEAST_TASK_MEMORY:
                    _log.warning("--memory is too small for this input, and may be exceeded.")
                tallied = tally(search, windows, *rule, executor)
                merged = write_table(search, tallied, settings, table, executor)
                motifs, best = merged.motifs, merged.best
            run = Run(work.staging, settings, replace(totals, motifs=motifs), checksum, listed)
            run.write_manifest()
            work.commit(last=MANIFEST)
    run = replace(run, path=Path(output))
    best = top_motifs(run, BEST_MOTIFS) if best is None else best
    _log.info("%s", summary.describe_result(run, best))
    return run


def estimate_discovery(
    inputs: StrPath | Iterable[StrPath],
    *,
    output: StrPath = ".",
    tree: StrPath | None = None,
    settings: Settings = DEFAULT_SETTINGS,
    gene_map: StrPath | None = None,
    resources: Resources | None = None,
) -> Estimate:
    """Run only the pilot of `discover`, on the disk where `output` would be, and leave nothing."""
    resources = resources or Resources()
    nearby = next(path for path in (Path(output), *Path(output).parents) if path.is_dir())
    with (
        tempfile.TemporaryDirectory(
            prefix=".blsspeller-", dir=resources.ensure_tmp_dir() or nearby
        ) as folder,
        open_executor(resources) as executor,
    ):
        corpus = _read(as_paths(inputs), tree, gene_map, settings, executor).corpus
        search = start_search(corpus, settings, Shards(Path(folder).resolve()), executor)
        del corpus
        windows, examples = piloted(
            search, settings.min_families, settings.min_confidence, executor
        )
        foretold = estimate(search, windows, examples, settings, executor)
        check_disk(search, windows, examples, settings, foretold, nearby)
    return foretold


def _read(
    paths: list[Path],
    tree_path: StrPath | None,
    gene_map: StrPath | None,
    settings: Settings,
    executor: Executor,
) -> _Input:
    tree = read_tree(Path(tree_path)) if tree_path else None
    families, skipped = [], []
    for family in read_families(
        paths,
        tree=tree,
        gene_map=Path(gene_map) if gene_map else None,
        aligned=settings.mode == "ab",
        executor=executor,
    ):
        if has_too_many_leaves(family):
            skipped.append(family.name)
        else:
            families.append(family)
    if not families:
        raise InputError(f"every family's tree has more than {MAX_LEAVES} leaves", paths[0])
    corpus = encode(families, tree, settings)
    leaves = corpus.family_leaves()
    totals = Totals(
        families=len(families),
        genes=len(corpus.gene_leaves),
        bases=sum(len(g.sequence) - g.sequence.count("-") for f in families for g in f.genes),
        species=tuple(sorted({gene.species for family in families for gene in family.genes})),
        one_leaf_families=int((leaves & (leaves - 1) == 0).sum()),
        skipped_families=tuple(skipped),
        motifs=0,
    )
    summary.log_input(totals, corpus, settings)
    return _Input(families, tree, corpus, totals)


def _checked_words(words: StrPath | Sequence[str]) -> tuple[str, ...]:
    path = Path(words) if isinstance(words, str | os.PathLike) else None
    given = read_words(Path(words)) if isinstance(words, str | os.PathLike) else words
    listed = list(map(checked_word, given))
    if not listed:
        raise SettingsError("the list of words is empty")
    for word in listed:
        if len(word) > MAX_WORD_LENGTH or degeneracy(word) > MAX_DEGENERATE:
            raise InputError(
                f"{word} has {len(word)} letters, {degeneracy(word)} of them degenerate; a word "
                f"has 1 to {MAX_WORD_LENGTH}, at most {MAX_DEGENERATE} of them degenerate",
                path,
            )
    return tuple(sorted({canonical(word) for word in listed}))
