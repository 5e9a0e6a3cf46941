"""The inputs of `benchmarks.commands`. They are generated, so it needs no real data."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.generate import Shape, planted_words, write_set
from blsspeller import api
from blsspeller.api import Run, Settings
from blsspeller.formats.motifs import write_meme
from blsspeller.formats.query import read_query
from blsspeller.motif import Motif
from blsspeller.motifs.export import write_sites

SPECIES = "S0"
FACTORS = 7


@dataclass(frozen=True)
class Size:
    shape: Shape
    settings: Settings
    commands: tuple[str, ...] | None = None
    """Those that are timed on it, if not all."""
    megabases: int = 0
    """Of the genome of `prepare`."""
    words: int = 100
    """Given to `discover --words` and `locate`."""
    known_motifs: int = 100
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
    Shape(tree=4, families=1000, extra_paralogs=0.6),
    Settings(max_length=10, max_degenerate=2, min_families=5, min_confidence=0.5),
    megabases=100,
    words=500,
    known_motifs=1000,
    enhancers=10,
)


_ON_A_RUN = ("cluster", "locate", "locate-regions")


def _varied(shape: dict[str, object], then: tuple[str, ...] = (), **settings: object) -> Size:
    usual = Shape(tree=4, families=250, length=1000)
    chosen = Settings(**{"max_length": 9, "min_families": 5, **settings})
    return Size(replace(usual, **shape), chosen, ("discover", *then))


SIZES = {
    "small": SMALL,
    "large": LARGE,
    "usual": _varied({}, _ON_A_RUN),
    "species-2": _varied({"tree": 2, "families": 500}),
    "species-7": _varied({"tree": 7, "families": 150}),
    "species-12": _varied({"tree": 12, "families": 85}),
    "species-33": _varied({"tree": 33, "families": 30}, _ON_A_RUN),
    "gc-20": _varied({"gc_percent": 20}),
    "gc-70": _varied({"gc_percent": 70}),
    "promoters-200": _varied({"length": 200, "families": 1250}),
    "promoters-10000": _varied({"length": 10_000, "families": 25}),
    "exact": _varied({}, alphabet="exact", max_length=12),
    "n": _varied({}, alphabet="n", max_length=12),
    "iupac": _varied({}, alphabet="iupac", max_length=8),
    "degenerate-4": _varied({}, max_degenerate=4, max_length=8),
    "length-16": _varied({}, max_degenerate=1, max_length=16),
    "length-16-exact": _varied({}, alphabet="exact", max_length=16),
    "aligned": _varied({}, mode="ab"),
    "gene-trees": _varied({"layout": "gene trees", "extra_paralogs": 0.6}, _ON_A_RUN),
    "gene-trees-12": _varied({"layout": "gene trees", "tree": 12, "families": 85}),
    "files": _varied(
        {"layout": "a file a family", "families": 20_000, "length": 200},
        ("locate",),
        max_length=8,
        max_degenerate=1,
    ),
}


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
