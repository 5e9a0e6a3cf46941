"""Gene families from files and folders, in any format, checked as a whole."""

from __future__ import annotations

import gc
import hashlib
import logging
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from blsspeller.errors import InputError, SettingsError
from blsspeller.family import MAX_FAMILIES, MAX_LEAVES, Family, Gene
from blsspeller.formats.clustal import parse_clustal, starts_clustal
from blsspeller.formats.fasta import parse_fasta, starts_fasta
from blsspeller.formats.maf import parse_maf, starts_maf
from blsspeller.formats.newick import format_tree
from blsspeller.formats.records import Draft, uncompressed_name
from blsspeller.formats.species import LeafFinder, read_gene_map
from blsspeller.formats.speller import parse_speller, starts_family
from blsspeller.formats.text import Lines, excerpt, open_text
from blsspeller.tree import Tree

if TYPE_CHECKING:
    from blsspeller.parallel import Executor

logger = logging.getLogger(__name__)

_FAMILY_SUFFIXES = frozenset(
    [".fa", ".fas", ".fasta", ".fna", ".fsa", ".afa", ".mfa", ".aln", ".clustal", ".clw", ".maf"]
)
_FILES_WORTH_WORKERS = 4000
_BATCHES_PER_JOB = 4
_NAMES_SHOWN = 5
_TELLING_LINES = 3


class _NotFamiliesError(InputError):
    """The file is in none of the formats of families."""


@dataclass(frozen=True, slots=True)
class _File:
    path: Path
    may_be_other: bool
    """Found in a folder, under a name that does not promise families."""


@dataclass(frozen=True)
class _Batch:
    first: int
    files: Sequence[_File]
    leaves: LeafFinder | None


def read_families(
    inputs: Path | str | Iterable[Path | str],
    *,
    tree: Tree | None = None,
    gene_map: Path | str | None = None,
    aligned: bool = False,
    executor: Executor | None = None,
) -> list[Family]:
    """Read FASTA, BLSSpeller, Clustal and MAF files, or folders of them, in order.

    Every family has a name of its own and at least one gene. Every gene's leaf is in the family's
    own tree or else in the species `tree`, and is spelled as it is there. `gene_map` is a table of
    genes and their species. With `aligned`, a family's rows must be of one length. The `executor`
    is used where there are thousands of files.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    files = _list_files([Path(path) for path in paths])
    leaves = None
    if tree:
        leaves = LeafFinder(tree.leaves, read_gene_map(gene_map, tree.leaves) if gene_map else None)
    with _collector_paused():
        groups = _grouped(_read_files(files, leaves, executor))
        if not groups:
            raise InputError("there are no families", ", ".join(map(str, paths)) or None)
        families = [_assemble(group, aligned) for group in groups]
        _check_species_count(families, groups)
        del groups  # before the collector wakes
    if tree and all(family.tree for family in families):
        logger.warning("The species tree is not used, since every family brings its own.")
    elif tree and len(tree.leaves) > 1 and not any(tree.lengths):
        logger.warning("Every branch of the species tree has length 0, so nothing is conserved.")
    return families


def families_checksum(families: Iterable[Family], tree: Tree | None) -> str:
    """Of what was read, so that it does not change with the files' layout or compression."""
    digest = hashlib.sha256(format_tree(tree).encode() if tree else b"")
    for family in families:
        lines = [family.name, format_tree(family.tree) if family.tree else ""]
        for gene in family.genes:
            at = gene.location
            place = f"{at.chromosome}:{at.start}-{at.end}{at.strand}" if at else ""
            lines += gene.id, gene.species, place, gene.sequence
        digest.update("\n".join([*lines, "\0"]).encode())
    return f"sha256:{digest.hexdigest()}"


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Millions of new objects, none in a cycle, would be searched for cycles again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _list_files(paths: Sequence[Path]) -> list[_File]:
    files = []
    for path in paths:
        if stat.S_ISDIR(path.stat().st_mode):
            files += [
                _File(entry, uncompressed_name(entry).suffix.lower() not in _FAMILY_SUFFIXES)
                for entry in sorted(path.iterdir(), key=lambda entry: entry.name)
                if not entry.name.startswith(".") and not entry.name.endswith("~")
            ]
        else:
            files.append(_File(path, False))
    return files


