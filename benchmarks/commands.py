"""Time every command and its Python function, and print a Markdown table.

    python -m benchmarks.commands                    # every row
    python -m benchmarks.commands align locate       # chosen commands
    python -m benchmarks.commands small gene-trees   # chosen inputs

The last column is the work done in a CPU-second of the command. A gap shows as a low figure among
rows of the same unit. The work of a search is its *matches*: each base, times the words of the
search that can start there.
"""

import compileall
import logging
import os
import platform
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import comb
from pathlib import Path

import click

from benchmarks import prepare_genome
from benchmarks.inputs import FACTORS, SIZES, SPECIES, Inputs
from benchmarks.markdown import print_header, print_row
from benchmarks.measure import Cost, blsspeller, cpu_of_call, options_of
from blsspeller import api
from blsspeller.api import Resources, Run
from blsspeller.formats.query import read_query
from blsspeller.iupac import ALPHABETS, BASES_OF
from blsspeller.motifs.export import write_regions, write_sites
from blsspeller.turnover.results import ALIGNMENT, MODEL

AGAIN = Resources(force=True, quiet=True)
"""The command has left its result, which the function must not just find."""


@dataclass(frozen=True)
class Timing:
    given: str
    cost: Cost
    work: float
    unit: str
    function: Callable[[], object]
    """Does what the command did."""


def prepare(given: Inputs) -> Timing:
    megabases, folder = given.scaled(given.size.megabases), given.folder
    prepare_genome.simulate(folder, megabases, 50, "")
    table = folder / "genomes.tsv"
    files = {"orthogroups": folder / "Orthogroups.tsv", "output": folder / "promoters.fa.gz"}
    cost = blsspeller("prepare", table, "--min-species=1", *_options(files))
    settings = api.PromoterSettings(min_species=1)
    function = partial(api.prepare, table, settings=settings, resources=AGAIN, **files)
    return Timing(
        f"{megabases} Mb, {20 * megabases:,} genes", cost, megabases * 1e6, "bases", function
    )


def discover(given: Inputs) -> Timing:
    families, settings = given.families, given.settings
    files = {"tree": given.tree, "output": given.folder / "run"}
    if given.shape.layout == "gene trees":
        del files["tree"]
    cost = blsspeller("discover", families, "--force", *_options(files), *options_of(settings))
    function = partial(api.discover, families, settings=settings, resources=AGAIN, **files)
    described = f"{given.describe()}, `{' '.join(options_of(settings))}`"
    return Timing(described, cost, _matches(given.run), "matches", function)


def discover_words(given: Inputs) -> Timing:
    files = {"words": given.words, "tree": given.tree, "output": given.folder / "scored"}
    cost = blsspeller("discover", given.families, *_options(files))
    function = partial(api.discover, given.families, resources=AGAIN, **files)
    words = Run.open(files["output"]).totals.motifs
    return Timing(f"{words:,} words", cost, given.run.totals.bases, "bases", function)


def filter_motifs(given: Inputs) -> Timing:
    run, output = given.run, given.folder / "all.tsv"
    cost = blsspeller("filter", run.path, "-o", output)
    function = partial(api.filter_motifs, run.path, output=output)
    return Timing(f"{run.totals.motifs:,} words to TSV", cost, run.totals.motifs, "words", function)


def fdr(given: Inputs) -> Timing:
    run = given.run
    function = partial(api.estimate_fdr, run.path, resources=AGAIN)
    return Timing(
        "one shuffled copy", blsspeller("fdr", run.path), _matches(run), "matches", function
    )


def cluster(given: Inputs) -> Timing:
    run = given.run
    cost = blsspeller("cluster", run.path, "--force")
    function = partial(api.cluster, run.path, resources=AGAIN)
    return Timing(
        f"{len(api.cluster(run).motifs)} motifs", cost, run.totals.bases, "bases", function
    )


def locate(given: Inputs) -> Timing:
    run, words = given.run, read_query(given.words)
    cost = blsspeller("locate", run.path, "--species", SPECIES, "--motifs", given.words)

    def function() -> None:
        write_sites(os.devnull, api.locate(run.path, species=SPECIES, motifs=words))

    work = len(words) * run.totals.bases
    return Timing(f"{len(words):,} words", cost, work, "words x bases", function)


def locate_regions(given: Inputs) -> Timing:
    run, least = given.run, given.settings.min_confidence
    cost = blsspeller(
        "locate", run.path, "--regions", "--species", SPECIES, "--min-confidence", least
    )

    def function() -> None:
        regions = api.locate_regions(run.path, species=SPECIES, motifs=api.Selection())
        write_regions(os.devnull, regions)

    work = run.totals.motifs * run.totals.bases
    return Timing(f"{run.totals.motifs:,} words", cost, work, "words x bases", function)


def compare(given: Inputs) -> Timing:
    files = given.planted, given.known
    own, known = (len(api.read_motifs(path)) for path in files)

    def function() -> None:
        api.compare(*map(api.read_motifs, files))

    cost = blsspeller("compare", *files)
    return Timing(f"{own} motifs, {known:,} known", cost, own * known, "pairs", function)


def enrich(given: Inputs) -> Timing:
    files = given.run.path, given.sites, given.track
    cost = blsspeller("enrich", *files, "--species", SPECIES)
    function = partial(api.enrich, *files, species=SPECIES)
    sites = given.sites.read_bytes().count(b"\n")
    return Timing(f"{sites:,} sites", cost, sites, "sites", function)


