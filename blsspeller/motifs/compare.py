"""Match motifs to a collection, by Tomtom's method (Gupta et al. 2007, Tanaka et al. 2011).

Two columns score by their closeness. A query column's scores against all the collection's columns
are its null distribution. The null of an alignment's total is the convolution of its columns'
nulls, and a match's p-value is the chance that any offset or strand does as well.

Two things differ from Tomtom. A query column counts by its sharpness. Otherwise gaps and flanks
match the vague columns of other motifs, which come in runs, and p-values come out too small. And a
column left out of an alignment gets half of its best score, not its median one. Collections trim
their motifs, so an overhang says less against a match than a mismatch does.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from blsspeller.errors import SettingsError, check_range
from blsspeller.formats.table import write_table
from blsspeller.motif import Motif
from blsspeller.motifs.statistics import q_values

DEFAULT_MAX_Q = 0.5

_BEST_SCORE = 100
"""Of two columns of one base. Whole-number scores have distributions that can be convolved."""

_COLUMNS = (
    "motif", "consensus", "known_id", "known_name", "known_consensus",
    "strand", "offset", "overlap", "p_value", "e_value", "q_value",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Match:
    motif: Motif
    known: Motif
    strand: str
    """A minus if it is the reverse complement of `known` that matches."""
    offset: int
    """The motif's position under the first of `aligned`, from 0. Below 0 that one starts first."""
    p_value: float
    e_value: float
    """How many motifs of a collection of this size would match as well by chance."""
    q_value: float
    """The false discovery rate among this motif's matches, down to this one."""

    @property
    def aligned(self) -> Motif:
        """The known motif on the strand that matches."""
        return self.known if self.strand == "+" else self.known.reverse_complement()

    @property
    def overlap(self) -> int:
        return min(self.motif.width, self.offset + self.known.width) - max(self.offset, 0)


def compare(
    motifs: Sequence[Motif],
    known: Sequence[Motif],
    *,
    max_q: float = DEFAULT_MAX_Q,
    top: int | None = None,
) -> list[Match]:
    """The matches of each motif in turn, best first: at most `top`, with q up to `max_q`."""
    check_range("--max-q", max_q, 0, 1)
    if top is not None and top < 1:
        raise SettingsError(f"--top must be at least 1, not {top}")
    if not known:
        return []
    collection = _Collection(known)
    return [match for motif in motifs for match in collection.matches(motif, max_q, top)]


def write_matches(path: Path | str | None, matches: Iterable[Match]) -> None:
    """Write TSV, to stdout if `path` is None."""
    rows = (
        (
            *(m.motif.id, m.motif.consensus, m.known.id, m.known.name, m.aligned.consensus),
            *(m.strand, m.offset, m.overlap),
            *(f"{value:.3g}" for value in (m.p_value, m.e_value, m.q_value)),
        )
        for m in matches
    )
    write_table(path, _COLUMNS, rows)


class _Collection:
    """The columns of all known motifs in one row: each motif, then its reverse complement."""

    def __init__(self, known: Sequence[Motif]) -> None:
        self.known = known
        self.widths = np.array([motif.width for motif in known])
        strands = (m.probabilities for motif in known for m in (motif, motif.reverse_complement()))
        self.columns = np.concatenate(list(strands)).T.copy()
        self.owners = np.repeat(np.arange(2 * len(known)), np.repeat(self.widths, 2))

    def matches(self, motif: Motif, max_q: float, top: int | None) -> list[Match]:
        scores = np.array([self._scores(column) for column in motif.probabilities])
        overhangs = scores.max(axis=1) // 2
        totals, firsts = self._alignment_totals(scores - overhangs[:, None])
        best = np.maximum.reduceat(totals, firsts[:-1:2])
        p = self._p_values(scores, overhangs, best)
        q = q_values(p)
        order = np.lexsort((-best, p))
        matches = []
        for index in order[q[order] <= max_q][:top]:
            forward, reverse, end = firsts[2 * index : 2 * index + 3]
            is_reverse, step = divmod(int(totals[forward:end].argmax()), int(reverse - forward))
            match = Match(
                motif=motif,
                known=self.known[index],
                strand="+-"[is_reverse],
                offset=motif.width - 1 - step,
                p_value=float(p[index]),
                e_value=float(p[index] * len(p)),
                q_value=float(q[index]),
            )
            matches.append(match)
        return matches

    def _scores(self, column: NDArray[np.float64]) -> NDArray[np.int64]:
        distances = np.sqrt(((self.columns - column[:, None]) ** 2).sum(axis=0) / 2)
        sharpness = np.sqrt(((column - 0.25) ** 2).sum() / 0.75)  # 0 for N and 1 for a single base
        scores: NDArray[np.int64] = np.rint(_BEST_SCORE * sharpness * (1 - distances)).astype(
            np.int64
        )
        return scores

    def _alignment_totals(
        self, centred: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The total at every offset of every strand, and where each strand's offsets begin."""
        overhang = len(centred) - 1
        firsts = np.concatenate([[0], np.cumsum(np.repeat(self.widths, 2) + overhang)])
        places = np.arange(len(self.owners)) + (self.owners + 1) * overhang
        totals = np.zeros(firsts[-1], dtype=np.int64)
        for position, row in enumerate(centred):
            totals[places - position] += row
        return totals, firsts

    def _p_values(
        self, scores: NDArray[np.int64], overhangs: NDArray[np.int64], best: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        width = len(scores)
        nulls = [np.bincount(row) / len(row) for row in scores]
        log_none_as_good = np.zeros(len(best))
        for start in range(width):
            null = np.ones(1)
            for end in range(start + 1, min(width, start + self.widths.max()) + 1):
                null = np.convolve(null, nulls[end - 1])
                offsets = _offsets_that_cover(start, end, width, self.widths)
                users = np.flatnonzero(offsets)
                tail = np.append(np.cumsum(null[::-1])[::-1], 0)
                chance = tail.take(best[users] + overhangs[start:end].sum(), mode="clip")
                log_none_as_good[users] += 2 * offsets[users] * np.log1p(-chance.clip(0, 1 - 1e-12))
        return -np.expm1(log_none_as_good)


def _offsets_that_cover(
    start: int, end: int, width: int, known_widths: NDArray[np.int64]
) -> NDArray[np.int64]:
    """At how many offsets each known motif overlaps just these columns of a query."""
    spare = known_widths - (end - start)
    if start == 0 and end == width:
        return np.maximum(spare + 1, 0)
    fits: NDArray[np.bool_] = spare >= 0 if start == 0 or end == width else spare == 0
    return fits.astype(np.int64)
