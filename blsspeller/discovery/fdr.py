"""False discovery rates: the motifs kept on shuffled input, over those kept on the real one."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count, product
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from blsspeller.corpus import Corpus
from blsspeller.discovery.fdr_table import FdrTable, advice, write_fdr_table
from blsspeller.discovery.merge import write_table
from blsspeller.discovery.null_store import (
    Counts,
    Sample,
    load_counts,
    make_counts,
    stored_samples,
)
from blsspeller.discovery.nulls import Null, NullKind, shuffled
from blsspeller.discovery.pipeline import Cell, count_kept, piloted, start_search
from blsspeller.discovery.run import TABLE_FOLDER, Run
from blsspeller.discovery.selection import Selection, count_by_shape
from blsspeller.discovery.settings import Settings
from blsspeller.discovery.sweep import tally
from blsspeller.errors import SettingsError, check_range
from blsspeller.files import check_output
from blsspeller.parallel import Executor, Resources, open_executor
from blsspeller.workspace import CACHE_FOLDER, Shards, Workspace

logger = logging.getLogger(__name__)

Grid = Literal["run", "paper"]

MAX_REPLICATES = 1000

_RUN_FAMILIES = (10, 20, 50, 100)
_PAPER_FAMILIES = (1, 10, 20)
_CONFIDENCES = (0.5, 0.7, 0.9)
_PAPER_MIN_BLS = (15.0, 70.0, 95.0)
_PAPER_BLS = Settings().bls


def estimate_fdr(
    run: Run | Path | str,
    *,
    null: NullKind | None = None,
    order: int | None = None,
    replicates: int = 1,
    seed: int = 0,
    grid: Grid = "run",
    resources: Resources | None = None,
) -> FdrTable:
    """Count the motifs that each cell of a grid keeps, on the real input and on shuffled copies.

    `null` defaults to "bases" for an af run and to "columns" for an ab run, and the `order` of
    "bases" to 1. The "run" grid has the run's own thresholds and stricter ones; the "paper" grid
    has the 27 cells of De Witte et al. 2015. Counts are stored in the run folder and used again,
    unless `resources.force` is set. An interrupted call resumes.
    """
    run = run if isinstance(run, Run) else Run.open(run)
    resources = resources or Resources()
    model = Null(null or ("bases" if run.settings.mode == "af" else "columns"), order, seed)
    check_range("--replicates", replicates, 1, MAX_REPLICATES)
    if grid not in get_args(Grid):
        raise SettingsError(f"--grid must be run or paper, not {grid!r}")
    if run.words is not None and grid == "run":
        raise SettingsError(
            "a run made with --words keeps its words whatever the thresholds, so it has no FDR; "
            "run `discover` without --words, or ask for --grid paper"
        )
    samples = [Sample(grid), *(Sample(grid, model, n + 1) for n in range(replicates))]
    for sample in samples:
        Workspace.tidy(run.path / CACHE_FOLDER / sample.name)
    stored = {sample: None if resources.force else load_counts(run, sample) for sample in samples}
    counts = {sample: found for sample, found in stored.items() if found is not None}
    if len(counts) < len(samples):
        model.check(run.families, run.settings.mode)
        with open_executor(resources) as executor:
            for sample in samples:
                if sample not in counts:
                    logger.info(_announcement(sample, replicates))
                    counter = partial(_count, run, sample, executor)
                    counts[sample] = make_counts(run, sample, counter, resources)
    return _table(run, grid, model, [counts[sample] for sample in samples])


def report_fdr(
    run: Run | Path | str,
    *,
    null: NullKind | None = None,
    order: int | None = None,
    replicates: int = 1,
    seed: int = 0,
    grid: Grid = "run",
    target: float = 0.01,
    by_length: bool = False,
    output: Path | str | None = None,
    resources: Resources | None = None,
) -> FdrTable:
    """Write the table of `estimate_fdr` as TSV, and log the best setting within `target`."""
    run = run if isinstance(run, Run) else Run.open(run)
    check_range("--target", target, 0, 1)
    check_output(output, [run.path])
    table = estimate_fdr(
        run,
        null=null,
        order=order,
        replicates=replicates,
        seed=seed,
        grid=grid,
        resources=resources,
    )
    write_fdr_table(table, output, by_length=by_length)
    logger.info(advice(table, run, target))
    return table


def stored_fdr_tables(run: Run) -> list[FdrTable]:
    """The tables that earlier calls left in the run, with all their replicates. Counts nothing."""
    tables = []
    for first in stored_samples(run):
        if first.null and first.replicate == 1 and first.grid in get_args(Grid):
            samples = chain([Sample(first.grid)], (replace(first, replicate=n) for n in count(1)))
            counts = []
            while (found := load_counts(run, next(samples))) is not None:
                counts.append(found)
            if len(counts) > 1:
                tables.append(_table(run, first.grid, first.null, counts))
    return tables


def _table(run: Run, grid: str, null: Null, counts: Sequence[Counts]) -> FdrTable:
    """`counts` are those of the real input, and then of each replicate."""
    settings, cells = _layout(run.settings, grid)
    return FdrTable(grid, null, settings, cells, counts[0], np.stack(counts[1:]))


def _layout(settings: Settings, grid: str) -> tuple[Settings, tuple[Cell, ...]]:
    """The loosest settings of a grid, and its cells."""
    if grid == "paper":
        axes = (_PAPER_FAMILIES, _CONFIDENCES, _PAPER_MIN_BLS)
        settings = replace(
            settings,
            bls=_PAPER_BLS,
            min_families=_PAPER_FAMILIES[0],
            min_confidence=_CONFIDENCES[0],
        )
        return settings, tuple(Cell(*values) for values in product(*axes))
    families = [settings.min_families, *(f for f in _RUN_FAMILIES if f > settings.min_families)]
    confidences = [
        settings.min_confidence,
        *(c for c in _CONFIDENCES if c > settings.min_confidence),
    ]
    return settings, tuple(Cell(*cell) for cell in product(families, confidences, settings.bls))


def _count(run: Run, sample: Sample, executor: Executor, shards: Shards) -> Counts:
    settings, cells = _layout(run.settings, sample.grid)
    corpus = run.corpus
    if sample.null:
        corpus = shuffled(corpus, run.families, settings, sample.null, sample.replicate)
    if sample.grid == "paper":
        return count_kept(corpus, settings, cells, shards, executor)
    selections = [
        Selection(
            min_families=cell.min_families,
            min_confidence=cell.min_confidence,
            bls=tuple(percent for percent in settings.bls if percent >= cell.min_bls),
        )
        for cell in cells
    ]
    if sample.null is None:
        return count_by_shape(run, selections)
    return count_by_shape(_scratch_run(run, corpus, shards, executor), selections)


def _scratch_run(run: Run, corpus: Corpus, shards: Shards, executor: Executor) -> Run:
    """The run's discovery on another corpus, with its table among the shards.

    Such a table is seldom larger than the real one, and it saves `count_kept`'s second pass.
    """
    table = shards.folder / TABLE_FOLDER
    shutil.rmtree(table, ignore_errors=True)
    table.mkdir()
    search = start_search(corpus, run.settings, shards, executor)
    rule = run.settings.min_families, run.settings.min_confidence
    tallied = tally(search, piloted(search, *rule, executor)[0], *rule, executor)
    motifs = write_table(search, tallied, run.settings, table, executor).motifs
    return replace(run, path=shards.folder, totals=replace(run.totals, motifs=motifs))


def _announcement(sample: Sample, replicates: int) -> str:
    if sample.null is None:
        return "Counting the motifs of the real input."
    return f"Counting the motifs of null {sample.replicate} of {replicates} ({sample.null})."