def report(given: Inputs) -> Timing:
    run, track = given.run, given.track
    motifs = len(api.cluster(run).motifs)
    options = {"species": SPECIES, "known": given.known, "output": given.folder / "report.html"}
    cost = blsspeller("report", run.path, "--track", track, *_options(options))
    function = partial(api.report, run.path, tracks=[track], **options)
    return Timing(f"{motifs} motifs, clustered before", cost, run.totals.bases, "bases", function)


def align(given: Inputs) -> Timing:
    return _on_enhancers(given, "align", model=given.enhancers / MODEL)


def train(given: Inputs) -> Timing:
    return _on_enhancers(given, "train")


def _on_enhancers(given: Inputs, command: str, **files: Path) -> Timing:
    families, count = given.enhancers / ALIGNMENT, given.scaled(given.size.enhancers)
    files |= given.turnover | {"output": given.folder / command}
    cost = blsspeller(command, families, *_options(files))
    function = partial(getattr(api, command), families, resources=AGAIN, **files)
    return Timing(_enhancers(count), cost, count * 10 * 500, "bases", function)


def simulate(given: Inputs) -> Timing:
    count = given.scaled(given.size.enhancers**2)
    options = given.turnover | {"families": count, "output": given.folder / "simulated"}
    cost = blsspeller("simulate", *_options(options))
    function = partial(api.simulate, force=True, **options)
    return Timing(_enhancers(count), cost, count * 10 * 500, "bases", function)


def draw(given: Inputs) -> Timing:
    folder, length = given.folder / "drawn", 500 * given.scaled(given.size.enhancers)
    api.simulate(output=folder, families=1, length=length, **given.turnover)
    cost = blsspeller("draw", folder, "-o", folder / "figure.svg")
    function = partial(api.draw, folder, folder / "figure.svg")
    return Timing(f"a family of 10 x {length:,} bp", cost, 10 * length, "bases", function)


COMMANDS: dict[str, Callable[[Inputs], Timing]] = {
    "prepare": prepare,
    "discover": discover,
    "discover-words": discover_words,
    "filter": filter_motifs,
    "fdr": fdr,
    "cluster": cluster,
    "locate": locate,
    "locate-regions": locate_regions,
    "compare": compare,
    "enrich": enrich,
    "report": report,
    "align": align,
    "train": train,
    "simulate": simulate,
    "draw": draw,
}


def _options(values: dict[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in values.items()]


def _enhancers(count: int) -> str:
    return f"{count:,} x 10 x 500 bp, {FACTORS} factors"


def _matches(run: Run) -> int:
    settings = run.settings
    letters = sum("A" in BASES_OF[letter] for letter in ALPHABETS[settings.alphabet])
    return run.totals.bases * sum(
        comb(length, degenerate) * letters**degenerate
        for length in range(settings.min_length, settings.max_length + 1)
        for degenerate in range(settings.max_degenerate + 1)
    )


def _rounded(number: float) -> str:
    for size, suffix in ((1e12, " T"), (1e9, " G"), (1e6, " M"), (1e3, " k")):
        if number >= 0.9995 * size:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"


def _print(name: str, timing: Timing) -> None:
    cost = timing.cost
    print_row(
        name,
        timing.given,
        f"{cost.cpu_seconds:.2f}",
        f"{cost.wall_seconds:.2f}",
        f"{cost.peak_memory >> 20:,}" if cost.peak_memory else "",
        f"{cpu_of_call(timing.function):.2f}",
        f"{_rounded(timing.work / cost.cpu_seconds)} {timing.unit}",
    )


def _rows(names: Sequence[str]) -> list[tuple[str, str]]:
    """Commands and their inputs. Where both are named, any command runs on any input."""
    commands, sizes = ([name for name in among if name in names] for among in (COMMANDS, SIZES))
    return [
        (command, size)
        for command in commands or COMMANDS
        for size in sizes or SIZES
        if (commands and sizes) or command in (SIZES[size].commands or COMMANDS)
    ]


@click.command(help=__doc__.splitlines()[0] + " Name commands, inputs or both to choose rows.")
@click.argument("names", nargs=-1, type=click.Choice([*COMMANDS, *SIZES]))
@click.option(
    "--scale",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    help="Multiply the size of every input by this.",
)
@click.option(
    "--tmp-dir", type=click.Path(exists=True, file_okay=False), help="For inputs and runs."
)
def main(names: Sequence[str], scale: float, tmp_dir: str | None) -> None:
    compileall.compile_dir(Path(api.__file__).parent, quiet=2)  # as an installation does
    click.echo(
        f"{platform.platform()}, Python {platform.python_version()}, "
        f"--jobs {AGAIN.jobs}, scale {scale:g}"
    )
    print_header("Row", "Input", "CPU-s", "Wall s", "MB", "Function: CPU-s", "Work a CPU-s")
    with tempfile.TemporaryDirectory(dir=tmp_dir) as folder:
        inputs = cache(lambda size: Inputs(Path(folder, size), SIZES[size], scale))
        for command, size in _rows(names):
            _print(f"{command}, {size}", COMMANDS[command](inputs(size)))


if __name__ == "__main__":
    logging.getLogger("blsspeller").addHandler(logging.NullHandler())
    main()
