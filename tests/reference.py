"""Discovery by brute force, straight from the definitions. It shares no logic with the product."""

from collections import Counter, defaultdict
from fractions import Fraction
from functools import cache, lru_cache
from itertools import combinations, product
from math import factorial, prod

from blsspeller.iupac import ALPHABETS, BASES_OF, reverse_complement


def reference_table(families, tree, settings, words=None):
    """Each kept motif's (F at each T, background at each T). Listed words are all kept."""
    if words is None:
        lengths = range(settings.min_length, settings.max_length + 1)
        counts = family_counts(families, tree, settings, lengths)
        motifs = [word for word in counts if word <= reverse_complement(word)]
    else:
        counts = listed_group_counts(families, tree, settings, words)
        motifs = [min(word, reverse_complement(word)) for word in words]
    groups = defaultdict(list)
    for word, row in counts.items():
        groups[group_of(word)].append(row)

    @cache
    def backgrounds(group):
        size = factorial(len(group)) // prod(map(factorial, Counter(group).values()))
        return tuple(
            median([row[t] for row in groups[group]], size) for t in range(len(settings.bls))
        )

    absent = (0,) * len(settings.bls)
    table = {word: (counts.get(word, absent), backgrounds(group_of(word))) for word in motifs}
    return {
        word: row
        for word, row in table.items()
        if words is not None
        or any(
            passes(f, background, settings.min_families, settings.min_confidence)
            for f, background in zip(*row, strict=True)
        )
    }


@cache
def passes(families, background, min_families, min_confidence):
    if families < min_families:
        return False
    confidence = max(0, 1 - Fraction(background) / families) if families else 0
    return confidence >= Fraction(str(min_confidence))


def group_of(word):
    return "".join(sorted(word))


def median(values, size):
    """The median of these values and as many zeros as make `size` in all."""
    ranked = sorted(values)
    zeros = size - len(ranked)
    middle = ((size - 1) // 2, size // 2)
    return sum(ranked[rank - zeros] if rank >= zeros else 0 for rank in middle) / 2


def listed_group_counts(families, tree, settings, words):
    """F for the members of the words' groups, which may lie outside the settings' own words."""
    counts = {}
    for group in {group_of(min(word, reverse_complement(word))) for word in words}:
        counts |= family_counts(families, tree, settings, [len(group)], group)
    return counts


def family_counts(families, tree, settings, lengths, group=None):
    """F at each T for each word that is conserved anywhere, in both of its spellings."""
    species = {gene.species for family in families if not family.tree for gene in family.genes}
    counts = defaultdict(lambda: [0] * len(settings.bls))
    for family in families:
        own_scale = family.tree or settings.normalize == "family"
        leaves = {family.leaf_of(gene) for gene in family.genes} if own_scale else species
        divisor = span(family.tree or tree, frozenset(leaves))
        if divisor == 0:
            continue
        best = defaultdict(float)
        for (word, _), found in leaf_sets(family, settings, lengths, group).items():
            if len(found) > 1:
                best[word] = max(best[word], span(family.tree or tree, frozenset(found)) / divisor)
        for word, score in best.items():
            for t, percent in enumerate(settings.bls):
                if score >= percent / 100 - 1e-9:
                    counts[word][t] += 1
    return {word: tuple(row) for word, row in counts.items()}


def leaf_sets(family, settings, lengths, group):
    """The leaves that have each word: by strand and column in ab mode, else anywhere."""
    found = defaultdict(set)
    for gene, row in zip(family.genes, searched_rows(family, settings), strict=True):
        leaf = family.leaf_of(gene)
        for (strand, letters), length in product(
            (("+", row), ("-", reverse_complement(row))), lengths
        ):
            for start in range(len(letters) - length + 1):
                window = letters[start : start + length]
                if not set(window) <= set("ACGT"):
                    continue
                place = (strand, start) if settings.mode == "ab" else None
                if group:
                    words = matching_permutations(window, group)
                else:
                    words = generalizations(window, settings.alphabet, settings.max_degenerate)
                for word in words:
                    found[word, place].add(leaf)
    return found


def searched_rows(family, settings):
    rows = [
        "".join("N" if settings.mask_lowercase and c.islower() else c.upper() for c in sequence)
        for sequence in (gene.sequence for gene in family.genes)
    ]
    if settings.mode == "af":
        return [row.replace("-", "") for row in rows]
    columns = [column for column in zip(*rows, strict=True) if set(column) != {"-"}]
    return ["".join(column[i] for column in columns) for i in range(len(rows))]


@lru_cache(maxsize=4096)
def generalizations(window, alphabet, max_degenerate):
    """Every word that matches these bases."""
    words = []
    for count in range(max_degenerate + 1):
        for places in combinations(range(len(window)), count):
            choices = [
                [c for c in ALPHABETS[alphabet] if base in BASES_OF[c]] if i in places else [base]
                for i, base in enumerate(window)
            ]
            words += map("".join, product(*choices))
    return words


def matching_permutations(window, letters):
    """Every distinct rearrangement of the letters that matches these bases."""
    if not window:
        return [""]
    return [
        letter + rest
        for letter in set(letters)
        if window[0] in BASES_OF[letter]
        for rest in matching_permutations(window[1:], letters.replace(letter, "", 1))
    ]


@lru_cache(maxsize=65536)
def span(tree, leaves):
    """The total length of the branches that have some of these leaves on both sides."""
    below = Counter()
    for leaf in leaves:
        node = tree.leaves[leaf]
        while node != -1:
            below[node] += 1
            node = tree.parents[node]
    return sum(tree.lengths[node] for node, count in below.items() if count < len(leaves))
