"""A few of the trials of `python -m benchmarks.survive`, and the same commands on Dask."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.processes import dask_cluster, wait_until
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
