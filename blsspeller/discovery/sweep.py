"""Passes over the whole tree, batch by batch, each batch a checkpoint."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blsspeller._speller import TallyRecorder
from blsspeller.discovery import _merge
from blsspeller.discovery.confidence import NEVER
from blsspeller.discovery.search import Search, Wanted
from blsspeller.discovery.settings import MAX_DEGENERATE
from blsspeller.discovery.subtrees import Batch, batch_arrays, batches_from, plan_batches, walk
from blsspeller.discovery.windows import Windows
from blsspeller.errors import BlsspellerError
from blsspeller.iupac import MAX_WORD_LENGTH
from blsspeller.parallel import Executor
from blsspeller.shards import Shards

MOST_SPILL_ROWS = 1 << 20
MOST_SHEET_BYTES = 96 << 20
_ATTEMPTS = 3
_MOST_CHECKING_THREADS = 8

Arrays = dict[str, NDArray[Any]]
SpillWriter = Callable[[NDArray[np.uint64], NDArray[np.int32], NDArray[np.uint32]], None]


@dataclass(frozen=True, eq=False)
class Spill:
    """Word shards. Each has `words` and `families` by group, and its `groups` and their `sizes`."""

    names: list[str]
    groups: NDArray[np.bool_]
    """Those whose words count. The rest were spelled again in a later pass."""


@dataclass(frozen=True, eq=False)
class Tallied:
    doubled_medians: NDArray[np.int32]
    """By group and threshold. Those of listed groups are still unknown."""
    listed: NDArray[np.bool_]
    spills: list[Spill]


def tally(
    search: Search, windows: Windows, min_families: int, min_confidence: float, executor: Executor
) -> Tallied:
    """Spell every word, and again those of any group whose window missed its median."""
    populations = search.groups.populations
    medians, listed = np.zeros_like(windows.low), np.zeros_like(windows.listed)
    spills: list[Spill] = []
    while (chosen := windows.tallied | windows.listed).any():
        this = replace(search, name=f"{search.name}-pass{len(spills)}")
        table, bin_count = windows.for_kernel(windows.needed(min_families, min_confidence))
        bins, names = np.zeros(bin_count, dtype=np.int64), []
        label = "Spelling again" if spills else "Spelling"
        limits = {"windows": table, "bins": np.array([bin_count])}
        for name, result in _sweep(this, chosen, limits, _tally_batch, executor, label):
            bins += result["bins"]
            bins[result["full_bins"]] += result["overflows"]
            names += _word_shards(name, result)
        doubled, again = windows.medians(bins, populations)
        medians[chosen] = doubled[chosen]
        listed |= windows.listed
        spills.append(Spill(names, chosen & ~again.tallied))
        windows = replace(again, high=np.minimum(again.high, search.strands.families))
        windows = windows.with_fewer_bins(populations)
    return Tallied(medians, listed, spills)


def census(search: Search, needed: NDArray[np.uint32], executor: Executor) -> NDArray[np.int64]:
    """Count the motifs whose F reaches `needed[group, rule, threshold]`.

    The result is by length, degenerate letters, rule, and lowest threshold at which they may.
    """
    this = replace(search, name=f"{search.name}-census")
    limits = {"needed": np.concatenate([needed, np.full_like(needed[:1], NEVER)]).astype(np.int32)}
    chosen = np.ones(len(needed), dtype=bool)
    passed = _no_counts(needed)
    for _, result in _sweep(this, chosen, limits, _census_batch, executor, "Counting"):
        passed += result["passed"]
    return passed


def tally_recorder(
    search: Search,
    wanted: Wanted,
    windows: NDArray[np.int32],
    bins: NDArray[np.uint32],
    write: SpillWriter,
    memory: int,
) -> TallyRecorder:
    """It takes up to half of the memory."""
    spill_rows = min(memory // 4 // (40 + 10 * windows.shape[1]), MOST_SPILL_ROWS)
    build: type[TallyRecorder] = search.kernel.TallyRecorder
    return build(
        search.plan.pages, search.groups, wanted, windows, bins, write, spill_rows, _sheets(memory)
    )


def _sweep(
    search: Search,
    chosen: NDArray[np.bool_],
    limits: Arrays,
    work: Callable[[Search, int, Batch], None],
    executor: Executor,
    label: str,
) -> Iterator[tuple[str, Arrays]]:
    """Do the batches that lack a sound result, and then yield every result."""
    shards, wanted = search.shards, Wanted.of(search, chosen)
    memory = executor.worker_memory
    batches = plan_batches(search, wanted, executor.jobs, memory // 2)
    setup = {"classes": wanted.classes, "compositions": wanted.compositions, **limits}
    if _is_set_up(shards, _setup_name(search), setup):
        # The batches of the first attempt, whatever the jobs and memory are now.
        batches = batches_from(shards.load(_setup_name(search)), search.plan)
    else:
        for name in shards.names(search.name):
            shards.remove(name)
        shards.save(_setup_name(search), setup | batch_arrays(batches))
    for _ in range(_ATTEMPTS):
        with ThreadPoolExecutor(min(executor.jobs, _MOST_CHECKING_THREADS)) as threads:
            done = threads.map(lambda batch: _is_done(shards, _batch_name(search, batch)), batches)
        missing = [batch for batch, is_done in zip(batches, done, strict=True) if not is_done]
        if not missing:
            break
        _clear_batches(shards, {_batch_name(search, batch) for batch in missing})
        weights = [batch.work for batch in missing]
        list(executor.map(partial(work, search, memory), missing, label=label, weights=weights))
    else:
        raise BlsspellerError(f"shards keep being damaged in {shards.folder}; is the disk sound?")
    for batch in batches:
        yield _batch_name(search, batch), shards.load(_batch_name(search, batch))


def _is_set_up(shards: Shards, name: str, setup: Arrays) -> bool:
    """Whether an earlier attempt's batches were done under the same limits."""
    if not shards.has(name):
        return False
    stored = shards.load(name)
    return all(np.array_equal(stored[key], array) for key, array in setup.items())


