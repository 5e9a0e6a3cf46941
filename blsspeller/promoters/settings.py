"""Which stretch of the genome counts as a gene's promoter."""

from dataclasses import dataclass
from typing import Literal, get_args

from blsspeller.errors import SettingsError, check_choice, check_range
from blsspeller.family import MAX_LEAVES

Anchor = Literal["start-codon", "tss"]
Neighbours = Literal["clip", "mask", "keep"]

MAX_FLANK = 100_000


@dataclass(frozen=True, kw_only=True)
class PromoterSettings:
    upstream: int = 2000
    downstream: int = 0
    """Bases from the anchor onward, into the gene."""
    anchor: Anchor = "start-codon"
    neighbours: Neighbours = "clip"
    """What to do where the window meets another protein-coding gene."""
    keep_features: bool = False
    """Leave RNA genes, transposons and the stretches of the repeats files unmasked."""
    mask_copies: bool = True
    """Also mask unannotated copies of the features that any species has annotated."""
    min_length: int = 50
    """A promoter that clipping leaves shorter than this is dropped."""
    min_species: int = 2

    def __post_init__(self) -> None:
        check_choice("--anchor", self.anchor, get_args(Anchor))
        check_choice("--neighbours", self.neighbours, get_args(Neighbours))
        check_range("--upstream", self.upstream, 0, MAX_FLANK)
        check_range("--downstream", self.downstream, 0, MAX_FLANK)
        check_range("--min-length", self.min_length, 1, MAX_FLANK)
        check_range("--min-species", self.min_species, 1, MAX_LEAVES)
        if not self.upstream + self.downstream:
            raise SettingsError("--upstream and --downstream cannot both be 0")

    @property
    def shortest(self) -> int:
        """A whole window is never too short."""
        return min(self.min_length, self.upstream + self.downstream)
