"""Time every command and its Python function, and print a Markdown table.

    python -m benchmarks.commands                    # every row
    python -m benchmarks.commands align gene-trees   # chosen rows

The last column is the work done in a CPU-second of the command. A gap shows as a low figure among
rows of the same unit. The work of a search is its *matches*: each base, times the words of the
search that can start there.
"""

import logging
import os
import platform
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import comb
from pathlib import Path

import click
import numpy as np

from benchmarks import prepare_genome
from benchmarks.generate import Shape, planted_words, write_set
from benchmarks.markdown import print_header, print_row
from benchmarks.measure import Cost, blsspeller, cpu_of_call, options_of
from blsspeller import api
from blsspeller.api import Resources, Run, Settings
from blsspeller.formats.motifs import write_meme
from blsspeller.formats.query import read_query
from blsspeller.iupac import ALPHABETS, BASES_OF
from blsspeller.motif import Motif
from blsspeller.motifs.export import write_regions, write_sites
from blsspeller.turnover.results import ALIGNMENT, MODEL

SPECIES = "S0"
FACTORS = 7
AGAIN = Resources(force=True)
"""The command has left its result, which the function must not just find."""


@dataclass(frozen=True)
class Size:
    shape: Shape
    settings: Settings
    megabases: int = 0
    """Of the genome of `prepare`."""
    words: int = 0
    """Given to `discover --words` and `locate`."""
    known_motifs: int = 0
    enhancers: int = 0
    """Families of 10 species and 500 bases, for `align` and its kin."""


SMALL = Size(
    Shape(tree=4, families=100, length=500),
    Settings(max_length=8, max_degenerate=2, min_families=5),
    megabases=2,
    words=10,
    known_motifs=100,
    enhancers=1,
)
LARGE = Size(
    Shape(tree=4, families=2000, extra_paralogs=0.6),
    Settings(max_length=10, max_degenerate=2, min_families=5, min_confidence=0.5),
    megabases=200,
    words=1000,
    known_motifs=2000,
    enhancers=20,
)


def _varied(shape: dict[str, object], **settings: object) -> Size:
    usual = Shape(tree=4, families=500, length=1000)
    return Size(replace(usual, **shape), Settings(**{"max_length": 9, **settings}))


UNTUNED = {
    "usual": _varied({}),
    "species-2": _varied({"tree": 2, "families": 1000}),
    "species-7": _varied({"tree": 7, "families": 300}),
    "species-12": _varied({"tree": 12, "families": 170}),
    "species-33": _varied({"tree": 33, "families": 60}),
    "gc-20": _varied({"gc_percent": 20}),
    "gc-70": _varied({"gc_percent": 70}),
    "promoters-200": _varied({"length": 200, "families": 2500}),
    "promoters-10000": _varied({"length": 10_000, "families": 50}),
    "exact": _varied({}, alphabet="exact", max_length=12),
    "n": _varied({}, alphabet="n", max_length=12),
    "iupac": _varied({}, alphabet="iupac", max_length=8),
    "degenerate-4": _varied({}, max_degenerate=4, max_length=8),
    "length-16": _varied({}, max_degenerate=1, max_length=16),
    "length-16-exact": _varied({}, alphabet="exact", max_length=16),
    "aligned": _varied({}, mode="ab"),
    "gene-trees": _varied({"layout": "gene trees", "extra_paralogs": 0.6}),
    "gene-trees-12": _varied({"layout": "gene trees", "tree": 12, "families": 170}),
    "files": _varied(
        {"layout": "a file a family", "families": 20_000, "length": 200},
        max_length=8,
        max_degenerate=1,
    ),
}


@dataclass(frozen=True)
class Timing:
    given: str
    cost: Cost
    work: float
    unit: str
    function: Callable[[], object]
    """Does what the command did."""


