"""On our own simulations, with the fly tree and factors."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.markdown import print_header, print_row
from benchmarks.measure import blsspeller
from benchmarks.turnover.common import FLY
from benchmarks.turnover.compensatory import evolve
from blsspeller.family import Family
from blsspeller.formats.motifs import read_motifs
from blsspeller.formats.newick import format_tree, parse_tree, read_tree
from blsspeller.tree import Tree
from blsspeller.turnover.decode import align_family
from blsspeller.turnover.designs import DESIGNS
from blsspeller.turnover.known import KnownSite
from blsspeller.turnover.model import Model
from blsspeller.turnover.parameters import Indels, Parameters, Sites
from blsspeller.turnover.results import AlignedFamily, Site, as_text, write_files
from blsspeller.turnover.simulate import simulate_families
from blsspeller.turnover.train import fit

_SCALE = 0.201
_PAPER = Parameters(
    scale=_SCALE,
    frequencies=(0.2855, 0.2176, 0.2161, 0.2808),
    exchange_rates=(0.1949, 0.4183, 0.1843, 0.2255, 0.4073, 0.2029),
    indels=Indels(rate=0.8345 / _SCALE, growth=0.7668 / _SCALE, extension=0, long_share=1e-3),
    sites=Sites(density=0.02, turnover=0.08 / _SCALE),
)
"""The fly model of Majoros and Ohler (2010), with a trace of long gaps."""

_SPECIES = ("dm3", "dp4", "vir3", "ana3", "wil1", "yak2", "moj3", "gri2", "ere2", "sim1")
"""In the order in which they are added. Sites are scored in the first."""


def _fly(parameters: Parameters) -> tuple[Tree, Model]:
    return read_tree(FLY / "species.nwk"), Model(parameters, read_motifs(FLY / "factors.meme"))


@click.command()
def recovery() -> None:
    """What `train` finds in 10 simulated families of 10 species."""
    usual = Parameters(scale=0.7, indels=Indels(rate=0.2), sites=Sites(density=0.015, turnover=0.6))
    print_header("Model", "Scale", "Gap rate", "Extension at t = 0.1", "Site density", "Turnover")
    for label, truth in (("Promoter-like", usual), ("The paper's", _PAPER)):
        tree, model = _fly(truth)
        families = [each.family for each in simulate_families(tree, model, families=10, seed=1)]
        found = fit(families, model.with_parameters(Parameters()), tree=tree).parameters
        for kind, p in (("true", truth), ("fitted", found)):
            gaps = p.indels.rate, p.indels.short_extension(0.1)
            print_row(f"{label}, {kind}", p.scale, *gaps, p.sites.density, p.sites.turnover)


@click.command()
def speed() -> None:
    """CPU time and memory with 7 factors and a given model."""
    tree, model = _fly(_PAPER)
    print_header("Species", "Bases", "CPU-s a family", "The command on one family: CPU-s", "MB")
    for copies, length in ((1, 500), (2, 500), (4, 500), (1, 20_000)):
        wide = _repeated(tree, copies)
        truths = list(
            simulate_families(wide, model, families=1 + 2 * (length < 1000), length=length)
        )
        with TemporaryDirectory() as name:
            folder = Path(name)
            write_files(folder, [as_text(truths[:1])])
            (folder / "tree").write_text(format_tree(wide))
            model.parameters.save(folder / "model")
            given = ["--tree", folder / "tree", "--model", folder / "model"]
            given += ["--factors", FLY / "factors.meme", "-j", "1", "-o", folder / "out"]
            cost = blsspeller("align", folder / "aligned.fa", *given)
        each: object = ""
        if len(truths) > 1:
            start = time.process_time()
            for truth in truths:
                align_family(truth.family, model, tree=wide)
            each = f"{(time.process_time() - start) / len(truths):.2f}"
        print_row(len(wide.leaves), length, each, f"{cost.cpu_seconds:.2f}", cost.peak_memory >> 20)


def _repeated(tree: Tree, copies: int) -> Tree:
    """Copies of a tree under one root, so that branches stay as long while species are added."""
    clades = [
        format_tree(replace(tree, names=tuple(name and f"{name}_{copy}" for name in tree.names)))
        for copy in range(copies)
    ]
    if copies == 1:
        return tree
    return parse_tree(f"({','.join(clade.replace(';', ':0.1') for clade in clades)});")


@click.command()
@click.option("--families", default=20)
def designs(families: int) -> None:
    """The full model against complete orthology and the phylo-HMM, with much turnover."""
    tree, model = _fly(replace(_PAPER, sites=Sites(density=0.02, turnover=0.5 / _SCALE)))
    click.echo("Drawn from the model, which is given")
    _compare(tree, model, list(simulate_families(tree, model, families=families, seed=2)), {})

    def drawn(first: int, sites: int, decoy: bool = False) -> list[AlignedFamily]:
        seeds = range(first, first + families)
        return [evolve(tree, model, length=500, sites=sites, seed=s, decoy=decoy) for s in seeds]

    truths = drawn(0, 8)
    fitted = fit([t.family for t in truths], model.with_parameters(Parameters()), tree=tree)
    click.echo("Compensatory turnover and long gaps, with a fitted model")
    decoys = {"neutral": drawn(1000, 0), "conserved": drawn(2000, 8, decoy=True)}
    _compare(tree, fitted, truths, decoys)


def _compare(
    tree: Tree,
    model: Model,
    truths: Sequence[AlignedFamily],
    decoys: dict[str, list[AlignedFamily]],
) -> None:
    counts = (2, 5, 10)
    false_calls = (f"False calls a kb, {kind} decoys" for kind in decoys)
    print_header("Design", *(f"Site F, {count} species" for count in counts), *false_calls)
    for name, design in DESIGNS.items():
        designed = Model(model.parameters, model.factors, design)
        cells: list[object] = [
            statistics.fmean(
                _site_f(_scored(truth.sites), _calls(truth.family, designed, tree, count))
                for truth in truths
            )
            for count in counts
        ]
        for group in decoys.values():
            calls = sum(len(_calls(each.family, designed, tree, 10)) for each in group)
            genes = [g for each in group for g in each.family.genes if g.species == _SPECIES[0]]
            cells.append(f"{1000 * calls / sum(len(gene.sequence) for gene in genes):.1f}")
        print_row(name, *cells)


def _calls(family: Family, model: Model, tree: Tree, species: int) -> list[KnownSite]:
    genes = tuple(gene for gene in family.genes if gene.species in _SPECIES[:species])
    return _scored(align_family(replace(family, genes=genes), model, tree=tree).sites)


def _scored(sites: Sequence[Site]) -> list[KnownSite]:
    return [KnownSite(s.factor, s.start, s.end) for s in sites if s.species == _SPECIES[0]]


def _site_f(truth: Sequence[KnownSite], called: Sequence[KnownSite]) -> float:
    found = sum(any(site.agrees_with(call) for call in called) for site in truth)
    right = sum(any(call.agrees_with(site) for site in truth) for call in called)
    return 2 * found * right / (found * len(called) + right * len(truth)) if found else 0.0
