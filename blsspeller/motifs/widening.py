"""Finds loose words whose spellings are each too rare to stand out.

A table has the tally of every exact word of one shape. The sum over a loose word's spellings is
near enough to its tally to steer by, and needs no pass over the corpus. A word's number has two
bits a base, so XOR with 1, 2 or 3 at a letter's place gives the spellings with another base there.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import kl_div

from blsspeller.motifs.patterns import LEAST_INFORMATION, Floats

_STARTS = 300
_MOST_WIDENED = 5
_WIDENING_COST = 1.5
"""In nats."""
_PRIOR_OUTCOME = 0.5


def loose_words(sums: Floats, letters: int, count: int) -> NDArray[np.uint8]:
    """The base masks of the best words that arise by loosening good words a letter at a time."""
    numbers = np.arange(4**letters)
    mirrors = (3 - _bases(numbers, letters)) @ 4 ** np.arange(letters)
    observed, expected = (sums[np.minimum(numbers, mirrors), column] for column in (1, 2))

    def merit(spellings: NDArray[np.int64]) -> Floats:
        seen, due = (
            table[spellings].sum(axis=-1) + _PRIOR_OUTCOME for table in (observed, expected)
        )
        return np.where(seen > due, kl_div(seen, due), 0)

    starts = numbers[(numbers <= mirrors) & (observed > 0)]
    spellings = starts[np.argsort(-merit(starts[:, None]), kind="stable")[:_STARTS], None]
    masks = (1 << _bases(spellings[:, 0], letters)).astype(np.uint8)
    best_masks, best = masks.copy(), merit(spellings)
    columns, flips = np.repeat(np.arange(letters), 3), np.tile([1, 2, 3], letters)
    changes = flips << 2 * (letters - 1 - columns)
    rows = np.arange(len(masks))
    for widened in range(1, min(_MOST_WIDENED, int(2 * (letters - LEAST_INFORMATION))) + 1):
        added = spellings[:, None] ^ changes[:, None]
        joined = np.concatenate([np.broadcast_to(spellings[:, None], added.shape), added], axis=2)
        is_new = (added[..., :1] != spellings[:, None]).all(axis=2)
        merits = np.where(is_new, merit(joined), -1)
        moves = merits.argmax(axis=1)
        spellings = joined[rows, moves]
        masks = np.bitwise_or.reduce(1 << _bases(spellings, letters), axis=1).astype(np.uint8)
        net = merits[rows, moves] - _WIDENING_COST * widened
        best_masks[net > best], best = masks[net > best], np.maximum(net, best)
    ranked = best_masks[np.argsort(-best, kind="stable")]
    _, firsts = np.unique(ranked, axis=0, return_index=True)
    return ranked[np.sort(firsts)[:count]]


def _bases(numbers: NDArray[np.int64], letters: int) -> NDArray[np.int64]:
    return numbers[..., None] >> 2 * np.arange(letters)[::-1] & 3