def _is_done(shards: Shards, name: str) -> bool:
    return shards.has(name) and all(map(shards.has, _word_shards(name, shards.load(name))))


def _tally_batch(search: Search, budget: int, batch: Batch) -> None:
    name, setup = _batch_name(search, batch), search.shards.load(_setup_name(search))
    dtype = search.strands.count_type
    written = 0

    def write(
        words: NDArray[np.uint64], groups: NDArray[np.int32], families: NDArray[np.uint32]
    ) -> None:
        nonlocal written
        order, sizes = _merge.order_by_group(groups, len(search.groups))
        present = np.flatnonzero(sizes)
        shard: Arrays = {
            "groups": present.astype(np.int32),
            "sizes": sizes[present].astype(np.int32),
            "words": words.take(order),
            "families": families.astype(dtype).take(order, axis=0),
        }
        search.shards.save(_word_shard(name, budget, written), shard)
        written += 1

    wanted = Wanted(setup["classes"], setup["compositions"])
    bins = np.zeros(setup["bins"][0], dtype=np.uint32)
    memory = max(budget - 2 * bins.nbytes - setup["windows"].nbytes, budget // 2)
    recorder = tally_recorder(search, wanted, setup["windows"], bins, write, memory)
    speller = search.speller(memory // 2)
    for subtree in batch.subtrees:
        walk(search, speller, recorder, wanted, subtree)
    del speller
    recorder.finish()
    full = np.flatnonzero(bins > 255)  # few are, so a byte a bin keeps checkpoints small
    search.shards.save(
        name,
        {
            "bins": bins.astype(np.uint8),
            "full_bins": full,
            "overflows": bins[full] >> 8 << 8,
            "word_shards": np.array([written, budget]),
        },
    )


def _census_batch(search: Search, memory: int, batch: Batch) -> None:
    setup = search.shards.load(_setup_name(search))
    wanted, passed = Wanted(setup["classes"], setup["compositions"]), _no_counts(setup["needed"])
    recorder = search.kernel.CensusRecorder(
        search.plan.pages, search.groups, wanted, setup["needed"], passed, _sheets(memory)
    )
    speller = search.speller(memory // 2)
    for subtree in batch.subtrees:
        walk(search, speller, recorder, wanted, subtree)
    search.shards.save(
        _batch_name(search, batch), {"passed": passed, "word_shards": np.zeros(2, int)}
    )


def _no_counts(needed: NDArray[Any]) -> NDArray[np.int64]:
    return np.zeros((MAX_WORD_LENGTH + 1, MAX_DEGENERATE + 1, *needed.shape[1:]), dtype=np.int64)


def _sheets(memory: int) -> int:
    return min(memory // 4, MOST_SHEET_BYTES)


def _setup_name(search: Search) -> str:
    return f"{search.name}-setup"


def _batch_name(search: Search, batch: Batch) -> str:
    return f"{search.name}-batch{batch.number}"


def _word_shards(batch_name: str, result: Arrays) -> list[str]:
    count, budget = result["word_shards"]
    return [_word_shard(batch_name, budget, number) for number in range(count)]


def _word_shard(batch_name: str, budget: int, number: int) -> str:
    """The budget sets where words are cut, and a cluster may still be running an old task."""
    return f"{batch_name}-words{number}-{budget}"


def _clear_batches(shards: Shards, names: set[str]) -> None:
    """Free the disk that unfinished batches took."""
    for name in shards.names():
        if name.partition("-words")[0] in names:
            shards.remove(name)
