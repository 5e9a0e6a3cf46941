"""Runs a blsspeller command, and makes it meet a fault in a chosen stage.

    python -m tests.victim FAULT STAGE DELAY ARGUMENT...

A stage is each parallel step, each stretch between two, and the commit. They are numbered from 0,
and stdout gets a line as each begins. The fault strikes DELAY seconds into STAGE, or at its end if
that comes first.
"""

import json
import os
import signal
import sys
import threading
import time

import psutil

from blsspeller.cli import main
from blsspeller.discovery import subtrees
from blsspeller.parallel import Executor
from blsspeller.workspace import Workspace


def kill_worker():
    for worker in psutil.Process().children()[:1]:
        worker.kill()


def fill_disk():
    """As far as this command can tell: from now on, no file of its processes may grow."""
    for process in (psutil.Process(), *psutil.Process().children()):
        process.rlimit(psutil.RLIMIT_FSIZE, (0, 0))


FAULTS = {
    "none": lambda: None,
    "kill all": lambda: os.killpg(0, signal.SIGKILL),
    "kill parent": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "terminate": lambda: os.kill(os.getpid(), signal.SIGTERM),
    "interrupt": lambda: os.killpg(0, signal.SIGINT),
    "kill worker": kill_worker,
    "fill disk": fill_disk,
}


class Stages:
    def __init__(self, fault, stage, delay):
        self.fault, self.stage, self.delay = fault, stage, delay
        self.begun = 0
        self.once = threading.Lock()

    def note(self, **facts):
        os.write(1, json.dumps({"time": time.time(), **facts}).encode() + b"\n")

    def strike(self):
        if self.once.acquire(blocking=False):
            self.note(workers=[worker.pid for worker in psutil.Process().children()])
            FAULTS[self.fault]()

    def begin(self, name):
        if self.begun == self.stage + 1:
            self.strike()
        self.note(stage=name)
        if self.begun == self.stage:
            timer = threading.Timer(self.delay, self.strike)
            timer.daemon = True
            timer.start()
        self.begun += 1


def shard_times(folder):
    return {str(path): path.stat().st_mtime_ns for path in folder.rglob("*.shard")}


def watch(stages):
    plain_map, plain_commit = Executor.map, Workspace.commit

    def watched_map(executor, *arguments, label="Working", **options):
        stages.begin(label)
        yield from plain_map(executor, *arguments, label=label, **options)
        stages.begin(f"after {label}")

    def watched_commit(work, *arguments, **options):
        stages.begin("commit")
        stages.note(shards=shard_times(work.shards.folder))
        plain_commit(work, *arguments, **options)
        stages.begin("after commit")

    Executor.map, Workspace.commit = watched_map, watched_commit


if __name__ == "__main__":
    fault, stage, delay, *arguments = sys.argv[1:]
    stages = Stages(fault, int(stage), float(delay))
    watch(stages)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    subtrees.WORK_PER_BATCH /= 100  # so that a small input has several checkpoints
    stages.begin("start")
    try:
        main(arguments, prog_name="blsspeller")
    finally:
        stages.note(stage="end")
