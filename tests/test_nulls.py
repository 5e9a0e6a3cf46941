import random
import re
from collections import Counter
from itertools import chain, pairwise, permutations, product

import pytest
from scipy.stats import chisquare

from blsspeller.corpus import encode
from blsspeller.discovery.nulls import Null, shuffled
from blsspeller.discovery.settings import Settings
from blsspeller.errors import SettingsError
from blsspeller.family import Family, Gene
from blsspeller.formats.newick import parse_tree

TREE = parse_tree("((A:1,B:1):1,C:2);")


def rows_of(corpus):
    """Each family's rows, with N for all that matches nothing."""
    text = "".join("ACGTN"[code] for code in corpus.codes)
    assert all(text[end - 1] == "N" for end in corpus.gene_starts[1:])
    rows = [text[start : end - 1] for start, end in pairwise(corpus.gene_starts)]
    return [rows[first:after] for first, after in pairwise(corpus.family_genes)]


def shuffle(rows, null, replicate=1, **options):
    """The rows of the real and of the shuffled corpus. Rows go to A, B, C, A, ..."""
    families = [
        Family(f"f{n}", tuple(Gene(f"g{i}", "ABC"[i % 3], row) for i, row in enumerate(family)))
        for n, family in enumerate(rows)
    ]
    settings = Settings(**options)
    corpus = encode(families, TREE, settings)
    before = rows_of(corpus)
    after = rows_of(shuffled(corpus, families, settings, null, replicate))
    assert rows_of(corpus) == before
    return before, after


def random_rows(seed, letters, families=20):
    rng = random.Random(seed)
    widths = [rng.choice([0, 1, 2, 3, 9, 80]) for _ in range(families)]
    return [
        ["".join(rng.choices(letters, k=width)) for _ in range(rng.randint(1, 5))]
        for width in widths
    ]


def words(text, length):
    return Counter(text[i : i + length] for i in range(len(text) - length + 1))


@pytest.mark.parametrize("order", range(6))
@pytest.mark.parametrize("mask", [False, True])
def test_bases_keep_word_counts_within_each_stretch(order, mask):
    rows = [
        *random_rows(order, "ACGT" * 9 + "acNR-"),
        ["".join(random.Random(1).choices("AC", k=999))],
    ]
    before, after = shuffle(rows, Null("bases", order), mask_lowercase=mask)
    assert before != after
    for old, new in zip(chain(*before), chain(*after), strict=True):
        for old_stretch, new_stretch in zip(old.split("N"), new.split("N"), strict=True):
            for length in range(1, order + 2):
                assert words(old_stretch, length) == words(new_stretch, length)


@pytest.mark.parametrize(
    ("sequence", "order"), [("AACGT", 0), ("AACAGCAGA", 1), ("ACCACGGAC", 1), ("AAACAACCACA", 2)]
)
def test_bases_are_drawn_uniformly(sequence, order):
    possible = {
        text
        for letters in product(set(sequence), repeat=len(sequence) - order)
        if words(text := sequence[:order] + "".join(letters), order + 1)
        == words(sequence, order + 1)
    }
    _, [[row]] = shuffle([["N".join([sequence] * 200 * len(possible))]], Null("bases", order))
    drawn = Counter(row.split("N"))
    assert len(possible) > 5
    assert set(drawn) == possible
    assert chisquare(list(drawn.values())).pvalue > 0.001


def test_bases_of_an_alignment_are_those_of_its_sequences_in_the_same_gaps():
    rows = [[*family, "A" * len(family[0])] for family in random_rows(3, "ACGT" * 4 + "N--")]
    _, free = shuffle(rows, Null("bases"))
    _, aligned = shuffle(rows, Null("bases"), mode="ab")
    for given, letters, row in zip(chain(*rows), chain(*free), chain(*aligned), strict=True):
        supply = iter(letters)
        assert row == "".join("N" if letter == "-" else next(supply) for letter in given)


@pytest.mark.parametrize("mask", [False, True])
def test_columns_stay_whole(mask):
    rows = random_rows(4, "ACGTacN--")
    before, after = shuffle(rows, Null("columns"), mode="ab", mask_lowercase=mask)
    assert before != after
    for old, new in zip(before, after, strict=True):
        assert sorted(zip(*old, strict=True)) == sorted(zip(*new, strict=True))


def test_columns_are_drawn_uniformly():
    _, after = shuffle([["ACGT"]] * 4800, Null("columns"), mode="ab")
    drawn = Counter(row for [row] in after)
    assert set(drawn) == set(map("".join, permutations("ACGT")))
    assert chisquare(list(drawn.values())).pvalue > 0.001


def test_columns_of_an_af_run_are_shuffled_before_gaps_go():
    rows = random_rows(5, "ACGT-")
    _, aligned = shuffle(rows, Null("columns"), mode="ab")
    _, free = shuffle(rows, Null("columns"))
    assert free == [[row.replace("N", "") for row in family] for family in aligned]


def test_genes_keep_their_species_and_about_their_length_but_lose_their_orthologs():
    rng = random.Random(6)
    lengths = [rng.randint(40, 70) for _ in range(900)]
    rows = [["".join(rng.choices("ACGTa", k=n))] * rng.choice([2, 3, 4]) for n in lengths]
    before, after = shuffle(rows, Null("genes"), mask_lowercase=True)
    for species in range(3):
        old, new = ([row for f in side for row in f[species::3]] for side in (before, after))
        assert sorted(old) == sorted(new)
        assert all(1 / 1.25 < len(a) / len(b) < 1.25 for a, b in zip(old, new, strict=True))
    assert sum(family[0] == family[1] for family in after) < 0.02 * len(rows)


@pytest.mark.parametrize("kind", ["bases", "columns", "genes"])
def test_the_seed_and_the_replicate_fix_the_copy(kind):
    rows = random_rows(7, "ACGT-")
    copies = [
        str(shuffle(rows, Null(kind, seed=seed), replicate)[1])
        for seed, replicate in [(0, 1), (0, 1), (0, 2), (1, 1), (1, 2), (2, 1)]
    ]
    assert copies[0] == copies[1]
    assert len(set(copies)) == 5


@pytest.mark.parametrize(
    ("rows", "null", "mode", "cause"),
    [
        (["AC-T", "ACGT"], ("genes",), "ab", "would break the alignments"),
        (["ACT", "AC-GT"], ("columns",), "af", "needs aligned input"),
        (["ACCT", "ACGT"], ("columns",), "af", "needs aligned input"),
        (["ACGT"], ("columns", 2), "ab", "--order is for --null bases"),
        (["ACGT"], ("bases", 6), "af", "--order must be from 0 to 5"),
        (["ACGT"], ("bases", 1, -1), "af", "--seed must be"),
        (["ACGT"], ("words",), "af", "--null must be"),
    ],
)
def test_impossible_nulls_are_refused(rows, null, mode, cause):
    with pytest.raises(SettingsError, match=re.escape(cause)):
        shuffle([rows], Null(*null), mode=mode)
