"""The words that a search covers, and their permutation groups.

A group is always taken together with the group of its reverse complements, which has the same
counts. Its composition (how many of each base) and its multiset of degenerate letters tell it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations_with_replacement, product
from math import factorial, prod
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blsspeller.discovery.settings import Settings
from blsspeller.iupac import ALPHABETS, BASES, MAX_WORD_LENGTH, reverse_complement

_RADIX = MAX_WORD_LENGTH + 1
COMPOSITION_STEPS = tuple(_RADIX**base for base in range(len(BASES)))
"""A composition is the sum of these over its letters."""
COMPOSITIONS = _RADIX ** len(BASES)

# A group's key sorts by length, degeneracy, composition and multiset, whatever the search covers.
# So the groups that one node adds to are neighbours in memory.
_LENGTH_STEP, _DEGENERACY_STEP, _COMPOSITION_SHIFT = 1 << 56, 1 << 53, 33
_KEY_STEPS = {
    **{
        base: _LENGTH_STEP + (step << _COMPOSITION_SHIFT)
        for base, step in zip(BASES, COMPOSITION_STEPS, strict=True)
    },
    **{
        letter: _LENGTH_STEP + _DEGENERACY_STEP + (1 << 3 * place)
        for place, letter in enumerate(ALPHABETS["iupac"])
    },
}


@dataclass(frozen=True)
class WordSpace:
    lengths: tuple[int, ...]
    max_degenerate: int
    degenerate_letters: str

    @classmethod
    def of(cls, settings: Settings) -> Self:
        letters = ALPHABETS[settings.alphabet] if settings.max_degenerate else ""
        lengths = tuple(range(settings.min_length, settings.max_length + 1))
        return cls(lengths, min(settings.max_degenerate, lengths[-1]) if letters else 0, letters)

    @property
    def multisets(self) -> list[str]:
        return [
            "".join(letters)
            for size in range(self.max_degenerate + 1)
            for letters in combinations_with_replacement(self.degenerate_letters, size)
        ]


@dataclass(frozen=True, eq=False)
class Groups:
    """Numbered in the order of the result table. The number after the last is no group."""

    compositions: NDArray[np.int32]
    """By rank: all that a word or a part of one can have."""
    base_counts: NDArray[np.int64]
    """By rank and base."""
    composition_ranks: NDArray[np.int32]
    table: NDArray[np.int32]
    """The group by composition rank and multiset. The last multiset stands for no word."""
    keys: NDArray[np.int64]
    populations: NDArray[np.int64]
    """The words in a group and its reverse complement."""

    def __len__(self) -> int:
        return len(self.keys)

    def of_words(self, words: Iterable[str]) -> NDArray[np.int64]:
        return np.searchsorted(self.keys, [group_key(word) for word in words])


def group_key(word: str) -> int:
    return min(_key(word), _key(reverse_complement(word)))


@lru_cache(maxsize=1)
def groups_of(space: WordSpace) -> Groups:
    longest = max(space.lengths)
    counts = np.array([c for c in product(range(longest + 1), repeat=4) if sum(c) <= longest])
    compositions = (counts @ COMPOSITION_STEPS).astype(np.int32)
    ranks = np.zeros(COMPOSITIONS, dtype=np.int32)
    ranks[compositions] = np.arange(len(compositions))

    multisets = space.multisets
    lengths = counts.sum(axis=1)[:, None] + [len(letters) for letters in multisets]
    rank, multiset = np.nonzero(np.isin(lengths, space.lengths))
    base_steps = [_KEY_STEPS[base] for base in BASES]
    forward = (counts @ base_steps)[rank] + np.array(list(map(_key, multisets)))[multiset]
    complements = np.array([_key(reverse_complement(letters)) for letters in multisets])
    reverse = (counts[:, ::-1] @ base_steps)[rank] + complements[multiset]
    keys, numbers = np.unique(np.minimum(forward, reverse), return_inverse=True)
    table = np.full((len(counts), len(multisets) + 1), len(keys), dtype=np.int32)
    table[rank, multiset] = numbers

    factorials = np.array([factorial(n) for n in range(longest + 1)])
    repeats = np.array([prod(factorial(m.count(x)) for x in set(m)) for m in multisets])
    sizes = factorials[lengths[rank, multiset]] // factorials[counts].prod(axis=1)[rank]
    populations = np.zeros(len(keys), dtype=np.int64)
    np.add.at(populations, numbers, sizes // repeats[multiset])
    return Groups(compositions, counts, ranks, table, keys, populations)


def _key(letters: str) -> int:
    return sum(_KEY_STEPS[letter] for letter in letters)
