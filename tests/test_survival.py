"""A few of the trials of `python -m benchmarks.survive`, and the same commands on Dask."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from blsspeller.discovery.discover import discover
from blsspeller.discovery.settings import Settings
from blsspeller.errors import BlsspellerError
from blsspeller.parallel import Resources
from tests.processes import ROOT, dask_cluster, wait_until
from tests.trials import example_subjects

NEEDS_PRLIMIT = pytest.mark.skipif(sys.platform != "linux", reason="limits another process")


@pytest.fixture(scope="module")
def subjects(tmp_path_factory):
    return example_subjects(tmp_path_factory.mktemp("survival"))


@pytest.mark.parametrize(
    ("command", "fault", "stage"),
    [
        ("discover", "damage shard", "Merging"),
        pytest.param("fdr", "fill disk", "Spelling", marks=NEEDS_PRLIMIT),
        ("align", "kill parent", "after Aligning"),
    ],
)
def test_a_command_goes_on_after_a_fault(subjects, command, fault, stage):
    subject = subjects[command]
    verdict = subject.trial(fault, subject.stage(stage), seed=0, share=0)
    assert verdict.code != 0
    assert verdict.shards_kept > 0
    assert (verdict.shards_redone > 0) == (fault == "damage shard")


def test_a_run_that_cannot_fit_leaves_the_folder_free_for_other_settings(tmp_path, monkeypatch):
    full = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with pytest.raises(BlsspellerError, match="is free"):
        discover(
            ROOT / "examples/families.fa.gz",
            tmp_path / "run",
            tree=ROOT / "examples/species.nwk",
            settings=Settings(max_length=8, max_degenerate=1),
            resources=Resources(jobs=1),
        )
    assert not list(tmp_path.iterdir())


def test_dask_gives_the_pools_results_though_a_worker_is_killed(subjects, tmp_path):
    pytest.importorskip("distributed")
    with dask_cluster(tmp_path) as cluster, ThreadPoolExecutor(1) as thread:
        workers = cluster.add_workers(2)
        for command in ("align", "discover", "fdr"):
            subject = subjects[command]
            expected, _ = subject.usual
            subject.reset()
            running = thread.submit(subject.attempt, ("--scheduler", cluster.address))
            if command == "discover":
                wait_until(lambda at=subject.folder: any(at.glob("out/.*/work/*/*batch*.shard")))
                workers[0].kill()
            assert running.result().code == 0, running.result().messages
            assert subject.result() == expected
