"""Plans the walk: which shapes of key it needs, and the frames to count at each.

A pattern says which places of a word are degenerate. A pattern and its mirror image hold the same
motifs, so only one is counted. Words that differ only in the open places beside their key share a
shape, since a suffix's window starts a few letters before its anchor.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from blsspeller.discovery.groups import COMPOSITION_STEPS, WordSpace
from blsspeller.discovery.pages import MAX_OPEN_PLACES, Pages, lay_out_pages, open_places_for

Places = tuple[int, ...]
Key = tuple[tuple[int, int], ...]
"""A node's exact letters, as pairs of offset in the window and base."""

_WINDOW = 16
_MAX_ANCHOR = 3


@dataclass(frozen=True)
class Placement:
    """Where a word lies in a suffix's window."""

    start: int
    end: int
    key_offsets: Places
    open_offsets: Places

    @classmethod
    def of(cls, anchor: int, length: int, open_places: Sequence[int]) -> "Placement":
        exact = [place for place in range(length) if place not in open_places]
        start = max(anchor - exact[0], 0) if exact else anchor
        key_offsets = tuple([start + place for place in exact])
        return cls(start, start + length, key_offsets, tuple([start + p for p in open_places]))

    def frame(self, page: int, weight: int = 1) -> list[int]:
        """The fields of the kernel's Frame. Unused open places repeat the first."""
        offsets = (*self.open_offsets, *self.open_offsets[:1] * MAX_OPEN_PLACES)[:MAX_OPEN_PLACES]
        return [page, self.start, self.end, weight, *offsets]


@dataclass(frozen=True, eq=False)
class Plan:
    """Shapes are numbered by depth, so the root is 0 and siblings stand together."""

    space: WordSpace
    anchor: int
    pages: Pages
    offsets: list[Places]
    """Of each shape's key."""
    shapes: NDArray[np.int32]
    """The kernel's Shape: last offset, first child, children, first frame, frames."""
    frames: NDArray[np.int32]
    composition_steps: tuple[int, ...] = COMPOSITION_STEPS

    def children(self, shape: int) -> range:
        _, first, count, _, _ = self.shapes[shape]
        return range(first, first + count)

    def frames_at(self, shape: int) -> range:
        _, _, _, first, count = self.shapes[shape]
        return range(first, first + count)


@lru_cache(maxsize=1)
def plan_of(space: WordSpace) -> Plan:
    anchor = min(space.max_degenerate, _MAX_ANCHOR, _WINDOW - max(space.lengths))
    pages = lay_out_pages(space)
    frames: dict[Places, list[list[int]]] = defaultdict(list)
    shapes: set[Places] = {()}
    for length in sorted(space.lengths, reverse=True):  # short words then find their shapes made
        seen: set[Places] = set()
        for host in _hosts(space, anchor, length, shapes):
            for degenerate in _patterns_within(host, space.max_degenerate):
                if degenerate in seen:
                    continue
                mirror = _mirror(degenerate, length)
                seen |= {degenerate, mirror}
                exact = [place for place in host if place not in degenerate]
                placement = Placement.of(anchor, length, [*exact, *degenerate])
                shapes.update(_prefixes(placement.key_offsets))
                frames[placement.key_offsets] += [
                    placement.frame(page, weight=1 if mirror == degenerate else 2)
                    for page in pages.of_kind(len(host), len(degenerate))
                ]
    offsets = sorted(shapes, key=lambda shape: (len(shape), shape))
    children = defaultdict(list)
    for number, shape in enumerate(offsets[1:], 1):
        children[shape[:-1]].append(number)
    rows, all_frames = [], list[list[int]]()
    for shape in offsets:
        below = children[shape]
        last_offset, first_child = max(shape, default=0), min(below, default=0)
        rows.append([last_offset, first_child, len(below), len(all_frames), len(frames[shape])])
        all_frames += frames[shape]
    return Plan(
        space, anchor, pages, offsets, np.array(rows, np.int32), np.array(all_frames, np.int32)
    )


def _hosts(space: WordSpace, anchor: int, length: int, shapes: set[Places]) -> Iterator[Places]:
    """Each choice of open places or its mirror image, whichever adds less to `shapes` by then."""

    def cost(host: Places) -> tuple[int, list[int]]:
        offsets = Placement.of(anchor, length, host).key_offsets
        # Holes late in a key keep the top of the tree, where lists are longest, narrow.
        return sum(prefix not in shapes for prefix in _prefixes(offsets)), list(offsets)

    for host in combinations(range(length), open_places_for(space, length)):
        mirror = _mirror(host, length)
        if host <= mirror:
            yield min(host, mirror, key=cost)


def _patterns_within(host: Places, max_degenerate: int) -> Iterator[Places]:
    for size in range(min(len(host), max_degenerate) + 1):
        yield from combinations(host, size)


def _mirror(places: Places, length: int) -> Places:
    return tuple(length - 1 - place for place in reversed(places))


def _prefixes(offsets: Places) -> list[Places]:
    return [offsets[: depth + 1] for depth in range(len(offsets))]
