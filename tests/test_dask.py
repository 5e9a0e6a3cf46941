import socket
from functools import partial

import pytest

from blsspeller.errors import BlsspellerError, InputError, SettingsError
from blsspeller.parallel import Resources, open_executor
from tests import toy_tasks
from tests.processes import ENVIRONMENT, dask_cluster

pytest.importorskip("distributed")
from blsspeller.parallel import cluster as dask_executor


def test_workers_that_come_and_go(tmp_path, monkeypatch):
    """One story, since each process of a cluster takes a second to start."""
    monkeypatch.setattr(dask_executor, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(dask_executor, "_SURVEY_SECONDS", 0)
    with dask_cluster(tmp_path) as cluster:
        resources = Resources(scheduler=cluster.address, memory=4 << 30)
        with pytest.raises(BlsspellerError, match="has no running worker"):
            open_executor(resources)

        cluster.add_workers(2, memory="1GiB")
        with open_executor(resources) as executor:
            assert executor.jobs == 2
            assert 500 << 20 < executor.worker_memory < 0.7 * (1 << 30)
            with pytest.raises(InputError, match="line 3: no such species"):
                list(executor.map(toy_tasks.refuse, [3]))
            dying = partial(toy_tasks.square_or_die_once, tmp_path / "died")
            assert sorted(executor.map(dying, range(20))) == [(n, n * n) for n in range(20)]
            assert executor.jobs == 1
            with pytest.raises(BlsspellerError, match="has no running worker"):
                list(executor.map(toy_tasks.die, [0]))

        cluster.add_workers(1)
        with open_executor(resources) as executor:
            cluster.scheduler.kill()
            with pytest.raises(BlsspellerError, match="lost the Dask scheduler"):
                list(executor.map(toy_tasks.square, range(1000)))


def test_workers_are_checked_first(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/blsspeller.py").write_text("__version__ = '0.0.1'")
    (tmp_path / "private").mkdir()
    (tmp_path / "sitecustomize.py").write_text(  # a node that lacks one of our folders
        "import os\n"
        "access = os.access\n"
        "os.access = lambda path, *a, **k: 'private' not in str(path) and access(path, *a, **k)\n"
    )
    with dask_cluster(tmp_path) as cluster:
        resources = Resources(scheduler=cluster.address)
        cluster.add_workers(1, env={"PYTHONPATH": f"{tmp_path}:{ENVIRONMENT['PYTHONPATH']}"})
        with open_executor(resources) as executor:
            executor.require_shared(tmp_path)
            with pytest.raises(BlsspellerError, match=r"cannot read and write .*private"):
                executor.require_shared(tmp_path / "private")
        assert not list((tmp_path / "private").iterdir())

        cluster.add_workers(1, cwd=tmp_path / "old")
        with pytest.raises(BlsspellerError, match=r"worker tcp.* has blsspeller 0\.0\.1"):
            open_executor(resources)


def test_an_address_without_a_scheduler(monkeypatch):
    monkeypatch.setattr(dask_executor, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(BlsspellerError, match="no Dask scheduler answers"):
            open_executor(Resources(scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}"))
    with pytest.raises(SettingsError, match="such as tcp://host:8786"):
        open_executor(Resources(scheduler="127.0.0.1:port"))
