"""From a run to a short list of distinct motifs, best first."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from blsspeller.discovery.run import Run
from blsspeller.motif import Motif
from blsspeller.parallel import Resources

Label = Literal["", "simple repeat", "shared flanks"]


@dataclass(frozen=True, kw_only=True)
class ClusteredMotif:
    motif: Motif
    """Its id is M1, M2 and so on, and its name is the consensus."""
    consensus: str
    """The IUPAC word, at most 20 letters long, whose matches are the motif's sites."""
    families: int
    """F: the families in which the consensus is conserved at the run's lowest threshold."""
    sites: int
    """Its sites in those families, in all species."""
    conservation: float
    """The mean of BLS squared over the families that have the consensus in any species."""
    expected: float
    """What the word's composition and abundance, and those families, predict for that mean."""
    z: float
    log10_evalue: float
    label: Label


@dataclass(frozen=True, kw_only=True)
class Clustering:
    motifs: tuple[ClusteredMotif, ...]
    """Best first, and labelled ones last."""
    background: tuple[float, ...]
    """The shares of A, C, G and T on both strands."""


def cluster(
    run: Run | Path | str,
    *,
    top: int = 100,
    max_evalue: float = 0.05,
    resources: Resources | None = None,
) -> Clustering:
    """Find the motifs that are more conserved than their composition and abundance explain.

    There may be none. The result is kept in the run folder, and a later call reuses it.
    """
    raise NotImplementedError
