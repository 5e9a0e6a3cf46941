"""Simulated families for `cluster`: neutral ones, and ones with planted motifs."""

from dataclasses import replace

import numpy as np

from blsspeller.discovery.run import Run, Totals, write_input
from blsspeller.discovery.settings import Settings
from blsspeller.family import Family, Gene
from blsspeller.motif import Motif
from blsspeller.tree import Tree
from blsspeller.turnover.model import Model
from blsspeller.turnover.parameters import Parameters, Sites
from blsspeller.turnover.simulate import simulate_families

A, C, G, T, GAP = range(5)
STEP = 0.02
CPG_RATE = 10


def make_run(folder, families, tree, settings=None):
    """A run that kept no words, which is quicker to make than one from `discover`."""
    folder.mkdir(exist_ok=True)
    write_input(folder, families, tree)
    genes = [gene for family in families for gene in family.genes]
    totals = Totals(
        families=len(families), genes=len(genes), bases=0, one_leaf_families=0, motifs=0,
        species=tuple(sorted({gene.species for gene in genes})), skipped_families=(),
    )  # fmt: skip
    run = Run(folder, settings or Settings(), totals, "")
    run.write_manifest()
    return run


def coalescent_tree(seed, species, depth):
    """Random joins, with every leaf `depth` substitutions a site from the root."""
    rng = np.random.default_rng(seed)
    heights = np.r_[[0] * species, np.sort(rng.uniform(0.15, 1, species - 2)), 1] * depth
    parents, tops = [-1] * len(heights), list(range(species))
    for node in range(species, len(heights)):
        for _ in range(2):
            parents[tops.pop(rng.integers(len(tops)))] = node
        tops.append(node)
    lengths = [float(heights[parent] - heights[node]) for node, parent in enumerate(parents)]
    names = [f"S{node}" if node < species else "" for node in range(len(parents))]
    return Tree(tuple(parents), tuple(lengths), tuple(names)).pruned(names[:species])


def neutral_families(seed, tree, families, length):
    """Aligned families under no selection, with all that might pass for it.

    CpG decays, transitions are favoured, and GC rises towards the gene. Families differ in GC,
    rate, length and species, and suffer deletions.
    """
    rng = np.random.default_rng(seed)
    gc = np.linspace(0.3, 0.6, length) + rng.uniform(-0.08, 0.08, (families, 1))
    rates = rng.gamma(8, 1 / 8, (families, 1))

    def draw(gc):
        return np.where(rng.random(gc.shape) < gc, C, A) ^ 3 * rng.integers(2, size=gc.shape)

    def evolve(bases, time):
        bases = bases.copy()
        steps = int(np.ceil(time / STEP))
        for _ in range(steps):
            chance = rates * time / steps
            dice = rng.random(bases.shape, dtype=np.float32)
            rows, columns = np.nonzero(dice < 2 * chance)
            old, new = bases[rows, columns], draw(gc[rows, columns])
            accepted = (new == old ^ 2) | (rng.random(len(old)) < 0.4)
            bases[rows, columns] = np.where(accepted, new, old)
            is_cpg = (bases[:, :-1] == C) & (bases[:, 1:] == G)
            decays = dice > 1 - CPG_RATE * chance / 2
            bases[:, :-1][is_cpg & decays[:, :-1]] = T
            bases[:, 1:][is_cpg & decays[:, 1:]] = A
        return bases

    rows = {len(tree.parents) - 1: evolve(draw(gc).astype(np.uint8), 0.2)}
    gaps = {len(tree.parents) - 1: np.zeros(gc.shape, dtype=bool)}
    for node in reversed(range(len(tree.parents) - 1)):
        rows[node] = evolve(rows[tree.parents[node]], tree.lengths[node])
        opens = rng.random(gc.shape) < 0.05 * rates * tree.lengths[node]
        gaps[node] = gaps[tree.parents[node]] | opens | np.roll(opens, 1, axis=1)
    letters = np.frombuffer(b"ACGT-", dtype=np.uint8)
    texts = {name: letters[np.where(gaps[n], GAP, rows[n])] for name, n in tree.leaves.items()}
    result = []
    for number in range(families):
        start = rng.integers(length * 3 // 4) * (rng.random() < 0.5)
        present = [name for i, name in enumerate(texts) if i == 0 or rng.random() < 0.93]
        genes = (
            Gene(f"{name}_{number}", name, texts[name][number, start:].tobytes().decode())
            for name in present
        )
        result.append(Family(f"F{number}", tuple(genes)))
    return result


def random_motifs(seed, count):
    """Plain, gapped and palindromic matrices of 10 to 17 bits, with some loose columns."""
    rng = np.random.default_rng(seed)

    def columns(width):
        rows = []
        for _ in range(width):
            best = rng.uniform(0.88, 0.99)
            row = [best / 2, best / 2, 0, 0] if rng.random() < 0.2 else [best, 0, 0, 0]
            rows.append(rng.permutation(row) + (1 - best) / 4)
        return np.array(rows)

    motifs = []
    while len(motifs) < count:
        kind = len(motifs) % 4
        gap = np.full((rng.integers(2, 10) if kind == 2 or rng.random() < 0.15 else 0, 4), 0.25)
        left = columns(rng.integers(3, 7))
        right = left[::-1, ::-1] if kind == 3 else columns(rng.integers(3, 7))
        motif = Motif(f"planted{len(motifs)}", "", np.vstack([left, gap, right]))
        is_new = all(likeness(motif, other) < 0.6 for other in motifs)
        if 10 <= motif.information.sum() <= 17 and motif.width <= 20 and is_new:
            motifs.append(motif)
    return motifs


def planted_families(seed, tree, motifs, families, length, sites_each):
    """Aligned families whose roots hold about `sites_each` sites of each motif, which turn over."""
    # A model for each motif, since the simulator's time grows with the square of their number.
    share = families // len(motifs)
    sites = Sites(density=sites_each / (share * length), conserved_density=0.001)
    return [
        replace(result.family, name=f"{motif.id}_{result.family.name}")
        for number, motif in enumerate(motifs)
        for result in simulate_families(
            tree,
            Model(Parameters(sites=sites), [motif]),
            families=share,
            length=length,
            seed=100 * seed + number,
        )
    ]


def likeness(first, second):
    """The cosine of two matrices about the uniform one, at the best offset on either strand."""
    one = first.probabilities - 0.25
    return max(
        sum(np.correlate(one[:, base], other[:, base], "full") for base in range(4)).max()
        / np.sqrt((one**2).sum() * (other**2).sum())
        for other in (second.probabilities - 0.25, second.probabilities[::-1, ::-1] - 0.25)
    )


def times_found(planted, found):
    """For each planted motif, how many found ones are most like it; and how many are like none."""
    counts = np.zeros(len(planted) + 1, dtype=int)
    for motif in found:
        scores = [likeness(motif, other) for other in planted]
        counts[np.argmax(scores) if max(scores) >= 0.7 else -1] += 1
    return counts[:-1], counts[-1]
