"""The letters that are tried at a frame's open places. `kernel/marking.pxd` has a picture."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from blsspeller.discovery.groups import COMPOSITION_STEPS, Groups, WordSpace
from blsspeller.iupac import BASE_MASKS, BASES, LETTERS

ROW_LETTERS = "NKMRSWYBDHV"
"""The order in which the kernel makes rows. Every alphabet is a prefix of it."""
MAX_OPEN_PLACES = 4
_COLUMNS = 64
_MAX_LANES = len(ROW_LETTERS) * _COLUMNS


@dataclass(frozen=True, eq=False)
class Pages:
    """Arrays by page, or by page and lane. The exact ones among the open places come first."""

    fillings: list[dict[int, str]]
    """The letters at the open places, by lane."""
    rows: NDArray[np.int32]
    columns: int
    """The same on every page: rounded up to whole vectors, with lanes that are no word."""
    used_columns: NDArray[np.int32]
    lanes: NDArray[np.int32]
    open_places: NDArray[np.int32]
    degeneracies: NDArray[np.int32]
    column_masks: NDArray[np.uint8]
    lane_letters: NDArray[np.uint8]
    lane_compositions: NDArray[np.int32]
    lane_multisets: NDArray[np.int32]
    lane_kinds: NDArray[np.uint16]
    """Lanes with the same letters, in any order, are of one kind."""

    def of_kind(self, open_places: int, degeneracy: int) -> list[int]:
        is_kind = (self.open_places == open_places) & (self.degeneracies == degeneracy)
        return list(map(int, np.flatnonzero(is_kind)))

    def groups_at(
        self, page: int, groups: Groups, key_ranks: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """One lane of each group on a page, and its group under keys of each composition."""
        used = np.array(list(self.fillings[page]))
        compositions, multisets = self.lane_compositions[page], self.lane_multisets[page]
        lanes = used[np.unique(self.lane_kinds[page, used], return_index=True)[1]]
        ranks = groups.composition_ranks[groups.compositions[key_ranks, None] + compositions[lanes]]
        return lanes, groups.table[ranks, multisets[lanes]]


def open_places_for(space: WordSpace, length: int) -> int:
    """Words with fewer degenerate letters leave exact ones open, to share the nodes of the rest."""
    return min(max(space.max_degenerate, 1), length)


def lay_out_pages(space: WordSpace) -> Pages:
    degenerate = ROW_LETTERS[: len(space.degenerate_letters)]
    layouts = []
    for places in sorted({open_places_for(space, length) for length in space.lengths}):
        for degeneracy in range(min(places, space.max_degenerate) + 1):
            rows, *others = [BASES] * (places - degeneracy) + [degenerate] * degeneracy
            columns = ["".join(letters) for letters in product(*others)]
            layouts += [(rows, columns[i : i + _COLUMNS]) for i in range(0, len(columns), _COLUMNS)]
    # Not by processor, since the workers of a cluster may differ and must agree on the lanes.
    width = 32 if max(len(columns) for _, columns in layouts) <= 32 else _COLUMNS
    fillings = [
        {
            i * width + j: row + column
            for i, row in enumerate(rows)
            for j, column in enumerate(columns)
        }
        for rows, columns in layouts
    ]

    multisets = {letters: number for number, letters in enumerate(space.multisets)}
    steps = dict(zip(BASES, COMPOSITION_STEPS, strict=True))
    letters = np.zeros((len(layouts), _MAX_LANES, MAX_OPEN_PLACES), dtype=np.uint8)
    compositions = np.zeros((len(layouts), _MAX_LANES), dtype=np.int32)
    lane_multisets = np.full((len(layouts), _MAX_LANES), len(multisets), dtype=np.int32)
    for page, lanes in enumerate(fillings):
        for lane, filling in lanes.items():
            letters[page, lane, : len(filling)] = [LETTERS.index(x) + 1 for x in filling]
            compositions[page, lane] = sum(steps.get(x, 0) for x in filling)
            lane_multisets[page, lane] = multisets["".join(sorted(filling.lstrip(BASES)))]
    kinds = compositions.astype(np.int64) << 32 | lane_multisets
    row_counts = np.array([len(rows) for rows, _ in layouts], dtype=np.int32)
    return Pages(
        fillings=fillings,
        rows=row_counts,
        columns=width,
        used_columns=np.array([len(columns) for _, columns in layouts], dtype=np.int32),
        lanes=row_counts * width,
        open_places=np.array([len(lanes[0]) for lanes in fillings], dtype=np.int32),
        degeneracies=np.array([len(lanes[0].lstrip(BASES)) for lanes in fillings], dtype=np.int32),
        column_masks=np.array([_column_masks(columns) for _, columns in layouts]),
        lane_letters=letters,
        lane_compositions=compositions,
        lane_multisets=lane_multisets,
        lane_kinds=np.array([np.unique(row, return_inverse=True)[1] for row in kinds], np.uint16),
    )


def _column_masks(columns: list[str]) -> NDArray[np.uint8]:
    """By leaf, the bases at three places (2 bits each) and column: the leaf's bit if they match.

    Leaves 8 to 15 have no bit. They stand for the suffixes that do not reach across the word.
    """
    bases = np.arange(len(BASES) ** (MAX_OPEN_PLACES - 1))[:, None]
    masks = np.zeros((len(bases), _COLUMNS), dtype=np.uint8)
    matches = np.ones((len(bases), len(columns)), dtype=np.int64)
    for place, letters in enumerate(zip(*columns, strict=True)):
        matches &= np.array([BASE_MASKS[x] for x in letters]) >> (bases >> 2 * place & 3)
    masks[:, : len(columns)] = matches
    return masks * (1 << np.arange(16)).astype(np.uint8)[:, None, None]
