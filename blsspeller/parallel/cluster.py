"""Tasks on the workers of a Dask cluster, which share a file system with this process."""

from collections.abc import Callable, Iterator
from itertools import islice

from distributed import Client, as_completed

from blsspeller.parallel.executor import Executor, Result, Task
from blsspeller.parallel.resources import Resources


class DaskExecutor(Executor):
    def __init__(self, resources: Resources) -> None:
        super().__init__(resources, jobs=1)
        self._client = self._cleanup.enter_context(
            Client(resources.scheduler, set_as_default=False)
        )
        self._client.wait_for_workers(1)
        self.jobs = sum(self._client.nthreads().values())

    def _run(
        self, function: Callable[[Task], Result], tasks: Iterator[tuple[Task, float]]
    ) -> Iterator[tuple[Task, float, Result]]:
        running: dict[object, tuple[Task, float]] = {}
        finished = as_completed(loop=self._client.loop)
        while True:
            for task, weight in islice(tasks, 2 * self.jobs - len(running)):
                future = self._client.submit(function, task, pure=False)
                running[future] = task, weight
                finished.add(future)
            if not running:
                return
            future = next(finished)
            yield *running.pop(future), future.result()
