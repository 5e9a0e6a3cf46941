import io
import logging
import math
import os
import signal
import subprocess
import time
from functools import partial

import pytest

from blsspeller.errors import BlsspellerError, InputError, SettingsError
from blsspeller.parallel import Resources, format_size, open_executor, parse_size, progress
from blsspeller.parallel import resources as limits
from blsspeller.parallel.executor import INTERPRETER_MEMORY, resident_memory
from tests import toy_tasks
from tests.processes import is_alive, python, wait_until

G = 1 << 30


@pytest.fixture(params=[1, 2], ids=["serial", "pool"])
def executor(request):
    with open_executor(Resources(jobs=request.param, memory=4 * G)) as executor:
        yield executor


@pytest.fixture
def pool():
    with open_executor(Resources(jobs=2, memory=4 * G)) as executor:
        yield executor


def test_every_task_comes_back_with_its_result(executor):
    results = executor.map(toy_tasks.square, range(50), weights=[2] * 50)
    assert sorted(results) == [(n, n * n) for n in range(50)]
    assert list(executor.map(toy_tasks.square, [])) == []


def test_tasks_are_drawn_only_a_few_ahead(executor):
    tasks = iter(range(1000))
    next(executor.map(toy_tasks.square, tasks))
    assert next(tasks) <= 2 * executor.jobs


def test_an_error_keeps_its_type_and_the_executor_goes_on(executor):
    with pytest.raises(InputError) as caught:
        list(executor.map(toy_tasks.refuse, [7, 7]))
    assert str(caught.value) == "genes.fa, line 7: no such species"
    assert dict(executor.map(toy_tasks.square, [2, 3])) == {2: 4, 3: 9}


def test_one_job_or_one_task_starts_no_worker(pool):
    assert dict(pool.map(toy_tasks.own_pid, [0])) == {0: os.getpid()}
    with open_executor(Resources(jobs=1)) as serial:
        assert {pid for _, pid in serial.map(toy_tasks.own_pid, range(5))} == {os.getpid()}


def test_workers_are_reused_and_end_with_the_executor():
    with open_executor(Resources(jobs=2)) as pool:
        pids = {pid for _ in range(3) for _, pid in pool.map(toy_tasks.own_pid, range(9))}
        assert dict(pool.map(os.getenv, ["OMP_NUM_THREADS"])) == {"OMP_NUM_THREADS": "1"}
    assert len(pids) <= 2
    assert not any(map(is_alive, pids))


def test_the_task_of_a_killed_worker_runs_again(pool, tmp_path, caplog):
    results = pool.map(partial(toy_tasks.square_or_die_once, tmp_path / "died"), range(20))
    assert sorted(results) == [(n, n * n) for n in range(20)]
    assert "killed by SIGKILL" in caplog.text


def test_a_task_that_always_kills_its_worker_is_reported(pool):
    with pytest.raises(BlsspellerError, match=r"lost its worker 3 times.*SIGKILL"):
        list(pool.map(toy_tasks.die, range(2)))


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_a_script_needs_no_main_guard(tmp_path, method):
    script = tmp_path / "script.py"
    script.write_text(
        "import math, multiprocessing\n"
        "from blsspeller.parallel import Resources, open_executor\n"
        f"multiprocessing.set_start_method({method!r})\n"
        "with open_executor(Resources(jobs=2)) as pool:\n"
        "    print(sorted(pool.map(math.isqrt, [4, 9])))\n"
    )
    with python(script, stdout=subprocess.PIPE) as process:
        assert process.communicate()[0] == "[(4, 2), (9, 3)]\n"


COMMAND = """
import hashlib, os, pathlib, signal
from functools import partial
import click
from blsspeller import cli
from blsspeller.cli.options import resource_options
from blsspeller.parallel import open_executor
from tests.toy_tasks import sign_in_and_sleep

@click.command()
@resource_options
def command(resources):
    if resources.jobs == 1:  # like a kernel: without the GIL, and deaf to signals
        pathlib.Path(f"{os.getpid()}.pid").touch()
        hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)
    with open_executor(resources) as executor:
        list(executor.map(partial(sign_in_and_sleep, pathlib.Path()), range(9)))

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
type(cli.main).get_command = lambda *_: command
cli.main()
"""


