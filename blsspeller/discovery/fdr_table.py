"""A grid of false discovery rates: its rows, its TSV, and the setting that it recommends."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from blsspeller.discovery.nulls import Null
from blsspeller.discovery.pipeline import Cell
from blsspeller.discovery.run import Run
from blsspeller.discovery.settings import Settings, threshold_label
from blsspeller.formats.table import write_table


@dataclass(frozen=True)
class FdrRow:
    """The motifs that pass at `min_bls` or any T above it: all of them, or those of one shape."""

    min_families: int
    min_confidence: float
    min_bls: float
    real: int
    null: float
    """The mean over the replicates."""
    length: int | None = None
    degenerate: int | None = None

    @property
    def fdr(self) -> float | None:
        """None where the real input keeps nothing."""
        return min(1.0, self.null / self.real) if self.real else None


@dataclass(frozen=True, eq=False)
class FdrTable:
    grid: str
    null: Null
    settings: Settings
    """The run's, with the thresholds of the grid's loosest cell."""
    cells: tuple[Cell, ...]
    real_counts: NDArray[np.int64]
    """Kept motifs by [cell, word length, degenerate letters]."""
    null_counts: NDArray[np.int64]
    """The same, for each replicate."""

    @property
    def replicates(self) -> int:
        return len(self.null_counts)

    def rows(self, *, by_length: bool = False) -> list[FdrRow]:
        """A row for each cell, or with `by_length` for each length and degeneracy in each cell."""
        rows = []
        for cell, real, null in zip(
            self.cells, self.real_counts, self.null_counts.sum(axis=0), strict=True
        ):
            limits = (cell.min_families, cell.min_confidence, cell.min_bls)
            if by_length:
                rows += [
                    FdrRow(*limits, int(real[shape]), int(null[shape]) / self.replicates, *shape)
                    for shape in self._shapes()
                ]
            else:
                rows.append(FdrRow(*limits, int(real.sum()), int(null.sum()) / self.replicates))
        return rows

    def best(self, target: float) -> FdrRow | None:
        """The cell that keeps most motifs at an FDR of at most `target`."""
        return _best(self.rows(), target)

    def _shapes(self) -> list[tuple[int, int]]:
        most = 0 if self.settings.alphabet == "exact" else self.settings.max_degenerate
        return [
            (length, degenerate)
            for length in range(self.settings.min_length, self.settings.max_length + 1)
            for degenerate in range(min(most, length) + 1)
        ]


def write_fdr_table(table: FdrTable, path: Path | str | None, *, by_length: bool = False) -> None:
    """Write TSV, to stdout for None."""
    shape = ["length", "degenerate"] if by_length else []
    write_table(
        path,
        ["min_families", "min_confidence", "min_bls", *shape, "real", "null", "fdr"],
        (
            [
                row.min_families,
                threshold_label(row.min_confidence),
                threshold_label(row.min_bls),
                *((row.length, row.degenerate) if by_length else ()),
                row.real,
                f"{row.null:.14g}",
                "NA" if row.fdr is None else f"{row.fdr:.6g}",
            ]
            for row in table.rows(by_length=by_length)
        ),
    )


def advice(table: FdrTable, run: Run, target: float) -> str:
    """The setting that keeps most motifs within `target`, with the command that lists them."""
    rows = [row for row in table.rows() if row.real]
    if not rows:
        return "The real input keeps no motif at any of these settings, so there is no FDR."
    goal = f"an FDR of {_percent(target)} ({table.null})"
    best = _best(rows, target)
    if best is None:
        lowest = min(rows, key=lambda row: (row.fdr, -row.real))
        return f"No setting is within {goal}. The nearest is {_describe(lowest)}."
    lines = [f"Most motifs within {goal}: {_describe(best)}."]
    listable = _best((row for row in rows if _is_in_run(row, table, run)), target)
    if listable is not best:
        lines.append(
            f"The run does not hold them all; `discover` with {_options(best, table)} would."
        )
        if listable:
            lines.append(f"Most of those that it holds: {_describe(listable)}.")
    if listable:
        path = str(run.path.absolute() if str(run.path).startswith("-") else run.path)
        lines.append(f"  blsspeller filter {shlex.quote(path)} {_options(listable, table)}")
    return "\n".join(lines)


def _best(rows: Iterable[FdrRow], target: float) -> FdrRow | None:
    within = (row for row in rows if row.fdr is not None and row.fdr <= target)
    return max(within, key=lambda row: (row.real, -row.null), default=None)


def _thresholds(row: FdrRow, table: FdrTable) -> list[float]:
    return [percent for percent in table.settings.bls if percent >= row.min_bls]


def _is_in_run(row: FdrRow, table: FdrTable, run: Run) -> bool:
    return (
        run.words is None
        and row.min_families >= run.settings.min_families
        and row.min_confidence >= run.settings.min_confidence
        and set(_thresholds(row, table)) <= set(run.settings.bls)
    )


def _options(row: FdrRow, table: FdrTable) -> str:
    return (
        f"--min-families {row.min_families} --min-confidence {threshold_label(row.min_confidence)} "
        f"--bls {','.join(map(threshold_label, _thresholds(row, table)))}"
    )


def _describe(row: FdrRow) -> str:
    assert row.fdr is not None
    return (
        f"F >= {row.min_families}, C >= {threshold_label(row.min_confidence)}, "
        f"BLS >= {threshold_label(row.min_bls)}%, which keeps {row.real:,} at an FDR of "
        f"{_percent(row.fdr)}"
    )


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.3g}%"
