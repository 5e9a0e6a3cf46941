"""Tasks on the workers of a Dask cluster, which share a file system with this process."""

import concurrent.futures
import logging
import os
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker
from distributed.comm.core import CommClosedError

from blsspeller import __version__
from blsspeller.errors import BlsspellerError, SettingsError
from blsspeller.files import DRAFT_PREFIX
from blsspeller.parallel.executor import (
    INTERPRETER_MEMORY,
    LEAST_TASK_MEMORY,
    POLL_SECONDS,
    USEFUL_TASK_MEMORY,
    Executor,
    Result,
    Task,
    run_ahead,
)
from blsspeller.parallel.resources import Resources, format_size
from blsspeller.parallel.worker import answer, pack_request

_log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 60
"""How long the cluster may be without a worker."""
_SURVEY_SECONDS = 2
_SAFE_SHARE = 0.7
"""Of a worker's memory limit. Dask pauses a worker at 0.8, and kills it at 0.95."""


class DaskExecutor(Executor):
    """Leaves placement and retries to the scheduler. Workers may come and go at any time."""

    is_local = False

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources, jobs=1)
        self._shared: tuple[Path, ...] = ()
        self._workers: list[dict[str, Any]] = []
        self._surveyed = 0.0
        with ExitStack() as cleanup:
            self._client = cleanup.enter_context(_connect(str(resources.scheduler)))
            with self._explained():
                self._survey()
                self._check_versions()
            self._cleanup = cleanup.pop_all()
        _log.info("Using %d Dask workers, for %d tasks at once.", len(self._workers), self.jobs)
        if self._share_of_budget() < USEFUL_TASK_MEMORY:
            _log.warning(
                "--memory %s is too little for the workers of one machine, so they may use more.",
                format_size(resources.memory),
            )

    @property
    def worker_memory(self) -> int:
        """Within both each worker's own limit and, for each machine, `--memory`."""
        shares = [max(self._share_of_budget(), USEFUL_TASK_MEMORY)]
        for worker in self._workers:
            if limit := worker["memory_limit"]:
                spare = int(_SAFE_SHARE * limit) - INTERPRETER_MEMORY
                shares.append(spare // worker["nthreads"])
        return max(min(shares), LEAST_TASK_MEMORY)

    def require_shared(self, *folders: Path) -> None:
        for folder in (folder.resolve() for folder in folders):
            # A fresh name, since a node may have a folder of its own at the same path.
            with (
                tempfile.NamedTemporaryFile(dir=folder, prefix=DRAFT_PREFIX) as probe,
                self._explained(),
            ):
                replies = self._client.run(_can_use, Path(probe.name), on_error="ignore")
            for address, can_use in replies.items():
                if not can_use:
                    raise _not_shared(f"the Dask worker {address}", folder)
            self._shared += (folder,)

    def _run(
        self, function: Callable[[Task], Result], tasks: Iterator[tuple[Task, float]]
    ) -> Iterator[tuple[Task, float, Result]]:
        # Its futures fetch their results side by side; Dask's own would do so one by one.
        remote: concurrent.futures.Executor = self._client.get_executor(pure=False)

        def submit(task: Task) -> Future[bytes]:
            self._survey()
            # As bytes, since Dask would search a task's tuples and lists for keys of its own.
            request = pack_request(function, task)
            return remote.submit(_answer_checked, request, __version__, self._shared)

        with self._explained():
            yield from run_ahead(self, tasks, submit, while_waiting=self._survey)

    def _survey(self) -> None:
        """Note which workers there are. If there are none, wait a little for one."""
        start = time.monotonic()
        if start < self._surveyed + _SURVEY_SECONDS:
            return
        workers = self._running_workers()
        if not workers:
            _log.warning("No Dask worker is running; waiting up to %d s.", _PATIENCE_SECONDS)
        elif len(workers) < len(self._workers):
            _log.warning("Down to %d Dask workers, which take over all tasks.", len(workers))
        while not workers:
            if time.monotonic() > start + _PATIENCE_SECONDS:
                raise BlsspellerError(
                    f"the Dask scheduler {self.resources.scheduler} has no running worker"
                )
            time.sleep(POLL_SECONDS)
            workers = self._running_workers()
        self._workers, self._surveyed = workers, time.monotonic()
        self.jobs = sum(worker["nthreads"] for worker in workers)

    def _running_workers(self) -> list[dict[str, Any]]:
        if self._client.status != "running":
            raise CommClosedError
        workers = self._client.scheduler_info(n_workers=-1).get("workers", {})
        return [worker for worker in workers.values() if worker["status"] == "running"]

    def _share_of_budget(self) -> int:
        threads: Counter[str] = Counter()
        for worker in self._workers:
            threads[worker["host"]] += worker["nthreads"]
        return self.resources.memory // max(threads.values()) - 2 * INTERPRETER_MEMORY

    def _check_versions(self) -> None:
        def version() -> str | None:  # nested, so that it is sent whole and needs no blsspeller
            try:
                import blsspeller
            except ImportError:
                return None
            return blsspeller.__version__

        _check_version("the Dask scheduler", self._client.run_on_scheduler(version), __version__)
        for address, found in self._client.run(version, on_error="ignore").items():
            _check_version(f"the Dask worker {address}", found, __version__)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise BlsspellerError(
                f"a task lost its Dask worker {error.allowed_failures + 1} times, last "
                f"{error.last_worker.address}; see whether that worker's log speaks of memory"
            ) from error
        except Exception as error:
            if isinstance(error, CancelledError | CommClosedError) or (
                self._client.status != "running"
            ):
                raise BlsspellerError(
                    f"lost the Dask scheduler {self.resources.scheduler}"
                ) from error
            raise


def _connect(address: str) -> Client:
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False, name="blsspeller")
    except ValueError as error:
        raise SettingsError(
            f"--scheduler takes an address such as tcp://host:8786, not {address!r}"
        ) from error
    except OSError as error:
        raise BlsspellerError(f"no Dask scheduler answers at {address}") from error


def _answer_checked(request: bytes, version: str, folders: tuple[Path, ...]) -> bytes:
    """Repeats the first checks, for the sake of workers that joined since."""
    worker = f"a Dask worker on {os.uname().nodename}"
    _check_version(worker, __version__, version)
    for folder in folders:
        if not os.access(folder, os.R_OK | os.W_OK):
            raise _not_shared(worker, folder)
    return answer(request)


def _check_version(who: str, found: str | None, expected: str) -> None:
    if found != expected:
        has = f"blsspeller {found}" if found else "no blsspeller"
        raise BlsspellerError(f"{who} has {has}; install version {expected} there")


def _can_use(probe: Path) -> bool:
    return probe.exists() and os.access(probe.parent, os.W_OK)


def _not_shared(who: str, folder: Path) -> BlsspellerError:
    return BlsspellerError(
        f"{who} cannot read and write {folder}; the output folder and --tmp-dir must be on a "
        "file system that all workers share"
    )
