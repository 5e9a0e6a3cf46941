"""A pool of worker processes on this machine.

Each worker is a fresh interpreter on a pipe of its own, tended by one thread. The standard
`ProcessPoolExecutor` would not do: one killed worker breaks all its tasks, its workers outlive a
killed parent, and under `spawn` they run the user's script again.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from multiprocessing import Pipe

from blsspeller.errors import BlsspellerError
from blsspeller.parallel.executor import Executor, Result, Task, run_ahead
from blsspeller.parallel.resources import Resources
from blsspeller.parallel.worker import pack_request

_log = logging.getLogger(__name__)

_ATTEMPTS = 3
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)  # Arrow sizes its pool by OMP_NUM_THREADS too
_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from blsspeller.parallel.worker import serve; serve(int(sys.argv[1]))"
)


class _Worker:
    def __init__(self) -> None:
        self._pipe, far_end = Pipe()
        with far_end:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _START, str(far_end.fileno()), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                pass_fds=[far_end.fileno()],
                env=os.environ | _ONE_THREAD,
            )

    def ask(self, request: bytes) -> bytes:
        self._pipe.send_bytes(request)
        return self._pipe.recv_bytes()

    def close(self) -> None:
        with self.process, self._pipe:
            self.process.kill()


class PoolExecutor(Executor):
    """Starts a worker only when a task finds none idle, and replaces one that dies."""

    def __init__(self, resources: Resources, jobs: int) -> None:
        super().__init__(resources, jobs)
        self._threads = ThreadPoolExecutor(jobs)
        self._workers: dict[int, _Worker] = {}  # by the thread that tends them
        self._lock = threading.Lock()
        self._closed = False
        self._cleanup.callback(self._stop)

    def _run(
        self, function: Callable[[Task], Result], tasks: Iterator[tuple[Task, float]]
    ) -> Iterator[tuple[Task, float, Result]]:
        def submit(task: Task) -> Future[bytes]:
            return self._threads.submit(self._ask, pack_request(function, task))

        first = list(islice(tasks, 2))
        if len(first) == 1 and not self._workers:  # sooner done than a worker is started
            yield *first[0], function(first[0][0])
        else:
            yield from run_ahead(self, chain(first, tasks), submit)

    def _ask(self, request: bytes) -> bytes:
        for attempt in range(1, _ATTEMPTS + 1):
            worker = self._own_worker()
            try:
                return worker.ask(request)
            except (EOFError, OSError):
                with self._lock:
                    self._workers.pop(threading.get_ident()).close()
            cause = _describe_exit(worker.process.returncode)
            if attempt < _ATTEMPTS and not self._closed:
                _log.warning("A worker %s; running its task again.", cause)
        raise BlsspellerError(
            f"a task lost its worker {_ATTEMPTS} times; the last {cause}. "
            "If the machine is short of memory, lower --memory or --jobs"
        )

    def _own_worker(self) -> _Worker:
        with self._lock:
            if self._closed:
                raise BlsspellerError("the executor is closed")
            if threading.get_ident() not in self._workers:
                # The worker inherits this mask, and so leaves Ctrl-C to its parent from the start.
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                self._workers[threading.get_ident()] = _Worker()
            return self._workers[threading.get_ident()]

    def _stop(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.process.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            worker.close()


def _describe_exit(code: int) -> str:
    return f"was killed by {signal.Signals(-code).name}" if code < 0 else f"ended with code {code}"
