"""Measure discovery against its speed targets, and print them as a Markdown table.

    python -m benchmarks.speed --peer path/to/motifIterator
    python -m benchmarks.speed --peer path/to/motifIterator yeast-af small

A ratio is the peer's CPU time for only listing words over the CPU time of all of `discover`.
Both are measured here and now, so use a quiet machine.
"""

import platform
import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import click

from benchmarks.generate import DATA, SHAPES, write_set
from benchmarks.markdown import print_header, print_row
from benchmarks.measure import Cost, blsspeller, options_of
from benchmarks.peer import time_peer
from blsspeller.discovery.run import Run, Totals
from blsspeller.discovery.selection import Selection, count_motifs
from blsspeller.discovery.settings import Settings
from blsspeller.formats.families import read_families
from blsspeller.formats.fasta import write_families
from blsspeller.formats.newick import read_tree

GB = 1 << 30
MEMORY_GB = 4
_YEAST_FILES = {"af": "promoters.fa.gz", "ab": "aligned.fa.gz"}
_PEER_FAMILIES = {"yeast": 10, "generated": 4}


@dataclass(frozen=True)
class Job:
    """One run of `discover`, on "yeast" or a generated shape, or only on its first families."""

    source: str
    families: int | None = None
    settings: Settings = field(default_factory=Settings)
    jobs: int = 2


@dataclass(frozen=True)
class Outcome:
    cost: Cost
    totals: Totals
    confident_motifs: int
    """At C >= 0.9."""
    table_bytes: int


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None

    def cells(self) -> tuple[str, ...]:
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        if self.at_least is not None:
            return self.name, value, f">= {self.at_least:g}", _yes(self.value >= self.at_least)
        if self.at_most is not None:
            return self.name, value, f"<= {self.at_most:g}", _yes(self.value <= self.at_most)
        return self.name, value, "", ""


YEAST = Job("yeast")
PAPER = Job("paper")
PAPER_2000 = Job("paper", 2000)
LENGTH_8 = Settings(min_length=8, max_length=8)
SPECIES_16 = Job("species16", settings=LENGTH_8)


class Bench:
    """Runs each job once, however many rows ask for it."""

    def __init__(self, folder: Path, peer: Path | None, scale: float) -> None:
        self.folder, self.peer, self.scale = folder, peer, scale
        self.outcomes: dict[Job, Outcome] = {}
        self.yeast_run = folder / "yeast-run"

    def discover(self, job: Job) -> Outcome:
        if job not in self.outcomes:
            self.outcomes[job] = self._measure_discover(job)
        return self.outcomes[job]

    def cpu(self, job: Job) -> float:
        return self.discover(job).cost.cpu_seconds

    def memory(self, job: Job) -> Figure:
        return Figure("memory, GB", self.discover(job).cost.peak_memory / GB, at_most=MEMORY_GB)

    def against_peer(self, job: Job, at_least: float) -> Iterator[Figure]:
        ours = self.cpu(job)
        yield Figure("CPU-s", ours)
        if self.peer:
            fasta, newick = self._input(job)
            tree = read_tree(newick)
            sample = _PEER_FAMILIES["yeast" if job.source == "yeast" else "generated"]
            theirs = time_peer(
                self.peer, read_families(fasta, tree=tree), tree, job.settings, sample
            )
            yield Figure(
                "million words a family, as the peer lists", theirs.motifs_per_family / 1e6
            )
            yield Figure(f"peer's CPU-s, scaled up from {sample} families", theirs.cpu_seconds)
            yield Figure("times less CPU than the peer", theirs.cpu_seconds / ours, at_least)

    def _measure_discover(self, job: Job) -> Outcome:
        fasta, newick = self._input(job)
        watched = Path(tempfile.mkdtemp(dir=self.folder))
        output = watched / "run"
        command = ["discover", fasta, "--tree", newick, "-o", output]
        command += ["--jobs", job.jobs, "--memory", f"{MEMORY_GB}G", *options_of(job.settings)]
        cost = blsspeller(*command, watch=watched)
        click.echo(f"{job}\n{cost.stderr}", err=True)
        run = Run.open(output)
        outcome = Outcome(
            cost,
            run.totals,
            count_motifs(run, Selection(min_confidence=0.9)),
            sum(part.stat().st_size for part in run.table_parts),
        )
        if job == YEAST:
            output.rename(self.yeast_run)
        shutil.rmtree(watched)
        return outcome

    def _input(self, job: Job) -> tuple[Path, Path]:
        folder = self.folder / f"{job.source}-{job.families}-{job.settings.mode}"
        fasta, newick = folder / "families.fa", folder / "species.nwk"
        if job.source == "yeast":
            whole = DATA / "yeast" / _YEAST_FILES[job.settings.mode]
            newick = whole.with_name("species.nwk")
            if job.families is None and self.scale == 1:
                return whole, newick
            if not folder.exists():
                families = read_families(whole, tree=read_tree(newick))
                folder.mkdir()
                with fasta.open("w") as file:
                    write_families(families[: self._scaled(job.families or len(families))], file)
        elif not folder.exists():
            shape = SHAPES[job.source]
            write_set(folder, replace(shape, families=self._scaled(job.families or shape.families)))
        return fasta, newick

    def _scaled(self, families: int) -> int:
        return max(1, round(families * self.scale))


def paper(bench: Bench) -> Iterator[Figure]:
    outcome = bench.discover(PAPER)
    yield from bench.against_peer(PAPER, 500)
    yield Figure("minutes on two cores", outcome.cost.wall_seconds / 60, at_most=15)
    yield bench.memory(PAPER)
    yield Figure("temporary disk, GB", outcome.cost.peak_disk / GB, at_most=10)
    yield Figure("bytes a stored motif", _bytes_per_motif(outcome), at_most=25)


