"""Real processes for the tests and benchmarks of long runs."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def python(*arguments, **options):
    """A Python process that sees this checkout, and that ends with the block."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, **{"env": ENVIRONMENT, "text": True, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


@dataclass
class Cluster:
    folder: Path
    processes: ExitStack
    address: str = ""
    scheduler: subprocess.Popen | None = None

    def dask(self, *arguments, **options):
        log = self.processes.enter_context((self.folder / "dask.log").open("a"))
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        options = {"stderr": log, "cwd": self.folder, **options}
        return self.processes.enter_context(python("-m", "dask", *arguments, *local, **options))

    def add_workers(self, count, memory="2GiB", **options):
        from distributed import Client

        arguments = ("--no-nanny", "--nthreads", 1, "--memory-limit", memory)
        with Client(self.address, set_as_default=False) as client:
            before = len(client.nthreads())
            workers = [
                self.dask("worker", self.address, *arguments, "--local-directory", ".", **options)
                for _ in range(count)
            ]
            client.wait_for_workers(before + count, timeout=120)
        return workers


@contextmanager
def dask_cluster(folder):
    """A `dask scheduler` on 127.0.0.1, as yet without workers."""
    with ExitStack() as processes:
        cluster, card = Cluster(folder, processes), folder / "scheduler.json"
        cluster.scheduler = cluster.dask("scheduler", "--port", 0, "--scheduler-file", card)
        wait_until(lambda: card.exists() and card.read_text().rstrip().endswith("\n}"))
        cluster.address = json.loads(card.read_text())["address"]
        yield cluster
