"""What a command costs, together with every process that it starts."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Event

import click
import psutil

from blsspeller.discovery.run import TABLE_FOLDER
from blsspeller.discovery.settings import Settings

_SAMPLE_SECONDS = 0.25


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_memory: int
    """Resident bytes summed over the processes, so a page that they share counts for each."""
    peak_disk: int
    """Bytes in the watched folder, apart from the motif table."""
    stderr: str


def measure(command: Sequence[object], *, watch: Path | None = None) -> Cost:
    """Run a command with its stdout discarded. Memory and disk are sampled, so may miss a spike."""
    arguments = [str(argument) for argument in command]
    cpu_before, start = _cpu_of_ended_children(), time.perf_counter()
    ended = Event()
    with (
        subprocess.Popen(
            arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process,
        ThreadPoolExecutor(1) as thread,
    ):
        peaks = thread.submit(_peaks, psutil.Process(process.pid), watch, ended)
        try:
            _, stderr = process.communicate()
        finally:
            ended.set()
        wall = time.perf_counter() - start
    if process.returncode:
        raise click.ClickException(f"{' '.join(arguments)} failed:\n{stderr[-2000:]}")
    return Cost(_cpu_of_ended_children() - cpu_before, wall, *peaks.result(), stderr)


def blsspeller(*arguments: object, watch: Path | None = None) -> Cost:
    return measure([sys.executable, "-m", "blsspeller", *arguments], watch=watch)


def cpu_of_call(function: Callable[[], object]) -> float:
    """The CPU seconds of a call in this process, and of the workers that it starts."""
    before = time.process_time() + _cpu_of_ended_children()
    function()
    return time.process_time() + _cpu_of_ended_children() - before


def options_of(settings: Settings) -> list[str]:
    """The options of `discover` for the settings that are not its defaults."""
    defaults = asdict(Settings())
    changed = {name: value for name, value in asdict(settings).items() if value != defaults[name]}
    return [f"--{name.replace('_', '-')}={value}" for name, value in changed.items()]


def _cpu_of_ended_children() -> float:
    """This takes in their own children too, since `discover` waits for its workers."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _peaks(root: psutil.Process, watch: Path | None, ended: Event) -> tuple[int, int]:
    memory = disk = 0
    while not ended.wait(_SAMPLE_SECONDS):
        with suppress(psutil.NoSuchProcess):
            processes = [root, *root.children(recursive=True)]
            memory = max(memory, sum(process.memory_info().rss for process in processes))
        if watch:
            disk = max(disk, _bytes_beside_table(watch))
    return memory, disk


def _bytes_beside_table(root: Path) -> int:
    total = 0
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != TABLE_FOLDER]
        for name in files:
            with suppress(FileNotFoundError):
                total += Path(folder, name).stat().st_size
    return total
