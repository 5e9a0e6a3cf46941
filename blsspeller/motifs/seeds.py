"""The words from which the search for motifs starts."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from blsspeller.iupac import canonical
from blsspeller.motifs import _tally
from blsspeller.motifs.evidence import Evidence, Tallies
from blsspeller.motifs.expectation import Expectation
from blsspeller.motifs.patterns import ANY, MAX_WIDTH, information, to_word

_SHAPES = (
    *((letters, 0) for letters in range(5, 11)),
    *((6, gap) for gap in range(1, 15)),
    *((8, gap) for gap in range(1, 13)),
)
"""Exact words, as their letters and the Ns in their middle. All of each shape are scored."""

_SHORTLIST = 4000
"""For each shape, by an excess that ignores composition."""


def rank_seeds(
    evidence: Evidence, expectation: Expectation, kept_words: Sequence[str], threads: Executor
) -> dict[str, float]:
    """The log E-value of each of the run's words, and of the likelier words of each shape."""

    def measure(word: str) -> Tallies:
        return evidence.tally(evidence.matches(word), information(word))

    words = [word.strip("N") for word in kept_words if word.strip("N")]
    parts = list(threads.map(lambda shape: _shortlist(evidence, *shape), _SHAPES))
    if words:
        parts.append(Tallies.joined(list(threads.map(measure, dict.fromkeys(words)))))
    seeds = {}
    for part in parts:
        scores = expectation.score(part)
        for row in np.flatnonzero(scores.z > 2):
            seeds[canonical(to_word(part.patterns[row]))] = float(scores.log_evalues[row])
    return seeds


def _shortlist(evidence: Evidence, letters: int, gap: int) -> Tallies:
    vocabulary = _tally.Vocabulary(evidence.corpus, evidence.finder.aligned, letters, gap)
    sums = vocabulary.tally(evidence.copies, evidence.baseline.by_family(letters))
    numbers = np.flatnonzero(sums[:, 1])
    excess = (sums[numbers, 1] - sums[numbers, 2]) / np.sqrt(sums[numbers, 0] + 10)
    numbers = numbers[np.argsort(-excess, kind="stable")[:_SHORTLIST]]
    masks = 1 << (numbers[:, None] >> 2 * np.arange(letters)[::-1] & 3)
    patterns = np.zeros((len(numbers), MAX_WIDTH), dtype=np.uint8)
    patterns[:, : letters + gap] = np.insert(masks, [letters // 2] * gap, ANY, axis=1)
    return Tallies(patterns, sums[numbers], np.full(len(numbers), float(letters)))
