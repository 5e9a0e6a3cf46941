"""What a run will cost, foretold from its pilot, and the refusal of one that cannot fit."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from blsspeller.discovery.pilot import Examples, most_conserved_words
from blsspeller.discovery.search import Search, Wanted
from blsspeller.discovery.settings import Settings
from blsspeller.discovery.subtrees import Subtree, Workload
from blsspeller.discovery.sweep import tally_recorder
from blsspeller.discovery.windows import Windows
from blsspeller.errors import BlsspellerError
from blsspeller.parallel import Executor, format_size
from blsspeller.parallel.executor import INTERPRETER_MEMORY, resident_memory

_TRIAL_WORK = 1e8
"""The walk that is timed, in the units of `Workload`: a few tenths of a second."""
_TRIAL_SUBTREES = 12
_SECONDS_PER_SPILLED_WORD = 1e-7
_SECONDS_PER_KEPT_MOTIF = 2e-7
_MERGE_MEMORY = 200 << 20
_STRICTER_CONFIDENCES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_STRICTER_FAMILIES = (5, 10, 20, 50, 100, 200, 500, 1000, 10_000, 100_000)


@dataclass(frozen=True)
class Estimate:
    """Rough figures, good to about a factor of two."""

    seconds: float
    jobs: int
    motifs: int
    sampled: bool
    """If not, as for small inputs and short words, `motifs` and the disk are upper bounds."""
    memory: int
    temporary_bytes: int
    result_bytes: int


def estimate(
    search: Search, windows: Windows, examples: Examples, settings: Settings, executor: Executor
) -> Estimate:
    kept = examples.kept(settings.min_families, settings.min_confidence)
    spilled = examples.weights.sum() + _listed_words(search, windows)
    if not windows.tallied.any():
        kept = spilled  # nothing was sampled, so only this bound is known
    seconds = _walk_seconds(search, windows, settings, executor.worker_memory)
    seconds += spilled * _SECONDS_PER_SPILLED_WORD + kept * _SECONDS_PER_KEPT_MOTIF
    longest_list = min(
        search.list_capacity(executor.worker_memory // 2), search.strands.suffixes / 12
    )
    task = search.strands.held_bytes + 24 * longest_list + min(spilled * 100, _MERGE_MEMORY)
    workers = executor.jobs * min(task, executor.worker_memory)
    workers += executor.jobs * INTERPRETER_MEMORY * (executor.jobs > 1)
    temporary, result = _disk(spilled, kept, settings)
    return Estimate(
        seconds=seconds / executor.jobs,
        jobs=executor.jobs,
        motifs=round(kept),
        sampled=bool(windows.tallied.any()),
        memory=round(resident_memory() + workers),
        temporary_bytes=temporary,
        result_bytes=result,
    )


def check_disk(
    search: Search,
    windows: Windows,
    examples: Examples,
    settings: Settings,
    foretold: Estimate,
    output: Path,
) -> None:
    """Refuse a run that would fill a disk, and name thresholds that would not."""
    scratch = search.shards.folder
    written = sum(search.shards.path(name).stat().st_size for name in search.shards.names())
    scratch_room, output_room = (
        shutil.disk_usage(scratch).free + written,
        shutil.disk_usage(output).free,
    )
    one_disk = scratch.stat().st_dev == output.stat().st_dev

    def fits(temporary: int, result: int) -> bool:
        if one_disk:
            return temporary + result <= scratch_room
        return temporary <= scratch_room and result <= output_room

    # Without a sample, the size of the result is only a bound, and far too high to refuse by.
    if fits(foretold.temporary_bytes, foretold.result_bytes * foretold.sampled):
        return
    spilled_per_kept = examples.weights.sum() / max(foretold.motifs, 1)
    choices = [
        (examples.kept(families, confidence), families, confidence)
        for families in {max(f, settings.min_families) for f in _STRICTER_FAMILIES}
        for confidence in {max(c, settings.min_confidence) for c in _STRICTER_CONFIDENCES}
    ]
    advice = "Free some disk, name another with --tmp-dir, or search fewer words"
    for kept, families, confidence in sorted(choices, key=lambda c: (-c[0], *c[1:])):
        spilled = kept * spilled_per_kept + _listed_words(search, windows)
        if fits(*_disk(1.5 * spilled, 1.5 * kept, settings)):
            advice = f"--min-families {families} --min-confidence {confidence} would fit"
            break
    if not search.shards.names(f"{search.name}-pass"):
        for name in search.shards.names():  # or other settings would be refused as a change
            search.shards.remove(name)
    raise BlsspellerError(
        f"these settings would keep about {foretold.motifs:,} motifs, and need "
        f"{format_size(foretold.result_bytes)} of disk for them and "
        f"{format_size(foretold.temporary_bytes)} meanwhile, where "
        f"{format_size(min(scratch_room, output_room))} is free. {advice}"
    )


def _listed_words(search: Search, windows: Windows) -> float:
    words = search.groups.populations[windows.listed].sum(dtype=np.float64) / 2
    return min(float(words), most_conserved_words(search))


def _disk(spilled: float, kept: float, settings: Settings) -> tuple[int, int]:
    thresholds = len(settings.bls)
    return round(spilled * (8 + 2 * thresholds)), round(
        kept * (4 + settings.max_length + thresholds)
    )


def _walk_seconds(search: Search, windows: Windows, settings: Settings, memory: int) -> float:
    """Time the real walk on a few small subtrees, drawn in proportion to their supposed work."""
    load, root = Workload(search), Subtree(0, ())
    wanted = Wanted.of(search, windows.tallied | windows.listed)
    table, bins = windows.for_kernel(windows.needed(settings.min_families, settings.min_confidence))
    recorder = tally_recorder(
        search, wanted, table, np.zeros(bins, dtype=np.uint32), lambda *_: None, memory
    )
    speller, generator = search.speller(memory // 2), np.random.default_rng(0)
    rates = []
    for _ in range(min(_TRIAL_SUBTREES, int(load.work(root) / _TRIAL_WORK))):
        subtree = root
        while load.work(subtree) > _TRIAL_WORK / _TRIAL_SUBTREES and search.plan.children(
            subtree.shape
        ):
            parts = [part for part in subtree.parts(search.plan, wanted) if part.whole]
            work = np.array([load.work(part) for part in parts])
            subtree = parts[generator.choice(len(parts), p=work / work.sum())]
        suffixes, families = speller.gather(subtree.key, 0)
        speller.walk(recorder, subtree.shape, subtree.key, suffixes)  # the first lays out sheets
        start = time.thread_time()
        speller.walk(recorder, subtree.shape, subtree.key, suffixes)
        rates.append(
            (time.thread_time() - start) / load.work(subtree) * speller.families / families
        )
    return load.work(root) * float(np.mean(rates)) if rates else 0
