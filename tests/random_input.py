"""Seeded small inputs that are awkward on purpose, and quick enough for the reference."""

import random
from dataclasses import replace
from math import comb

from blsspeller.discovery.settings import Settings
from blsspeller.family import Family, Gene
from blsspeller.iupac import reverse_complement
from blsspeller.tree import Tree

_LETTERS_MATCHING_A_BASE = {"exact": 0, "n": 1, "twofold": 4, "iupac": 7}
_SHAPES = ("ladder", "binary", "multifurcating", "star")
_SPECIES_COUNTS = (2, 3, 4, 4, 4, 5, 6, 7, 8, 9, 12, 16, 17, 20, 32, 33, 64)


def random_case(seed, *, species=None, effort=60_000, **fixed):
    """(families, species tree or None, settings). Any 16 seeds in a row have every mix of mode,
    alphabet and normalization.

    `fixed` overrides settings, and `effort` is about how many words the reference will spell.
    """
    rng = random.Random(seed)
    names = [f"S{i}" for i in range(species or rng.choice(_SPECIES_COUNTS))]
    settings = _random_settings(rng, seed, len(names), effort, fixed)
    unused = ["Unused"] if rng.random() < 0.3 else []
    tree = random_tree(rng, names + unused)
    bases = max(1, effort // _words_per_base(settings) // len(names))
    length = min(settings.max_length + rng.choice((2, 6, 15, 40)), settings.max_length + bases // 3)
    pool = rng.choice(("ACGT", "ACGT", "AAACGTTT", "AT", "AC", "AAAAAC"))
    half = "".join(rng.choices(pool, k=(settings.max_length + 1) // 2))
    planted = [half + reverse_complement(half), "".join(rng.choices(pool, k=settings.max_length))]
    own_trees = rng.choice((0, 0, 0, 0.5, 1))
    absent = rng.choice((0, 0.1, 0.4))
    families = []
    for number in range(min(max(bases // length, 3), 80)):
        ancestor = "".join(rng.choices(pool, k=length))
        if rng.random() < 0.5:
            word = rng.choice(planted)
            start = rng.choice((0, length // 3, max(0, length - len(word))))
            ancestor = ancestor[:start] + word + ancestor[start + len(word) :]
        present = [name for name in names if rng.random() >= absent] or names[:1]
        family = _random_family(rng, f"F{number}", present, ancestor, settings)
        families.append(_with_own_tree(rng, family) if rng.random() < own_trees else family)
    return families, None if own_trees == 1 else tree, settings


def random_tree(rng, leaves, shape=None):
    """Half of the trees have round lengths, so that scores tie with thresholds."""
    shape = shape or rng.choice(_SHAPES)
    round_lengths = rng.random() < 0.5
    parents, lengths, names = [], [], []

    def add(below):
        if len(below) == 1:
            parts = []
        elif shape == "ladder":
            parts = rng.choice(([below[:-1], below[-1:]], [below[:1], below[1:]]))
        else:
            most = {"binary": 2, "multifurcating": rng.randint(2, 5), "star": len(below)}[shape]
            cuts = sorted(rng.sample(range(1, len(below)), min(most, len(below)) - 1))
            parts = [below[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        children = [add(part) for part in parts]
        for child in children:
            parents[child] = len(parents)
        parents.append(-1)
        names.append("" if parts else below[0])
        length = rng.choice((0.1, 0.1, 0.2, 0.3)) if round_lengths else rng.uniform(0.01, 0.5)
        lengths.append(0.0 if rng.random() < 0.08 else length)
        return len(parents) - 1

    add(rng.sample(leaves, len(leaves)))
    return Tree(tuple(parents), (*lengths[:-1], 0.0), tuple(names))


def _random_settings(rng, seed, species, effort, fixed):
    while True:
        longest = fixed.get("max_length") or rng.choice(
            (1, 2, 3, 3, 4, 4, 4, 5, 5, 6, 7, 8, 10, 13)
        )
        percents = (1, 10, 12.5, 15, 20, 25, 30, 40, 50, 60, 70, 75, 80, 90, 95, 100)
        drawn = {
            "mode": ("af", "ab")[seed % 2],
            "alphabet": tuple(_LETTERS_MATCHING_A_BASE)[seed // 2 % 4],
            "normalize": ("species", "family")[seed // 8 % 2],
            "min_length": max(1, longest - rng.choice((0, 1, 2, 4))),
            "max_length": longest,
            "max_degenerate": rng.choice((0, 1, 2, 2, 3, 3, 4)),
            "bls": tuple(rng.sample(percents, rng.choice((1, 2, 3, 6, 6, 16)))),
            "min_families": rng.choice((1, 1, 2, 3)),
            "min_confidence": rng.choice((0, 0, 0.2, 0.2, 0.5, 0.7, 1)),
            "mask_lowercase": rng.random() < 0.4,
        }
        settings = Settings(**drawn | fixed)
        sizes_fixed = "max_length" in fixed or "max_degenerate" in fixed
        if sizes_fixed or _words_per_base(settings) * species * 12 <= effort:
            return settings


def _words_per_base(settings):
    letters = _LETTERS_MATCHING_A_BASE[settings.alphabet]
    return 2 * sum(
        comb(length, degenerate) * letters**degenerate
        for length in range(settings.min_length, settings.max_length + 1)
        for degenerate in range(settings.max_degenerate + 1)
    )


def _random_family(rng, name, species, ancestor, settings):
    noise = rng.choice((0, 0.03, 0.1, 0.3))
    paralogs = rng.choices(species, k=rng.choice((0, 0, 1, 3)))
    gap_column = rng.randrange(len(ancestor)) if rng.random() < 0.3 else None
    genes = []
    for number, leaf in enumerate(rng.sample(species + paralogs, len(species + paralogs))):
        row = "".join(_mutated(rng, base) if rng.random() < noise else base for base in ancestor)
        fate = rng.random()
        if fate < 0.1:
            row = reverse_complement(row)
        elif fate < 0.2:
            row = row[1:] + row[:1]
        elif fate < 0.23:
            row = rng.choice("N-") * len(row)
        if gap_column is not None:
            row = row[:gap_column] + "-" + row[gap_column:]
        if settings.mode == "af" and rng.random() < 0.15:
            row = row[: rng.randrange(len(row))]
        genes.append(Gene(f"{name}g{number}", leaf, row))
    return Family(name, tuple(genes))


def _mutated(rng, base):
    return rng.choice((*"ACGTACGTACGT", "N", "R", "-", "-", base.lower(), base.lower()))


def _with_own_tree(rng, family):
    by_gene = len(family.genes) <= 64 and rng.random() < 0.5
    leaves = sorted({gene.id if by_gene else gene.species for gene in family.genes})
    return replace(family, tree=random_tree(rng, leaves))
