"""Choose among the motifs of a run: stream them, count them or rank them, in bounded memory."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from blsspeller.discovery import _text
from blsspeller.discovery.confidence import families_needed
from blsspeller.discovery.run import Run
from blsspeller.discovery.settings import MAX_DEGENERATE, Settings, threshold_label
from blsspeller.discovery.table import MotifBatch, StoredBatch, stored_batches
from blsspeller.errors import SettingsError, check_range
from blsspeller.iupac import BASE_MASKS, BASES, LETTERS, MAX_WORD_LENGTH, reverse_complement

_Compared = dict[tuple[int | None, float | None, int], NDArray[np.bool_]]
"""The rows of a batch that meet an F and a C at a threshold. The cells of a grid share them."""
_PADDING = 0
"""The code after the end of a packed word."""


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which motifs to take. What is left as None stays as it was in the run."""

    min_families: int | None = None
    min_confidence: float | None = None
    bls: tuple[float, ...] | None = None
    """The thresholds, in percent, at which a motif may pass."""
    min_length: int | None = None
    max_length: int | None = None
    max_degenerate: int | None = None
    match: str | None = None
    """Only words of this length whose letters are subsets of these, on either strand."""

    def __post_init__(self) -> None:
        if self.min_families is not None and self.min_families < 1:
            raise SettingsError(f"--min-families must be at least 1, not {self.min_families}")
        for option, value, lowest, highest in (
            ("--min-confidence", self.min_confidence, 0, 1),
            ("--min-length", self.min_length, 1, self.max_length or MAX_WORD_LENGTH),
            ("--max-length", self.max_length, 1, MAX_WORD_LENGTH),
            ("--max-degenerate", self.max_degenerate, 0, MAX_DEGENERATE),
        ):
            if value is not None:
                check_range(option, value, lowest, highest)
        if self.bls is not None:
            object.__setattr__(self, "bls", tuple(self.bls))
            if not self.bls:
                raise SettingsError("--bls needs at least one threshold")
        if self.match is not None:
            pattern = self.match.strip().upper().replace("U", "T")
            if not set(pattern) <= set(LETTERS):
                raise SettingsError(f"--match takes IUPAC letters ({LETTERS}), not {self.match!r}")
            check_range("the length of --match", len(pattern), 1, MAX_WORD_LENGTH)
            object.__setattr__(self, "match", pattern)


EVERY_MOTIF = Selection()


def select_motifs(run: Run, selection: Selection = EVERY_MOTIF) -> Iterator[MotifBatch]:
    """The selected motifs in the order of the table, a batch at a time. No batch is empty."""
    selection = _checked(run, selection)
    chosen = ((batch, _passing(batch, run.settings, selection)) for batch in stored_batches(run))
    return (batch.take(np.flatnonzero(passes)) for batch, passes in chosen if passes.any())


def count_motifs(run: Run, selection: Selection = EVERY_MOTIF) -> int:
    """How many motifs are selected."""
    selection = _checked(run, selection)
    return sum(
        int(np.count_nonzero(_passing(batch, run.settings, selection)))
        for batch in stored_batches(run)
    )


def top_motifs(run: Run, count: int, selection: Selection = EVERY_MOTIF) -> MotifBatch:
    """The best selected motifs, best first, by their largest F less background at a passing T.

    Ties stay in the order of the table.
    """
    check_top(count)
    selection = _checked(run, selection, ranked=True)
    held: list[MotifBatch] = []
    rows, to_beat = 0, None
    for batch in stored_batches(run):
        if to_beat is not None and 2 * batch.most_families <= to_beat:
            continue
        passes = _passing(batch, run.settings, selection, to_beat)
        if passes.any():
            held.append(batch.take(np.flatnonzero(passes)))
            rows += len(held[-1])
        if rows >= 2 * count:
            best, excess = _best(held, count, run.settings, selection)
            held, rows, to_beat = [best], count, int(excess[-1])
    return _best(held, count, run.settings, selection)[0]


def count_by_shape(run: Run, selections: Sequence[Selection]) -> NDArray[np.int64]:
    """How many motifs each selection takes, by [selection, length, degenerate letters]."""
    checked = [_checked(run, selection) for selection in selections]
    counts = np.zeros((len(selections), MAX_WORD_LENGTH + 1, MAX_DEGENERATE + 1), dtype=np.int64)
    for batch in stored_batches(run):
        lengths, degenerate = word_lengths(batch.words), word_degeneracies(batch.words)
        # Neighbouring rows mostly have one shape, so count by runs of rows.
        changes = (lengths[1:] != lengths[:-1]) | (degenerate[1:] != degenerate[:-1])
        borders = [0, *np.flatnonzero(changes) + 1, len(batch)]
        compared: _Compared = {}
        for cell, selection in zip(counts, checked, strict=True):
            passes = _passing(batch, run.settings, selection, compared=compared)
            for first, stop in pairwise(borders):
                cell[lengths[first], degenerate[first]] += np.count_nonzero(passes[first:stop])
    return counts


def word_lengths(words: NDArray[np.uint64]) -> NDArray[np.uint8]:
    return _count_letters(words, LETTERS)


def word_degeneracies(words: NDArray[np.uint64]) -> NDArray[np.uint8]:
    return _count_letters(words, set(LETTERS) - set(BASES))


def check_top(count: int) -> None:
    if count < 1:
        raise SettingsError(f"--top must be at least 1, not {count}")


