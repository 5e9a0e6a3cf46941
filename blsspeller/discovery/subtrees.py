"""Cuts the tree into subtrees, packs them into batches, and walks one."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blsspeller._speller import Recorder, Speller
from blsspeller.discovery.patterns import Key, Plan
from blsspeller.discovery.search import Search, Wanted, blocks, composition_of

WORK_PER_BATCH = 4e8
"""In passes over one suffix: about a second. Less is not worth a checkpoint or a worker."""
_LEAST_BATCHES = 32
_BATCHES_PER_JOB = 8
DEEPEST_CUT = 6
_WORK_OF_A_FRAME = 2
_WORK_OF_A_NODE = 300


@dataclass(frozen=True, order=True)
class Subtree:
    shape: int
    key: Key
    whole: bool = True
    """If not, it is only the node's own words."""

    def parts(self, plan: Plan, wanted: Wanted) -> Iterator["Subtree"]:
        if plan.frames_at(self.shape):
            yield Subtree(self.shape, self.key, whole=False)
        for child in plan.children(self.shape):
            for base in range(4):
                key = (*self.key, (plan.offsets[child][-1], base))
                if wanted.compositions[composition_of(key)]:
                    yield Subtree(child, key)


@dataclass(frozen=True)
class Batch:
    """What one task walks, and one checkpoint covers."""

    number: int
    subtrees: tuple[Subtree, ...]
    work: float


class Workload:
    """A rough measure of the work in a subtree, good enough to balance batches."""

    def __init__(self, search: Search) -> None:
        plan, strands = search.plan, search.strands
        self._shares = strands.base_shares().tolist()
        self._suffixes = strands.suffixes
        family_size = strands.suffixes / max(strands.families, 1)
        self._own = np.zeros(len(plan.offsets))
        self._below = np.zeros(len(plan.offsets))
        for shape in reversed(range(len(plan.offsets))):
            keys = 4 ** len(plan.offsets[shape])
            survivors = min(family_size / keys + 0.05, 1)
            nodes = min(keys / max(strands.suffixes, 1), survivors / 2)
            per_frame = _WORK_OF_A_FRAME * survivors + _WORK_OF_A_NODE * nodes
            self._own[shape] = len(plan.frames_at(shape)) * per_frame
            for child in plan.children(shape):
                self._below[shape] += survivors + self._own[child] + self._below[child]

    def suffixes(self, subtree: Subtree) -> float:
        return float(self._suffixes * np.prod([self._shares[base] for _, base in subtree.key]))

    def work(self, subtree: Subtree) -> float:
        passes = 1 + self._own[subtree.shape] + subtree.whole * self._below[subtree.shape]
        return float(passes * self.suffixes(subtree))


def plan_batches(search: Search, wanted: Wanted, jobs: int, memory: int) -> list[Batch]:
    """Batches of like work, the largest first. Every subtree costs a scan, so they are few."""
    load, capacity, root = Workload(search), search.list_capacity(memory), Subtree(0, ())
    count = max(_LEAST_BATCHES, _BATCHES_PER_JOB * jobs)
    count = min(count, int(load.work(root) / WORK_PER_BATCH) + 1)
    subtrees, pending = [], [root]
    while pending:
        subtree = pending.pop()
        too_large = (
            load.work(subtree) * count > load.work(root) or load.suffixes(subtree) > capacity
        )
        if too_large and subtree.whole and len(subtree.key) < DEEPEST_CUT:
            pending += subtree.parts(search.plan, wanted)
        else:
            subtrees.append(subtree)
    heap: list[tuple[float, tuple[Subtree, ...]]] = [(0, ())] * count
    for subtree in sorted(subtrees, key=load.work, reverse=True):
        work, held = heap[0]
        heapq.heapreplace(heap, (work + load.work(subtree), (*held, subtree)))
    filled = sorted((batch for batch in heap if batch[1]), reverse=True)
    return [Batch(number, held, work) for number, (work, held) in enumerate(filled)]


def batch_arrays(batches: Sequence[Batch]) -> dict[str, NDArray[Any]]:
    rows = [
        (
            batch.number,
            subtree.shape,
            sum(base << 2 * at for at, base in subtree.key),
            subtree.whole,
        )
        for batch in batches
        for subtree in batch.subtrees
    ]
    return {"subtrees": np.array(rows), "work": np.array([batch.work for batch in batches])}


def batches_from(arrays: dict[str, NDArray[Any]], plan: Plan) -> list[Batch]:
    subtrees: list[list[Subtree]] = [[] for _ in arrays["work"]]
    for number, shape, letters, whole in arrays["subtrees"].tolist():
        key = tuple((at, letters >> 2 * at & 3) for at in plan.offsets[shape])
        subtrees[number].append(Subtree(shape, key, bool(whole)))
    return [Batch(i, tuple(held), float(arrays["work"][i])) for i, held in enumerate(subtrees)]


def walk(
    search: Search, speller: Speller, recorder: Recorder, wanted: Wanted, subtree: Subtree
) -> None:
    """Record a subtree's words, piece by piece if its list is too long for the speller."""
    if not subtree.whole:
        _record_node(search, speller, recorder, subtree)
        return
    suffixes, next_family = speller.gather(subtree.key, 0)
    if next_family == speller.families:
        speller.walk(recorder, subtree.shape, subtree.key, suffixes)
    else:
        for part in subtree.parts(search.plan, wanted):
            walk(search, speller, recorder, wanted, part)


def _record_node(search: Search, speller: Speller, recorder: Recorder, node: Subtree) -> None:
    plan, thresholds = search.plan, len(search.strands.fractions)
    totals = {
        frame: np.zeros((plan.pages.lanes[plan.frames[frame, 0]], thresholds), dtype=np.uint32)
        for frame in plan.frames_at(node.shape)
    }
    for suffixes in blocks(speller, node.key):
        for frame, found in totals.items():
            speller.count(suffixes, plan.frames[frame].tolist(), np.arange(len(found)), found)
    for frame, found in totals.items():
        speller.record(recorder, frame, node.key, found)