def monocots(bench: Bench) -> Iterator[Figure]:
    job = Job("monocots")
    yield Figure(
        "CPU-s a family", bench.cpu(job) / bench.discover(job).totals.families, at_most=1.5
    )
    yield bench.memory(job)


def species64(bench: Bench) -> Iterator[Figure]:
    wide, narrow = (
        bench.cpu(job) / bench.discover(job).totals.bases
        for job in (replace(SPECIES_16, source="species64"), SPECIES_16)
    )
    yield Figure("CPU a base, over that of 16 species", wide / narrow, at_most=1.5)


def cores(bench: Bench) -> Iterator[Figure]:
    one, two = (bench.discover(replace(PAPER_2000, jobs=n)).cost.wall_seconds for n in (1, 2))
    yield Figure("speed of two cores over one", one / two, at_least=1.8)


def scaling(bench: Bench) -> Iterator[Figure]:
    tenth = Job("paper", SHAPES["paper"].families // 10)
    yield Figure("CPU for 10 times the families", bench.cpu(PAPER) / bench.cpu(tenth), at_most=11)
    yield bench.memory(PAPER)


def awkward(bench: Bench, shape: str) -> Iterator[Figure]:
    ratio = bench.cpu(Job(shape)) / bench.cpu(Job("paper", 500))
    yield Figure("CPU over that of ordinary input", ratio, at_most=2)
    yield bench.memory(Job(shape))


def filtering(bench: Bench) -> Iterator[Figure]:
    millions = bench.discover(YEAST).totals.motifs / 1e6
    for options, target in (
        ("--count --min-families 30 --min-confidence 0.9", 20),
        ("--top 1000", 20),
        ("", 2),
    ):
        seconds = _median_seconds("filter", bench.yeast_run, *options.split())
        yield Figure(
            f"million stored motifs a second: {options or 'TSV'}", millions / seconds, target
        )


def startup(bench: Bench) -> Iterator[Figure]:
    yield Figure("seconds", _median_seconds("--help"), at_most=0.2)


def _median_seconds(*arguments: object) -> float:
    """For commands so short that a cold disk cache would decide a single time."""
    return statistics.median(blsspeller(*arguments).wall_seconds for _ in range(5))


ROWS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "paper": paper,
    "paper2000": lambda bench: bench.against_peer(PAPER_2000, 150),
    "yeast-af": lambda bench: bench.against_peer(YEAST, 400),
    "yeast-ab": lambda bench: bench.against_peer(Job("yeast", None, Settings(mode="ab")), 700),
    "species16": lambda bench: bench.against_peer(SPECIES_16, 300),
    "monocots": monocots,
    "species64": species64,
    "small": lambda bench: bench.against_peer(Job("yeast", 100, Settings(min_families=5)), 30),
    "cores": cores,
    "scaling": scaling,
    "low-complexity": lambda bench: awkward(bench, "low-complexity"),
    "paralogs": lambda bench: awkward(bench, "paralogs"),
    "filter": filtering,
    "help": startup,
}


def _bytes_per_motif(outcome: Outcome) -> float:
    return outcome.table_bytes / outcome.totals.motifs if outcome.totals.motifs else float("nan")


def _yes(met: bool) -> str:
    return "yes" if met else "NO"


def _print_runs(outcomes: dict[Job, Outcome]) -> None:
    print_header(
        "Input", "Families", "Jobs", "CPU-s", "Wall s", "Memory GB", "Temporary disk GB",
        "Motifs", "At C >= 0.9", "Bytes a motif",
    )  # fmt: skip
    for job, outcome in outcomes.items():
        cost = outcome.cost
        print_row(
            " ".join([job.source, *options_of(job.settings)]),
            f"{outcome.totals.families:,}",
            job.jobs,
            f"{cost.cpu_seconds:.1f}",
            f"{cost.wall_seconds:.1f}",
            f"{cost.peak_memory / GB:.2f}",
            f"{cost.peak_disk / GB:.2f}",
            f"{outcome.totals.motifs:,}",
            f"{outcome.confident_motifs:,}",
            f"{_bytes_per_motif(outcome):.1f}",
        )


@click.command(help=__doc__.splitlines()[0] + " With no rows named, it measures them all.")
@click.argument("rows", nargs=-1, type=click.Choice(ROWS))
@click.option(
    "--peer",
    type=click.Path(
        exists=True, dir_okay=False, executable=True, resolve_path=True, path_type=Path
    ),
    help="A built motifIterator. Without it, ratios to the peer are left out.",
)
@click.option(
    "--scale",
    type=click.FloatRange(0, 1, min_open=True),
    default=1.0,
    help="Use this share of the families, for a quick trial. The targets are for full size.",
)
@click.option(
    "--tmp-dir", type=click.Path(exists=True, file_okay=False), help="For inputs and runs."
)
def main(rows: tuple[str, ...], peer: Path | None, scale: float, tmp_dir: str | None) -> None:
    if not DATA.is_dir():
        raise click.ClickException(f"the benchmarks read real data from {DATA}, which is absent")
    click.echo(f"{platform.platform()}, Python {platform.python_version()}, scale {scale:g}")
    with tempfile.TemporaryDirectory(dir=tmp_dir) as folder:
        bench = Bench(Path(folder), peer, scale)
        print_header("Job", "Figure", "Measured", "Target", "Met")
        for row in rows or ROWS:
            for figure in ROWS[row](bench):
                print_row(row, *figure.cells())
        _print_runs(bench.outcomes)


if __name__ == "__main__":
    main()