def _checked(run: Run, selection: Selection, *, ranked: bool = False) -> Selection:
    """Fill in the run's thresholds where they matter, and refuse to give an incomplete answer."""
    settings = run.settings
    for percent in selection.bls or ():
        if percent not in settings.bls:
            raise SettingsError(
                f"the run has no BLS threshold {threshold_label(percent)}; "
                f"it has {','.join(map(threshold_label, settings.bls))}"
            )
    has_thresholds = _has_thresholds(selection)
    if run.words is not None:
        return (
            replace(selection, min_families=selection.min_families or 1)
            if has_thresholds
            else selection
        )
    _refuse_looser(selection, settings)
    if not has_thresholds and not ranked:
        return selection  # every stored motif passes, so its scores need not be read
    confidence = selection.min_confidence
    return replace(
        selection,
        min_families=selection.min_families or settings.min_families,
        min_confidence=settings.min_confidence if confidence is None else confidence,
    )


def _refuse_looser(selection: Selection, settings: Settings) -> None:
    for name in (
        "min_families", "min_confidence", "min_length", "max_length", "max_degenerate",
    ):  # fmt: skip
        asked, kept = getattr(selection, name), getattr(settings, name)
        if asked is not None and (asked < kept if name.startswith("min") else asked > kept):
            raise SettingsError(
                f"--{name.replace('_', '-')} {asked} is looser than the run's {kept}, so the "
                "answer would be incomplete; run `discover` again with that value"
            )
    lengths = range(settings.min_length, settings.max_length + 1)
    for option, length in (
        ("--match", selection.match and len(selection.match)),
        ("--min-length", selection.min_length),
        ("--max-length", selection.max_length),
    ):
        if length and length not in lengths:
            raise SettingsError(
                f"{option} asks for words of {length} letters, but the run has only those of "
                f"{lengths[0]} to {lengths[-1]}"
            )


def _has_thresholds(selection: Selection) -> bool:
    return (selection.min_families, selection.min_confidence, selection.bls) != (None, None, None)


def _passing(
    batch: StoredBatch,
    settings: Settings,
    selection: Selection,
    excess_to_beat: int | None = None,
    compared: _Compared | None = None,
) -> NDArray[np.bool_]:
    """Which rows are selected. If given, 2F less the doubled background must also beat a bound."""
    passes = np.ones(len(batch), dtype=bool)
    compared = {} if compared is None else compared
    if _has_thresholds(selection) or excess_to_beat is not None:
        needed = _needed(batch, selection)
        if excess_to_beat is not None:
            to_beat = (batch.doubled_backgrounds.astype(np.int64) + excess_to_beat) // 2
            needed = np.maximum(needed, to_beat + 1).astype(np.uint32)
        passes = ~passes
        thresholds = _threshold_indices(settings, selection)
        for t, families in zip(thresholds, batch.families_at(thresholds), strict=True):
            key = selection.min_families, selection.min_confidence, t
            if key not in compared:
                compared[key] = families >= np.repeat(needed[t], batch.group_rows)
            passes |= compared[key]
        if not passes.any():
            return passes
    if selection.min_length or selection.max_length:
        lengths = word_lengths(batch.words)
        passes &= lengths >= (selection.min_length or 1)
        passes &= lengths <= (selection.max_length or MAX_WORD_LENGTH)
    if selection.max_degenerate is not None:
        passes &= word_degeneracies(batch.words) <= selection.max_degenerate
    if selection.match:
        forward, reverse = (
            _text.sum_over_letters(batch.words, _misfits(pattern))
            for pattern in (selection.match, reverse_complement(selection.match))
        )
        passes &= np.minimum(forward, reverse) == 0
    return passes


def _needed(batch: MotifBatch | StoredBatch, selection: Selection) -> NDArray[np.uint32]:
    return families_needed(
        batch.doubled_backgrounds, selection.min_families or 0, selection.min_confidence or 0
    )


def _threshold_indices(settings: Settings, selection: Selection) -> list[int]:
    chosen = selection.bls or settings.bls
    return [t for t, percent in enumerate(settings.bls) if percent in chosen]


def _best(
    batches: Sequence[MotifBatch], count: int, settings: Settings, selection: Selection
) -> tuple[MotifBatch, NDArray[np.int64]]:
    """The best rows, in order, with their doubled excess of F over the background."""
    batch = MotifBatch.join(batches, len(settings.bls))
    needed = _needed(batch, selection)
    excess = np.full(len(batch), -(1 << 32), dtype=np.int64)
    for t in _threshold_indices(settings, selection):
        families = batch.families[t].astype(np.int64)
        here = 2 * families - np.repeat(batch.doubled_backgrounds[t], batch.group_rows)
        passes = families >= np.repeat(needed[t], batch.group_rows)
        np.maximum(excess, here, out=excess, where=passes)
    order = np.argsort(-excess, kind="stable")[:count]
    return batch.take(order), excess[order]


def _count_letters(words: NDArray[np.uint64], counted: Container[str]) -> NDArray[np.uint8]:
    by_code = [False, *(letter in counted for letter in LETTERS)]
    return _text.sum_over_letters(np.ascontiguousarray(words), [by_code] * MAX_WORD_LENGTH)


@cache
def _misfits(pattern: str) -> NDArray[np.bool_]:
    """By place and letter code: whether a word with that letter there fails the pattern."""
    misfits = np.ones((MAX_WORD_LENGTH, len(LETTERS) + 1), dtype=bool)
    misfits[len(pattern) :, _PADDING] = False
    for place, allowed in enumerate(pattern):
        misfits[place, 1:] = [BASE_MASKS[letter] & ~BASE_MASKS[allowed] for letter in LETTERS]
    return misfits