@pytest.mark.parametrize(
    ("jobs", "send", "number"),
    [
        (2, os.killpg, signal.SIGINT),
        (2, os.kill, signal.SIGTERM),
        (2, os.kill, signal.SIGKILL),
        (1, os.kill, signal.SIGTERM),
    ],
)
def test_a_signal_stops_everything_without_waiting_for_tasks(tmp_path, jobs, send, number):
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "process_group": 0}
    with python("-c", COMMAND, "toy", "--jobs", jobs, "--quiet", **options) as process:
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == jobs)
        send(process.pid, number)
        messages = process.communicate(timeout=60)[1]
    wait_until(lambda: not any(is_alive(int(path.stem)) for path in tmp_path.glob("*.pid")))
    if number != signal.SIGKILL:
        assert (process.returncode, messages) == (130, "Interrupted.\n")


def test_the_shares_of_memory_add_up_to_the_budget():
    with open_executor(Resources(jobs=8, memory=8 * G)) as pool:
        total = resident_memory() + 8 * (pool.worker_memory + INTERPRETER_MEMORY)
    assert total == pytest.approx(8 * G, rel=0.001)


def test_jobs_give_way_to_memory():
    with open_executor(Resources(jobs=64, memory=G)) as pool:
        assert 1 < pool.jobs < 8


@pytest.mark.parametrize(
    ("text", "size"), [("4G", 4 * G), ("4gb", 4 * G), (" 1.5 GiB", 3 * G // 2), ("500M", 500 << 20)]
)
def test_sizes(text, size):
    assert parse_size(text) == size == parse_size(format_size(size))


@pytest.mark.parametrize("text", ["4", "", "-1G", "4X", "1,5G", "nanG"])
def test_a_size_needs_a_number_and_a_unit(text):
    with pytest.raises(SettingsError, match="such as 4G"):
        parse_size(text)


@pytest.fixture
def node(tmp_path, monkeypatch):
    """A machine with 64 CPUs and 256G, whose cgroup files lie in `tmp_path`."""
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "sysconf", lambda _: math.isqrt(256 * G))
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    return tmp_path


@pytest.mark.parametrize(
    ("settings", "jobs", "memory"),
    [
        ({}, 64, 4 * G),
        ({"own": "0::/a/b", "a/b/cpu.max": "max 100000", "a/b/memory.max": "max"}, 64, 4 * G),
        ({"own": "0::/a/b", "a/cpu.max": "250000 100000", "a/memory.max": G}, 3, 0.9 * G),
        ({"own": "0::/", "cpu.max": "50000 100000", "memory.high": 2 * G}, 1, 1.8 * G),
        (
            {
                "own": "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x",
                "memory/memory.limit_in_bytes": G,
                "cpu,cpuacct/cpu.cfs_quota_us": 400000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
            },
            4,
            0.9 * G,
        ),
        ({"own": "1:cpu:/", "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 9}, 64, 4 * G),
        ({"SLURM_CPUS_PER_TASK": 4, "SLURM_MEM_PER_CPU": 512}, 4, 1.8 * G),
        ({"SLURM_CPUS_ON_NODE": 8, "SLURM_MEM_PER_NODE": 1024}, 8, 0.9 * G),
        ({"SLURM_MEM_PER_NODE": 0}, 64, 4 * G),
    ],
)
def test_defaults_respect_cgroups_and_slurm(node, monkeypatch, settings, jobs, memory):
    for name, value in settings.items():
        if name.startswith("SLURM_"):
            monkeypatch.setenv(name, str(value))
        else:
            (node / name).parent.mkdir(parents=True, exist_ok=True)
            (node / name).write_text(f"{value}\n")
    assert (Resources().jobs, Resources().memory) == (jobs, int(memory))


def test_progress_is_logged_while_a_task_runs(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    with progress.Progress("Short", 4):
        pass
    monkeypatch.setattr(progress, "_FIRST_LINE_SECONDS", 0.01)
    with progress.Progress("Quiet", 4, quiet=True):
        time.sleep(0.03)
    assert not caplog.text
    with progress.Progress("Spelling", 4) as step:
        step.advance()
        wait_until(lambda: "Spelling: 25% in" in caplog.text and "left" in caplog.text)


def test_a_terminal_gets_a_bar(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setattr(progress, "_FIRST_BAR_SECONDS", 0)
    with progress.Progress("Spelling", 4) as step:
        step.advance(2)
        wait_until(lambda: "\rSpelling: 50% in" in terminal.getvalue())
