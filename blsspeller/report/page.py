"""Write the page. Jinja escapes every value, so names from users' files stay text."""

import logging
import math
import shlex
from collections.abc import Sequence
from pathlib import Path

import jinja2
import numpy as np

from blsspeller import __version__
from blsspeller.discovery.run import Run
from blsspeller.discovery.settings import threshold_label
from blsspeller.files import check_output, open_output
from blsspeller.iupac import reverse_complement
from blsspeller.parallel import Resources
from blsspeller.report.curves import SAMPLED_PERMUTATIONS
from blsspeller.report.evidence import Evidence, gather
from blsspeller.report.scales import Scale, logo_glyphs
from blsspeller.report.targets import FamilyView
from blsspeller.tree_layout import lay_out

_log = logging.getLogger(__name__)

SIGNIFICANT_Q = 0.05
FDR_TARGET = 0.01


def report(
    run: Run | Path | str,
    output: Path | str,
    *,
    species: str | None = None,
    known: Path | str | None = None,
    tracks: Sequence[Path | str] = (),
    chromosome_names: Path | str | None = None,
    top: int = 100,
    resources: Resources | None = None,
) -> Evidence:
    """Write one HTML page about a run, clustering it first if need be, and return what it shows.

    Sites and target genes are those of `species`. `known` is a motif collection to match, and
    `tracks` are BED files of that species to test the sites against. `chromosome_names` is a table
    that pairs their names for chromosomes with the run's.
    """
    run = run if isinstance(run, Run) else Run.open(run)
    check_output(output, [run.path, known, chromosome_names, *tracks])
    evidence = gather(
        run,
        species=species,
        known=known,
        tracks=tracks,
        chromosome_names=chromosome_names,
        top=top,
        resources=resources or Resources(),
    )
    with open_output(output) as stream:
        stream.write(render(evidence))
    _log.info("Wrote %s; open it in a browser.", output)
    return evidence


def render(evidence: Evidence) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("blsspeller.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=_number,
        percent=_percent,
        power=_power,
        probability=_probability,
        quoted=shlex.quote,
        reverse_complement=reverse_complement,
        threshold=threshold_label,
    )
    environment.globals.update(
        FDR_TARGET=FDR_TARGET,
        SAMPLED_PERMUTATIONS=SAMPLED_PERMUTATIONS,
        SIGNIFICANT_Q=SIGNIFICANT_Q,
        Scale=Scale,
        lay_out=lay_out,
        leaf_rows=_leaf_rows,
        logo_glyphs=logo_glyphs,
        version=__version__,
        zip=zip,
        **vars(evidence),
    )
    return environment.get_template("page.html").render(title=evidence.run.path.resolve().name)


def _leaf_rows(view: FamilyView, y: float) -> float:
    """From a height in the layout of a family's tree to one among its rows, which has paralogs."""
    leaves = np.array([row.leaf for row in view.rows])
    middles = [np.flatnonzero(leaves == leaf).mean() for leaf in view.tree.leaves]
    return float(np.interp(y, range(len(middles)), middles))


def _number(value: float, decimals: int = 0) -> str:
    return f"{value:,.{decimals}f}"


def _percent(fraction: float) -> str:
    return "<0.01%" if 0 < fraction < 1e-4 else f"{float(f'{100 * fraction:.2g}'):g}%"


def _power(log10: float) -> str:
    """A number that may be too small for a float, from its logarithm."""
    if log10 >= math.log10(0.00095):
        return f"{10**log10:.2g}"
    exponent = math.floor(log10 - math.log10(0.95))
    return f"{round(10 ** (log10 - exponent))}e{exponent}"


def _probability(value: float) -> str:
    return _power(math.log10(value)) if value else "0"
