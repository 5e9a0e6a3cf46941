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

    def frame(self, page: int, weight: int = 1, riders: int = 0) -> list[int]:
        """The fields of the kernel's Frame. Unused open places repeat the first."""
        offsets = (*self.open_offsets, *self.open_offsets[:1] * MAX_OPEN_PLACES)[:MAX_OPEN_PLACES]
        return [page, self.start, self.end, weight, *offsets, riders]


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
        hosts = []
        for host in _hosts(space, anchor, length, shapes):
            hosts.append(host)
            if space.max_degenerate or len(hosts) == 1:
                shapes.update(_prefixes(Placement.of(anchor, length, host).key_offsets))
        for open_places, degeneracies in _passes(hosts, length, space.max_degenerate):
            placement = Placement.of(anchor, length, open_places)
            kinds = [pages.of_kind(len(open_places), degeneracy) for degeneracy in degeneracies]
            for together in zip(*kinds, strict=True):
                for place, page in enumerate(together):
                    pattern = tuple(sorted(open_places[len(open_places) - degeneracies[place] :]))
                    weight = 1 if _mirror(pattern, length) == pattern else 2
                    riders = len(together) - 1 - place
                    frames[placement.key_offsets].append(placement.frame(page, weight, riders))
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


def _passes(
    hosts: list[Places], length: int, max_degenerate: int
) -> Iterator[tuple[Places, tuple[int, ...]]]:
    """Open places, and how many of the last are degenerate in the frame and in its rider.

    Every pattern or its mirror image comes once. Those with one exact open place ride with their
    host's own pattern where they can.
    """
    seen: set[Places] = set()

    def unseen(host: Places, size: int) -> Iterator[Places]:
        for pattern in combinations(host, size):
            if pattern not in seen:
                seen.update((pattern, _mirror(pattern, length)))
                yield (*(place for place in host if place not in pattern), *pattern)

    size = len(hosts[0])
    for host in hosts if max_degenerate else ():
        ridden = next(unseen(host, size - 1), None)
        yield (ridden, (size, size - 1)) if ridden else (host, (size,))
    for degeneracy in range(size):
        for host in hosts:
            yield from ((places, (degeneracy,)) for places in unseen(host, degeneracy))


def _mirror(places: Places, length: int) -> Places:
    return tuple(length - 1 - place for place in reversed(places))


def _prefixes(offsets: Places) -> list[Places]:
    return [offsets[: depth + 1] for depth in range(len(offsets))]
