"""Gene families, as every reader gives them and every method takes them."""

from dataclasses import dataclass

from blsspeller.tree import Tree

GAP = "-"
MAX_LEAVES = 64
MAX_FAMILIES = 1_000_000


@dataclass(frozen=True, slots=True)
class Location:
    """Where a sequence lies in its genome: 0-based and half-open, as in BED.

    On the "-" strand the sequence is the reverse complement of the genome.
    """

    chromosome: str
    start: int
    end: int
    strand: str


@dataclass(frozen=True, slots=True)
class Gene:
    """A promoter or other region: IUPAC letters in the file's own case, T for U, GAP for gaps."""

    id: str
    species: str
    sequence: str
    location: Location | None = None


@dataclass(frozen=True, slots=True)
class Family:
    """Homologous regions. Without a tree of its own, a family sits on the species tree."""

    name: str
    genes: tuple[Gene, ...]
    tree: Tree | None = None

    def leaf_of(self, gene: Gene) -> str:
        """A family's own tree may have genes as leaves; any other leaf is a species."""
        return gene.id if self.tree and gene.id in self.tree.leaves else gene.species