def _read_files(
    files: Sequence[_File], leaves: LeafFinder | None, executor: Executor | None
) -> Iterator[Draft]:
    results: Iterable[Draft | Path]
    # A cluster's workers share the output folder, but may not see the input.
    if executor and executor.is_local and executor.jobs > 1 and len(files) >= _FILES_WORTH_WORKERS:
        size = -(-len(files) // (executor.jobs * _BATCHES_PER_JOB))
        batches = [_Batch(i, files[i : i + size], leaves) for i in range(0, len(files), size)]
        done = {b.first: read for b, read in executor.map(_read_batch, batches, label="Reading")}
        results = chain.from_iterable(done[first] for first in sorted(done))
    else:
        results = chain.from_iterable(_read_file(file, leaves) for file in files)
    others = []
    for result in results:
        if isinstance(result, Draft):
            yield result
        else:
            others.append(result.name)
    if others:
        shown = ", ".join(others[:_NAMES_SHOWN]) + (", ..." if len(others) > _NAMES_SHOWN else "")
        logger.warning(f"Passed over what is no file of families ({len(others):,}): {shown}")


def _read_batch(batch: _Batch) -> list[Draft | Path]:
    with _collector_paused():
        return [result for file in batch.files for result in _read_file(file, batch.leaves)]


def _read_file(file: _File, leaves: LeafFinder | None) -> Iterator[Draft | Path]:
    """The file's families, or its path where it holds something else."""
    if file.may_be_other and file.path.is_dir():
        yield file.path
        return
    try:
        with open_text(file.path) as text:
            yield from _parse(enumerate(text, 1), file.path, leaves)
    except _NotFamiliesError:
        if not file.may_be_other:
            raise
        yield file.path


def _parse(lines: Lines, path: Path, leaves: LeafFinder | None) -> Iterator[Draft]:
    head = _head(lines)
    filled = [(number, text.strip()) for number, text in head if text.strip()[:1] not in ";#"]
    if not filled:
        raise _NotFamiliesError("the file is empty", path)
    start = [*(text for _, text in filled), "", ""][:_TELLING_LINES]
    lines = chain(head, lines)
    if starts_fasta(start):
        parser = parse_fasta
    elif starts_family(start):
        return parse_speller(lines, path)
    elif starts_clustal(start):
        parser = parse_clustal
    elif starts_maf(start):
        parser = parse_maf
    else:
        raise _NotFamiliesError(
            f"expected FASTA, Clustal, MAF or BLSSpeller's format, but found {excerpt(start[0])}",
            path,
            filled[0][0],
        )
    if leaves is None:
        raise SettingsError(f"{path} holds no trees, so a species tree is needed (--tree)")
    return parser(lines, path, leaves)


def _head(lines: Lines) -> list[tuple[int, str]]:
    """The lines that tell the format, from the first that is neither blank nor a comment."""
    head = []
    wanted = _TELLING_LINES
    for number, text in lines:
        wanted -= text.strip()[:1] not in ";#"
        if wanted < _TELLING_LINES:
            head.append((number, text))
        if not wanted:
            break
    return head


def _grouped(drafts: Iterable[Draft]) -> list[list[Draft]]:
    """Each family's drafts. The first of them has the family's name, which no other has."""
    groups: list[list[Draft]] = []
    tagged: dict[str, list[Draft]] = {}
    for draft in drafts:
        if draft.is_tagged and draft.name in tagged:
            tagged[draft.name].append(draft)
            continue
        groups.append([draft])
        if draft.is_tagged:
            tagged[draft.name] = groups[-1]
        if len(groups) > MAX_FAMILIES:
            raise InputError(
                f"the input has more than {MAX_FAMILIES:,} families, which is the limit",
                draft.path,
                draft.lines[0],
            )
    if len(tagged) < len(groups):
        _rename_namesakes(groups)
    return groups


def _rename_namesakes(groups: list[list[Draft]]) -> None:
    by_name: dict[str, list[Draft]] = {}
    for draft, *_ in groups:
        by_name.setdefault(draft.name, []).append(draft)
    for name, namesakes in by_name.items():
        if len(namesakes) == 1:
            continue
        seen: dict[tuple[Gene, ...], Draft] = {}
        for draft in namesakes:
            if (twin := seen.setdefault(tuple(draft.genes), draft)) is not draft:
                raise InputError(
                    f"family {excerpt(name)} would count twice: it is also in {twin.path}, "
                    f"line {twin.lines[0]}",
                    draft.path,
                    draft.lines[0],
                )
        free_names = (new for n in count(2) if (new := f"{name}.{n}") not in by_name)
        for draft in sorted(namesakes, key=lambda draft: not draft.is_tagged)[1:]:
            draft.name = next(free_names)


def _check_species_count(families: list[Family], groups: list[list[Draft]]) -> None:
    species = dict.fromkeys(g.species for f in families if f.tree is None for g in f.genes)
    if len(species) > MAX_LEAVES:
        extra = list(species)[MAX_LEAVES]
        raise next(
            InputError(
                f"the input has {len(species)} species, and the limit is {MAX_LEAVES}; "
                f"{excerpt(extra)} is the first too many",
                draft.path,
                line,
            )
            for draft in chain.from_iterable(groups)
            for gene, line in zip(draft.genes, draft.lines, strict=True)
            if draft.tree is None and gene.species == extra
        )


def _assemble(group: list[Draft], aligned: bool) -> Family:
    first = group[0]
    genes = first.genes if len(group) == 1 else [gene for draft in group for gene in draft.genes]
    if len({gene.id for gene in genes}) < len(genes):
        _check_repeats(group)
    if aligned:
        _check_widths(group)
    return Family(first.name, tuple(genes), first.tree)


def _check_repeats(group: list[Draft]) -> None:
    """Species may use the same ids, except where the id is what picks the leaf."""
    name, tree = group[0].name, group[0].tree
    seen = set()
    for draft in group:
        for gene, line in zip(draft.genes, draft.lines, strict=True):
            key = (gene.id, "" if tree and gene.id in tree.leaves else gene.species)
            if key in seen:
                raise InputError(
                    f"gene {excerpt(gene.id)} is repeated in family {excerpt(name)}",
                    draft.path,
                    line,
                )
            seen.add(key)


def _check_widths(group: list[Draft]) -> None:
    width = len(group[0].genes[0].sequence)
    for draft in group:
        for index, gene in enumerate(draft.genes):
            if len(gene.sequence) != width:
                raise InputError(
                    f"family {excerpt(group[0].name)} is not aligned, as its rows are of unequal "
                    f"length: {excerpt(gene.id)} has {len(gene.sequence):,} columns, and the "
                    f"first has {width:,}",
                    draft.path,
                    draft.lines[index],
                )
