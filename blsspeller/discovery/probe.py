"""F of single words, each found by going straight down to its node."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from blsspeller._speller import Speller
from blsspeller.discovery.pages import open_places_for
from blsspeller.discovery.patterns import Key, Placement
from blsspeller.discovery.search import Search, blocks
from blsspeller.iupac import BASES
from blsspeller.parallel import Executor

_WORTH_A_SPLIT = 8
"""The probes below one offset for which a split beats a scan of the list for each."""
_SHORT_LIST = 4096
_DEEPEST_PREFIX = 4
_ONE_TASK = 1 << 22


@dataclass(frozen=True, slots=True)
class Probe:
    """Some words of one node."""

    key: Key
    placement: Placement
    lanes: Sequence[tuple[int, NDArray[np.int64]]]
    """Pages, each with some of its lanes."""
    targets: range
    """For each of these lanes, its row in the result."""


def run_probes(
    search: Search, probes: Sequence[Probe], rows: int, executor: Executor, label: str
) -> NDArray[np.unsignedinteger]:
    """F by row and threshold."""
    strands = search.strands
    families = np.zeros((rows, len(strands.fractions)), dtype=strands.count_type)
    memory = executor.worker_memory - families.nbytes // executor.jobs
    # Each task scans the whole input, so they are as few as memory and the workers allow.
    longest = min(search.list_capacity(memory), max(strands.suffixes / executor.jobs, _ONE_TASK))
    depth = 0
    while strands.suffixes > longest * 3.3**depth and depth < _DEEPEST_PREFIX:
        depth += 1
    by_prefix = defaultdict(list)
    for probe in probes:
        by_prefix[probe.key[:depth]].append(probe)
    tasks = sorted(by_prefix.items(), key=lambda task: -len(task[1]))
    work = partial(_probe_below, search, memory)
    weights = [len(below) for _, below in tasks]
    for (_, below), found in executor.map(work, tasks, label=label, weights=weights):
        for probe, own in zip(below, _by_probe(found, below), strict=True):
            families[probe.targets.start : probe.targets.stop : probe.targets.step] = own
    return families


def word_probes(search: Search, words: Sequence[str]) -> Iterator[Probe]:
    """A probe for each word, whose row is the word's place in the list."""
    plan = search.plan
    lanes = {
        filling: (page, np.array([lane]))
        for page, fillings in enumerate(plan.pages.fillings)
        for lane, filling in fillings.items()
    }
    for row, word in enumerate(words):
        places = sorted(range(len(word)), key=lambda place: word[place] not in BASES)
        open_places = places[-open_places_for(search.space, len(word)) :]
        placement = Placement.of(plan.anchor, len(word), open_places)
        key = tuple((at, BASES.index(word[at - placement.start])) for at in placement.key_offsets)
        filling = "".join(word[place] for place in open_places)
        yield Probe(key, placement, [lanes[filling]], range(row, row + 1))


def _probe_below(search: Search, memory: int, task: tuple[Key, list[Probe]]) -> NDArray[np.uint32]:
    prefix, probes = task
    rows = sum(len(probe.targets) for probe in probes)
    found = np.zeros((rows, len(search.strands.fractions)), dtype=np.uint32)
    sought = list(zip(probes, _by_probe(found, probes), strict=True))
    speller = search.speller(memory)
    for suffixes in blocks(speller, prefix):
        _descend(speller, suffixes, len(prefix), sought)
    return found


def _by_probe(found: NDArray[np.uint32], probes: list[Probe]) -> Iterator[NDArray[np.uint32]]:
    for probe in probes:
        yield found[: len(probe.targets)]
        found = found[len(probe.targets) :]


def _descend(
    speller: Speller,
    suffixes: NDArray[np.uint64],
    depth: int,
    sought: list[tuple[Probe, NDArray[np.uint32]]],
) -> None:
    if not len(suffixes):
        return
    by_offset = defaultdict(list)
    for probe, found in sought:
        if len(probe.key) == depth:
            _count(speller, suffixes, probe, found)
        else:
            by_offset[probe.key[depth][0]].append((probe, found))
    for offset, below in by_offset.items():
        if len(below) >= _WORTH_A_SPLIT and len(suffixes) > _SHORT_LIST:
            for base, child in enumerate(speller.split(suffixes, depth, offset)):
                theirs = [pair for pair in below if pair[0].key[depth][1] == base]
                _descend(speller, child, depth + 1, theirs)
        else:
            for probe, found in below:
                _count(speller, speller.select(suffixes, depth, probe.key), probe, found)


def _count(
    speller: Speller, suffixes: NDArray[np.uint64], probe: Probe, found: NDArray[np.uint32]
) -> None:
    for page, lanes in probe.lanes if len(suffixes) else ():
        speller.count(suffixes, probe.placement.frame(page), lanes, found)
        found = found[len(lanes) :]
