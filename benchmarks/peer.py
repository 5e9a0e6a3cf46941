"""Time the C++ speller (github.com/ddcap/suffixtree-motif-speller) on a sample of the families."""

import random
import re
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.measure import measure
from blsspeller.discovery.settings import Settings
from blsspeller.family import Family
from blsspeller.formats.newick import format_tree
from blsspeller.tree import Tree

_ALPHABET_NUMBERS = {"exact": 0, "n": 1, "twofold": 2, "iupac": 3}


@dataclass(frozen=True)
class PeerCost:
    """Scaled up from the sample to all the families."""

    cpu_seconds: float
    motifs_per_family: float


def time_peer(
    peer: Path, families: Sequence[Family], tree: Tree, settings: Settings, sample_size: int
) -> PeerCost:
    """What the peer takes to list the conserved words of the families to /dev/null."""
    sample = _even_sample(families, sample_size)
    divisor = sum(tree.pruned({gene.species for f in families for gene in f.genes}).lengths)
    options = [
        settings.mode.upper(),
        _ALPHABET_NUMBERS[settings.alphabet],
        ",".join(str(percent / 100) for percent in settings.bls),
        settings.max_degenerate,
        settings.min_length,
        settings.max_length + 1,  # exclusive
    ]
    with tempfile.TemporaryDirectory() as folder:
        commands = []
        for half in range(2):  # two at once, as `discover` runs
            path = Path(folder) / f"families{half}.txt"
            path.write_text("".join(peer_text(family, tree, divisor) for family in sample[half::2]))
            commands.append(shlex.join(map(str, [peer, path, *options])))
        cost = measure(["sh", "-c", "{} & {} && wait $!".format(*commands)])
    motifs = sum(map(int, re.findall(r"counted (\d+) valid motifs", cost.stderr)))
    return PeerCost(cost.cpu_seconds * len(families) / len(sample), motifs / len(sample))


def peer_text(family: Family, tree: Tree, divisor: float) -> str:
    """A family as the peer reads it. It takes spans as scores, so the tree is scaled for it."""
    own = tree.pruned({gene.species for gene in family.genes})
    if len(own.leaves) < 2:
        return ""
    inner_unnamed = tuple(name if name in own.leaves else "" for name in own.names)
    own = replace(own, lengths=tuple(n / divisor for n in own.lengths), names=inner_unnamed)
    lines = [family.name, format_tree(own), str(len(own.leaves))]
    for species in own.leaves:
        genes = [gene for gene in family.genes if gene.species == species]
        lines.append(f"{' '.join(gene.id for gene in genes)}\t{species}")
        lines.append(" ".join(re.sub("[^ACGT-]", "N", gene.sequence.upper()) for gene in genes))
    return "\n".join(lines) + "\n"


def _even_sample(families: Sequence[Family], size: int) -> list[Family]:
    """The middle family of each of `size` equal bands of family size, since time follows size."""
    shuffled = random.Random(0).sample(families, len(families))
    ranked = sorted(shuffled, key=lambda family: sum(len(gene.sequence) for gene in family.genes))
    size = min(size, len(ranked))
    return [ranked[(2 * band + 1) * len(ranked) // (2 * size)] for band in range(size)]
