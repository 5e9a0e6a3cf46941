"""Where the conserved sites of motifs lie in one species, and which genes they serve."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from blsspeller.discovery.run import Run
from blsspeller.discovery.settings import check_percentages
from blsspeller.errors import SettingsError, check_range
from blsspeller.motif import Motif
from blsspeller.motifs.coordinates import SITE_ROW, Spans, SpeciesMap
from blsspeller.motifs.sites import SiteFinder
from blsspeller.parallel import Resources
from blsspeller.parallel.executor import affordable_jobs
from blsspeller.parallel.progress import Progress

MAX_MOTIFS = 50_000


@dataclass(frozen=True)
class MotifFamilies:
    """The families in which one motif is conserved, whichever species have it there."""

    families: NDArray[np.int64]
    """Places in `run.families`, rising."""
    bls: NDArray[np.float64]
    genes: NDArray[np.int64]
    """The genes of all species that have a site, counted through the corpus, rising."""


@dataclass(frozen=True)
class Located:
    """The sites of all motifs in one species, a row each, sorted by chromosome and start.

    A site in two overlapping promoters is one row, with the better BLS.
    """

    species_map: SpeciesMap
    names: tuple[str, ...]
    """Each motif's id, or the word itself."""
    spans: Spans
    motif_ids: NDArray[np.int64]
    """Places in `names`."""
    strands: NDArray[np.int8]
    """1 where the genome reads as the motif, or as both it and its reverse complement, else -1."""
    bls: NDArray[np.float64]
    """A fraction."""
    families: tuple[MotifFamilies, ...]
    """One for each of `names`."""


def locate(
    run: Run | Path | str,
    *,
    species: str,
    motifs: Sequence[str | Motif] | None = None,
    min_bls: float | None = None,
    min_score: float | None = None,
    resources: Resources | None = None,
) -> Located:
    """Find the conserved sites of IUPAC words or matrices, under the run's mode and masking.

    `motifs` defaults to those of `cluster`, or the run's `--words`. `min_bls` is in percent, and
    defaults to the run's lowest threshold. `min_score` is as in `SiteFinder.find`.
    """
    run = run if isinstance(run, Run) else Run.open(run)
    resources = resources or Resources()
    threshold = chosen_threshold(run, min_bls, min_score)
    species_map = SpeciesMap(run, species)
    if motifs is None:
        motifs = run.words or _clustered(run, resources)
    if len(motifs) > MAX_MOTIFS:
        raise SettingsError(
            f"{len(motifs):,} motifs are too many to list site by site (the limit is "
            f"{MAX_MOTIFS:,}); merge their sites with --regions, or choose fewer"
        )
    finder = SiteFinder(run.corpus, run.settings.mode)

    def find(motif: str | Motif) -> tuple[MotifFamilies, NDArray[np.void]]:
        sites = finder.find(motif, min_bls=threshold, min_score=min_score)
        progress.advance()
        families = MotifFamilies(*sites.family_scores(), np.unique(sites.genes))
        return families, species_map.distinct_rows(sites)

    with (
        Progress("Locating", len(motifs), quiet=resources.quiet) as progress,
        ThreadPoolExecutor(affordable_jobs(resources)) as threads,
    ):
        found = list(threads.map(find, motifs))
    rows = np.concatenate([np.empty(0, SITE_ROW), *(rows for _, rows in found)])
    motif_ids = np.repeat(np.arange(len(found)), [len(rows) for _, rows in found])
    order = np.lexsort((rows["end"], rows["start"], rows["chromosome"]))
    return Located(
        species_map=species_map,
        names=tuple(motif if isinstance(motif, str) else motif.id for motif in motifs),
        spans=Spans(rows["chromosome"][order], rows["start"][order], rows["end"][order]),
        motif_ids=motif_ids[order],
        strands=rows["strand"][order],
        bls=rows["bls"][order],
        families=tuple(families for families, _ in found),
    )


def _clustered(run: Run, resources: Resources) -> list[Motif]:
    from blsspeller.motifs.cluster import cluster  # SciPy is slow to import

    return [found.motif for found in cluster(run, resources=resources).motifs]


def chosen_threshold(run: Run, min_bls: float | None, min_score: float | None) -> float:
    """The BLS that a site needs, once both limits have been checked."""
    if min_score is not None:
        check_range("--min-score", min_score, 0, 1)
    if min_bls is not None:
        check_percentages("--min-bls", (min_bls,))
    return run.settings.bls[0] if min_bls is None else min_bls
