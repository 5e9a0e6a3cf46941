"""On data from elsewhere: the MAFIA authors' simulated enhancers, footprints, and yeast."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks.markdown import print_header, print_row
from benchmarks.measure import blsspeller
from benchmarks.turnover.common import FLY, SHARED
from blsspeller.family import Family
from blsspeller.formats.families import read_families
from blsspeller.formats.motifs import read_motifs
from blsspeller.formats.newick import read_tree
from blsspeller.formats.table import read_table
from blsspeller.turnover.decode import align_family
from blsspeller.turnover.known import KnownSite, read_known_sites
from blsspeller.turnover.model import Model
from blsspeller.turnover.profiles import letter_vectors
from blsspeller.turnover.train import fit

_FOOTPRINTED = "D._melanogaster"


@click.command()
def enhancers() -> None:
    """The authors' simulated enhancers, with parameters fitted from the sequences."""
    with TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        given = ["--tree", FLY / "species.nwk", "--factors", FLY / "factors.meme"]
        cost = blsspeller("align", FLY / "sequences.fa", *given, "-j", 1, "-o", out)
        files = [FLY / "true.fa", FLY / "true_sites.tsv", out / "aligned.fa", out / "sites.tsv"]
        subprocess.run([sys.executable, SHARED / "tools" / "score_turnover.py", *files], check=True)
    click.echo(f"{cost.stderr}{cost.cpu_seconds:.1f} CPU-s with fitting")


@click.command()
def footprints() -> None:
    """Footprints that a call of their factor touches, against a matrix scan with as many calls."""
    folder = SHARED / "data" / "fly" / "enhancers"
    tree, factors = read_tree(folder / "species.nwk"), read_motifs(folder / "factors.jaspar")
    families = read_families(sorted(folder.glob("*.fa")), tree=tree)
    model = fit(families, Model(factors=factors), tree=tree)
    known = read_known_sites(folder / "footprints.bed", families, factors)
    families = [family for family in families if family.name in known]
    prints = [(name, site) for name in known for site in known[name][_FOOTPRINTED]]
    called = [
        (site.probability, family.name, KnownSite(site.factor, site.start, site.end))
        for family in families
        for site in align_family(family, model, tree=tree).sites
        if site.species == _FOOTPRINTED
    ]
    scanned = _scan(model, families)

    def covered(calls: Sequence[tuple[float, str, KnownSite]]) -> int:
        return sum(
            any(
                (name, a.factor) == (other, b.factor) and a.start < b.end and b.start < a.end
                for _, other, b in calls
            )
            for name, a in prints
        )

    click.echo(model.parameters)
    print_header("Least probability", "Calls", f"Footprints of {len(prints)}: align", "Matrix scan")
    for least in (model.parameters.sites.threshold, 0.6, 0.8):
        calls = [call for call in called if call[0] >= least]
        print_row(str(least), len(calls), covered(calls), covered(scanned[: len(calls)]))


def _scan(model: Model, families: Sequence[Family]) -> list[tuple[float, str, KnownSite]]:
    """Windows by falling log odds. As with `align`, a factor's calls do not overlap by half."""
    windows = []
    for family in families:
        gene = next(gene for gene in family.genes if gene.species == _FOOTPRINTED)
        letters = letter_vectors(gene.sequence, model.frequencies)
        for element in model.elements:
            odds = np.log(letters @ element.columns.T)
            for start in range(len(letters) - element.width + 1):
                site = KnownSite(element.factor, start, start + element.width)
                windows.append((float(odds[start:].trace()), family.name, site))
    kept: list[tuple[float, str, KnownSite]] = []
    for score, name, site in sorted(windows, key=lambda window: -window[0])[:3000]:
        if not any(name == other and site.agrees_with(rival) for _, other, rival in kept):
            kept.append((score, name, site))
    return kept


@click.command()
def yeast() -> None:
    """All yeast families on two cores, and the known elements that ab discovery then counts."""
    folder = SHARED / "data" / "yeast"
    tree = ["--tree", folder / "species.nwk"]
    with TemporaryDirectory() as name:
        scratch = Path(name)
        cost = blsspeller(
            "align", folder / "promoters.fa.gz", *tree, "-j", 2, "-o", scratch / "out"
        )
        click.echo(
            f"{cost.cpu_seconds:.0f} CPU-s, {cost.wall_seconds:.0f} s, {cost.peak_memory >> 20} MB"
        )
        words = scratch / "words.txt"
        elements = read_table(folder / "known_elements.tsv", "element", "sequence")
        words.write_text("\n".join(each.cells[1] for each in elements.rows))
        print_header(
            "Alignments", "Families at T = 90%, summed over the elements", "Their background"
        )
        alignments = {"align": scratch / "out" / "aligned.fa", "ClustalW": folder / "aligned.fa.gz"}
        for label, path in alignments.items():
            run, counts = scratch / label, scratch / f"{label}.tsv"
            blsspeller("discover", path, *tree, "--mode", "ab", "--words", words, "-o", run)
            blsspeller("filter", run, "-o", counts)
            table = read_table(counts, "motif")
            places = map(table.column, ("families_90", "background_90"))
            print_row(label, *(f"{sum(float(r.cells[at]) for r in table.rows):g}" for at in places))
