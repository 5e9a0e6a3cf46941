"""The words from which the search for motifs starts."""

import heapq
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from blsspeller.iupac import canonical
from blsspeller.motifs import _vocabulary
from blsspeller.motifs.evidence import Evidence, Tallies
from blsspeller.motifs.expectation import Expectation
from blsspeller.motifs.patterns import (
    ANY,
    FAINT_LETTERS,
    LEAST_INFORMATION,
    MAX_WIDTH,
    Floats,
    information,
    to_word,
)
from blsspeller.motifs.widening import loose_words

_SHAPES = (
    *((letters, 0) for letters in range(5, 11)),
    *((6, gap) for gap in range(1, 15)),
    *((8, gap) for gap in range(1, 13)),
)
"""Exact words, as their letters and the Ns in their middle. All of each shape are scored."""

_SHORTLIST = 2100
"""For each shape, by an excess that ignores composition. It holds all words of six bases."""
_LOOSE_SHAPES = tuple(shape for shape in _SHAPES if 6 <= shape[0] <= 8)
_LOOSE_WORDS = 20
"""For each shape."""
_RESCORED_AT_ONCE = 8


class Seeds:
    """A queue of the run's words and the likelier words of each shape, by log E-value.

    Erasing sites mostly makes a seed worse, so only those at the head need scoring afresh.
    """

    def __init__(
        self,
        evidence: Evidence,
        expectation: Expectation,
        worst: float,
        threads: Executor,
    ) -> None:
        self._evidence, self._expectation = evidence, expectation
        self._worst, self._threads = worst, threads
        self._queue: list[tuple[float, str, int]] = []
        self._queued: set[str] = set()

    def add_plain(self, kept_words: Sequence[str]) -> None:
        """Add the likelier exact words of each shape, and the run's own words."""
        for shortlist in self._threads.map(lambda s: _shortlist(self._evidence, *s), _SHAPES):
            self._enter(shortlist)
        cores = (word.strip(FAINT_LETTERS) for word in kept_words)
        self.add([core for core in cores if information(core) >= LEAST_INFORMATION])

    def add_loose(self) -> None:
        """Add words with twofold letters that stand out in what has not been erased."""
        found = self._threads.map(lambda shape: _loose(self._evidence, *shape), _LOOSE_SHAPES)
        self.add([word for words in found for word in words])

    def add(self, words: Sequence[str]) -> None:
        if words:
            self._enter(self._evidence.tally_words(words, self._threads))

    def pop(self, worst: float) -> str | None:
        """Take out the best seed, unless none is left with a log E-value of `worst` or less."""
        queue = self._queue
        while queue and queue[0][2] != self._evidence.erasures:
            self.add([self._take() for _ in range(min(_RESCORED_AT_ONCE, len(queue)))])
        return self._take() if queue and queue[0][0] <= worst else None

    def _take(self) -> str:
        word = heapq.heappop(self._queue)[1]
        self._queued.remove(word)
        return word

    def _enter(self, tallies: Tallies) -> None:
        scores = self._expectation.score(tallies)
        for row in np.flatnonzero((scores.log_evalues <= self._worst) & (scores.z > 0)):
            word = canonical(to_word(tallies.patterns[row]))
            if word not in self._queued:
                self._queued.add(word)
                entry = float(scores.log_evalues[row]), word, self._evidence.erasures
                heapq.heappush(self._queue, entry)


def _table(evidence: Evidence, letters: int, gap: int) -> Floats:
    vocabulary = _vocabulary.Vocabulary(evidence.corpus, evidence.finder.aligned, letters, gap)
    return vocabulary.tally(evidence.copies, evidence.baseline.by_family(letters))


def _loose(evidence: Evidence, letters: int, gap: int) -> list[str]:
    masks = loose_words(_table(evidence, letters, gap), letters, _LOOSE_WORDS)
    return [to_word(row).strip("N") for row in np.insert(masks, [letters // 2] * gap, ANY, axis=1)]


def _shortlist(evidence: Evidence, letters: int, gap: int) -> Tallies:
    sums = _table(evidence, letters, gap)
    numbers = np.flatnonzero(sums[:, 1])
    excess = (sums[numbers, 1] - sums[numbers, 2]) / np.sqrt(sums[numbers, 0] + 10)
    numbers = numbers[np.argsort(-excess, kind="stable")[:_SHORTLIST]]
    masks = 1 << (numbers[:, None] >> 2 * np.arange(letters)[::-1] & 3)
    patterns = np.zeros((len(numbers), MAX_WIDTH), dtype=np.uint8)
    patterns[:, : letters + gap] = np.insert(masks, [letters // 2] * gap, ANY, axis=1)
    return Tallies(patterns, sums[numbers], np.full(len(numbers), float(letters)))
