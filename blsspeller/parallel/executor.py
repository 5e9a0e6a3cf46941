"""The interface that all executors share, and the one that needs no workers."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future
from contextlib import ExitStack
from itertools import islice, repeat
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

from blsspeller.parallel.resources import MEGABYTE, Resources, format_size
from blsspeller.parallel.worker import unpack_reply

Task = TypeVar("Task")
Result = TypeVar("Result")

_log = logging.getLogger(__name__)

POLL_SECONDS = 0.2

INTERPRETER_MEMORY = 80 * MEGABYTE
"""A worker that has imported NumPy and PyArrow, before its first task."""
LEAST_TASK_MEMORY = 32 * MEGABYTE
USEFUL_TASK_MEMORY = 96 * MEGABYTE
"""Below this, fewer workers with more memory each are the better use of a budget."""


class Executor(ABC):
    """Runs a function over tasks.

    The function, tasks and results must be picklable, and the function importable: one at the top
    of a module, or a `functools.partial` of one. A task may run twice, if its worker is killed.
    """

    jobs: int
    """How many tasks run at once."""
    is_local = True
    """Whether tasks see the files and the working directory of this process."""

    def __init__(self, resources: Resources, jobs: int) -> None:
        self.resources = resources
        self.jobs = jobs
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def worker_memory(self) -> int:
        """The bytes that one task may allocate, given what this process holds at present."""
        spare = self.resources.memory - resident_memory()
        share = spare if self.jobs == 1 else spare // self.jobs - INTERPRETER_MEMORY
        return max(share, LEAST_TASK_MEMORY)

    def require_shared(self, *folders: Path) -> None:  # noqa: B027 (true of any local worker)
        """Refuse to go on unless every worker can read and write in these folders."""

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        *,
        label: str = "Working",
        weights: Sequence[float] | None = None,
    ) -> Iterator[tuple[Task, Result]]:
        """Yield each task with its result, as they finish. A task's exception is raised here.

        Tasks start in the order given, and are drawn only a few ahead of the workers. `weights`
        are their relative costs, for the estimate of time left.
        """
        from blsspeller.parallel.progress import Progress

        total: float | None = len(tasks) if isinstance(tasks, Sized) else None
        weighted = zip(
            tasks, repeat(1.0) if weights is None else weights, strict=weights is not None
        )
        if weights is not None:
            total = sum(weights)
        with Progress(label, total, quiet=self.resources.quiet) as progress:
            for task, weight, result in self._run(function, weighted):
                progress.advance(weight)
                yield task, result
                del result  # or it would be held throughout the next task

    @abstractmethod
    def _run(
        self, function: Callable[[Task], Result], tasks: Iterator[tuple[Task, float]]
    ) -> Iterator[tuple[Task, float, Result]]: ...


class SerialExecutor(Executor):
    """Runs tasks in this process."""

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources, jobs=1)

    def _run(
        self, function: Callable[[Task], Result], tasks: Iterator[tuple[Task, float]]
    ) -> Iterator[tuple[Task, float, Result]]:
        for task, weight in tasks:
            yield task, weight, function(task)


def run_ahead(
    executor: Executor,
    tasks: Iterator[tuple[Task, float]],
    submit: Callable[[Task], Future[bytes]],
    while_waiting: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Task, float, Any]]:
    """Keep one task waiting behind each running one, so that no worker idles and none pile up."""
    running: dict[Future[bytes], tuple[Task, float]] = {}
    finished: SimpleQueue[Future[bytes]] = SimpleQueue()
    try:
        while True:
            for task, weight in islice(tasks, max(2 * executor.jobs - len(running), 0)):
                future = submit(task)
                running[future] = task, weight
                future.add_done_callback(finished.put)
            if not running:
                return
            try:
                future = finished.get(timeout=POLL_SECONDS)
            except Empty:
                while_waiting()
            else:
                yield *running.pop(future), unpack_reply(future.result())
    finally:
        for future in running:
            future.cancel()


def resident_memory() -> int:
    import psutil

    return psutil.Process().memory_info().rss


def affordable_jobs(resources: Resources) -> int:
    """The jobs asked for, or as many as the memory can hold."""
    spare = resources.memory - 2 * INTERPRETER_MEMORY  # this process, with its input
    jobs = max(1, spare // (INTERPRETER_MEMORY + USEFUL_TASK_MEMORY))
    if jobs >= resources.jobs:
        return resources.jobs
    _log.info(
        "Using %d of %d jobs, to stay within --memory %s.",
        jobs,
        resources.jobs,
        format_size(resources.memory),
    )
    return jobs
