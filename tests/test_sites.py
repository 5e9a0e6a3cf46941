import random

import numpy as np
import pytest

from blsspeller.corpus import encode
from blsspeller.iupac import BASES_OF, reverse_complement
from blsspeller.motif import Motif
from blsspeller.motifs.sites import SiteFinder, word_of
from tests import reference
from tests.random_input import random_case


def fits(word, window):
    return len(window) == len(word) and all(
        base in BASES_OF[letter] for letter, base in zip(word, window, strict=True)
    )


def plain_sites(families, tree, settings, matches, width, min_bls):
    """{(gene number, offset): (strand, BLS)}, where `matches` tests a window."""
    corpus = encode(families, tree, settings)
    sites = {}
    for number, family in enumerate(families):
        hits = [
            (gene, offset, strand)
            for gene, row in enumerate(
                reference.searched_rows(family, settings), corpus.family_genes[number]
            )
            for offset in range(len(row) - width + 1)
            for window in [row[offset : offset + width]]
            for strand, text in ((1, window), (-1, reverse_complement(window)))
            if set(window) <= set("ACGT") and matches(text)
        ]
        groups = {}
        for gene, *place in hits:
            key = tuple(place) if settings.mode == "ab" else None
            groups[key] = groups.get(key, 0) | 1 << int(corpus.gene_leaves[gene])
        for gene, offset, strand in hits:
            leaves = groups[(offset, strand) if settings.mode == "ab" else None]
            bls = float(corpus.bls([number], [leaves])[0])
            if bls >= min_bls / 100 - 1e-9:
                earlier = sites.get((gene, offset))
                sites[gene, offset] = (0, max(bls, earlier[1])) if earlier else (strand, bls)
    return sites


def as_dict(sites):
    places = zip(sites.genes.tolist(), sites.offsets.tolist(), strict=True)
    scores = zip(sites.strands.tolist(), sites.bls.tolist(), strict=True)
    return dict(zip(places, scores, strict=True))


@pytest.mark.parametrize("seed", range(24))
def test_words_equal_brute_force(seed):
    families, tree, settings = random_case(seed, effort=8000)
    finder = SiteFinder(encode(families, tree, settings), settings.mode)
    rng = random.Random(seed)
    for word in ("AT", "".join(rng.choices("AACGTNWRB", k=rng.randint(1, 5)))):
        expected = plain_sites(
            families, tree, settings, lambda text, word=word: fits(word, text), len(word), 15
        )
        found = finder.find(word, min_bls=15)
        assert as_dict(found) == expected
        assert len(found) == len(expected)


@pytest.mark.parametrize("seed", range(8))
def test_matrices_equal_brute_force(seed):
    families, tree, settings = random_case(seed, effort=8000)
    motif = Motif.from_counts("m", np.random.default_rng(seed).dirichlet([0.5] * 4, 2 + seed % 4))
    scores = np.log2(4 * (motif.probabilities + 0.01) / 1.04)

    def matches(text):
        score = sum(row["ACGT".index(base)] for row, base in zip(scores, text, strict=True))
        return score >= 0.5 * scores.max(axis=1).sum()

    finder = SiteFinder(encode(families, tree, settings), settings.mode)
    assert as_dict(finder.find(motif, min_bls=10, min_score=0.5)) == plain_sites(
        families, tree, settings, matches, motif.width, 10
    )


def test_only_a_name_that_spells_the_matrix_makes_it_a_word():
    counts = [[9, 1, 0, 0], [0, 5, 5, 0], [0, 0, 1, 9]]
    assert word_of(Motif.from_counts("M1", counts, name="AST")) == "AST"
    assert word_of(Motif.from_counts("M1", counts, name="CAD")) is None
    assert word_of(Motif.from_counts("AST", counts, name="MEME-1")) is None
    assert word_of(Motif.from_word("ANB")) == "ANB"