class Inputs:
    """The files of one size. Each is made when a row first asks for it, and that is not timed."""

    def __init__(self, folder: Path, size: Size, scale: float) -> None:
        def scaled(count: int) -> int:
            return max(1, round(count * scale))

        self.folder, self.settings, self.scaled = folder, size.settings, scaled
        self.size, self.shape = size, replace(size.shape, families=scaled(size.shape.families))
        self.tree = folder / "species.nwk"
        folder.mkdir()

    @cached_property
    def families(self) -> Path:
        return write_set(self.folder, self.shape)

    @cached_property
    def run(self) -> Run:
        path = self.folder / "run"
        if path.exists():
            return Run.open(path)
        return api.discover(self.families, path, tree=self.tree, settings=self.settings)

    @cached_property
    def words(self) -> Path:
        """The run's best, so they are of every length and degeneracy."""
        path = self.folder / "words.tsv"
        api.filter_motifs(self.run, top=self.scaled(self.size.words), output=path)
        return path

    @cached_property
    def planted(self) -> Path:
        path = self.folder / "planted.meme"
        words = planted_words(self.shape)[: self.scaled(self.size.words)]
        write_meme(path, list(map(Motif.from_word, words)))
        return path

    @cached_property
    def known(self) -> Path:
        return self._random_motifs("known.meme", self.scaled(self.size.known_motifs))

    @cached_property
    def sites(self) -> Path:
        path = self.folder / "sites.bed"
        write_sites(path, api.locate(self.run, species=SPECIES, motifs=read_query(self.words)))
        return path

    @cached_property
    def track(self) -> Path:
        """A peak in the middle of each promoter."""
        path, middle = self.folder / "track.bed", self.shape.length // 2
        genes = (g for family in self.run.families for g in family.genes if g.species == SPECIES)
        path.write_text("".join(f"{gene.id}\t{middle - 50}\t{middle + 50}\n" for gene in genes))
        return path

    @cached_property
    def turnover(self) -> dict[str, Path]:
        """The tree and factors of `simulate`, `align` and `train`."""
        write_set(self.folder / "ten", Shape(tree=10, families=0))
        factors = self._random_motifs("factors.meme", FACTORS)
        return {"tree": self.folder / "ten" / "species.nwk", "factors": factors}

    @cached_property
    def enhancers(self) -> Path:
        path = self.folder / "enhancers"
        api.simulate(output=path, families=self.scaled(self.size.enhancers), **self.turnover)
        return path

    def _random_motifs(self, name: str, count: int) -> Path:
        rng = np.random.default_rng(0)
        rows = (rng.dirichlet([0.15] * 4, width) for width in rng.integers(7, 14, count))
        write_meme(self.folder / name, [Motif(f"K{i}", "", each) for i, each in enumerate(rows)])
        return self.folder / name

    def describe(self) -> str:
        shape = self.shape
        return f"{shape.families:,} families of {shape.tree} x {shape.length:,} bp"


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
SIZES = {"small": SMALL, "large": LARGE}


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


def _print(name: str, timing: Timing, *, call: bool) -> None:
    cost = timing.cost
    print_row(
        name,
        timing.given,
        f"{cost.cpu_seconds:.2f}",
        f"{cost.wall_seconds:.2f}",
        f"{cost.peak_memory >> 20:,}" if cost.peak_memory else "",
        f"{cpu_of_call(timing.function):.2f}" if call else "",
        f"{_rounded(timing.work / cost.cpu_seconds)} {timing.unit}",
    )


@click.command(help=__doc__.splitlines()[0] + " With no rows named, it measures them all.")
@click.argument("rows", nargs=-1, type=click.Choice([*COMMANDS, *UNTUNED]))
@click.option("--size", "sizes", multiple=True, type=click.Choice(SIZES), default=list(SIZES))
@click.option(
    "--scale",
    type=click.FloatRange(0, min_open=True),
    default=1.0,
    help="Multiply the size of every input by this.",
)
@click.option(
    "--tmp-dir", type=click.Path(exists=True, file_okay=False), help="For inputs and runs."
)
def main(rows: Sequence[str], sizes: Sequence[str], scale: float, tmp_dir: str | None) -> None:
    logging.getLogger("blsspeller").addHandler(logging.NullHandler())
    click.echo(
        f"{platform.platform()}, Python {platform.python_version()}, "
        f"--jobs {AGAIN.jobs}, scale {scale:g}"
    )
    print_header("Row", "Input", "CPU-s", "Wall s", "MB", "Function: CPU-s", "Work a CPU-s")
    with tempfile.TemporaryDirectory(dir=tmp_dir) as folder:
        inputs = {name: Inputs(Path(folder, name), SIZES[name], scale) for name in sizes}
        for row in rows or [*COMMANDS, *UNTUNED]:
            if row in COMMANDS:
                for size, given in inputs.items():
                    _print(f"{row}, {size}", COMMANDS[row](given), call=True)
            else:
                with tempfile.TemporaryDirectory(dir=folder) as own:
                    given = Inputs(Path(own, row), UNTUNED[row], scale)
                    _print(f"discover, {row}", discover(given), call=False)


if __name__ == "__main__":
    main()
