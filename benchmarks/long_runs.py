"""Measure what `discover` promises about budgets and clusters, as Markdown tables.

python -m benchmarks.long_runs budget yeast --memory 1G
python -m benchmarks.long_runs budget paper --memory 4G
python -m benchmarks.long_runs dask yeast
python -m benchmarks.long_runs project paper
"""

import heapq
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click

from benchmarks.generate import DATA, SHAPES, write_set
from benchmarks.measure import Cost, measure
from blsspeller.discovery.discover import discover, estimate_discovery
from blsspeller.discovery.run import Run
from blsspeller.parallel import Executor, Resources, format_size, parse_size
from tests.processes import dask_cluster
from tests.trials import table_checksum

_INPUT = click.argument(
    "name", type=click.Choice(["yeast", "paper", "paper-2000"]), default="yeast"
)
_CORES = (1, 64, 512)


@click.group()
@click.pass_context
def main(context: click.Context) -> None:
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory()))


@main.command()
@_INPUT
@click.option("--memory", default="4G")
@click.option("--jobs", default=2)
@click.pass_obj
def budget(folder: Path, name: str, memory: str, jobs: int) -> None:
    """Memory summed over the processes, and --dry-run's estimate beside what was used."""
    given = _write_input(name, folder)
    cost = _discover(given, folder / "run", "--jobs", jobs, "--memory", memory)
    run = Run.open(folder / "run")
    resources = Resources(jobs=jobs, memory=parse_size(memory))
    foretold = estimate_discovery(given[0], output=folder, tree=given[1], resources=resources)
    table_bytes = sum(part.stat().st_size for part in run.table_parts)
    _heading(f"{name}, --memory {memory}, {jobs} jobs", "Estimate", "Measured", "Ratio")
    for label, show, estimated, measured in (
        ("memory", format_size, foretold.memory, cost.peak_memory),
        ("seconds", round, foretold.seconds, cost.wall_seconds),
        ("CPU-seconds", round, foretold.seconds * foretold.jobs, cost.cpu_seconds),
        ("motifs", "{:,}".format, foretold.motifs, run.totals.motifs),
        ("result", format_size, foretold.result_bytes, table_bytes),
        ("temporary disk", format_size, foretold.temporary_bytes, cost.peak_disk),
    ):
        _row(label, show(estimated), show(measured), f"{estimated / measured:.2f}")
    if cost.peak_memory > resources.memory:
        raise click.ClickException(f"the run used more than {memory}")


@main.command()
@_INPUT
@click.option("--repeats", default=3)
@click.pass_obj
def dask(folder: Path, name: str, repeats: int) -> None:
    """Wall time on two Dask workers against a pool of two, in turns. Needs a quiet machine."""
    given, run = _write_input(name, folder), folder / "run"
    seconds: dict[str, list[float]] = {"--jobs": [], "--scheduler": []}
    tables = set()
    with dask_cluster(folder) as cluster:
        cluster.add_workers(2, memory="3GiB")
        for option, value in [("--jobs", 2), ("--scheduler", cluster.address)] * repeats:
            seconds[option].append(_discover(given, run, option, value).wall_seconds)
            tables.add(table_checksum(run))
            shutil.rmtree(run)
    pool, remote = map(statistics.median, seconds.values())
    _heading("Input", "Pool, s", "Dask, s", "Dask costs", "Same table")
    _row(name, f"{pool:.1f}", f"{remote:.1f}", f"{remote / pool - 1:+.0%}", len(tables) == 1)


class _Stopwatch(Executor):
    """Has work planned as for a cluster with 2G a core, but runs it here and times each task."""

    def __init__(self) -> None:
        super().__init__(Resources(), jobs=max(_CORES))
        self.steps: list[tuple[str, list[float]]] = []

    @property
    def worker_memory(self) -> int:
        return parse_size("1.3G")

    def map(self, *arguments: Any, label: str = "Working", **options: Any) -> Iterator[Any]:
        self.steps.append((label, []))
        return super().map(*arguments, label=label, **options)

    def _run(self, function: Callable[[Any], Any], tasks: Iterator[Any]) -> Iterator[Any]:
        for task, weight in tasks:
            start = time.process_time()
            result = function(task)
            self.steps[-1][1].append(time.process_time() - start)
            yield task, weight, result


@main.command()
@_INPUT
@click.pass_obj
def project(folder: Path, name: str) -> None:
    """Replay measured CPU times of tasks on more cores, with no network and no shared disk."""
    (fasta, tree), stopwatch = _write_input(name, folder), _Stopwatch()
    start = time.process_time()
    with patch("blsspeller.discovery.discover.open_executor", return_value=stopwatch):
        discover(fasta, folder / "run", tree=tree)
    alone = time.process_time() - start - sum(sum(tasks) for _, tasks in stopwatch.steps)
    rows = [
        (label, len(tasks), [_span(tasks, cores) for cores in _CORES])
        for label, tasks in stopwatch.steps
    ]
    rows.append(("In the main process", "", [alone] * len(_CORES)))
    rows.append(("All", "", [*map(sum, zip(*(spans for *_, spans in rows), strict=True))]))
    _heading(name, "Tasks", "1 core, measured", *(f"{n} cores, projected" for n in _CORES[1:]))
    for label, count, spans in rows:
        _row(label, count, *(f"{seconds:.1f} s" for seconds in spans))


def _span(tasks: list[float], cores: int) -> float:
    """Each task, in its order, goes to the core that is free first."""
    free_at = [0.0] * cores
    for seconds in tasks:
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return max(free_at)


def _write_input(name: str, folder: Path) -> tuple[Path, Path]:
    fasta, tree = DATA / "yeast" / "promoters.fa.gz", DATA / "yeast" / "species.nwk"
    if name.startswith("paper"):
        shape = SHAPES["paper"]
        write_set(folder, shape if name == "paper" else replace(shape, families=2000))
        return folder / "families.fa", folder / "species.nwk"
    return fasta, tree


def _discover(given: tuple[Path, Path], run: Path, *options: object) -> Cost:
    command = [sys.executable, "-m", "blsspeller", "discover", given[0], "--tree", given[1]]
    return measure([*command, "-o", run, *options], watch=run)


def _heading(*names: str) -> None:
    _row(*names)
    click.echo("|---" * len(names) + "|")


def _row(*cells: object) -> None:
    click.echo(f"| {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
