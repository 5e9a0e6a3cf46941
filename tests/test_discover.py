"""Whole result tables, from files to Parquet, against the brute-force reference."""

import random
from dataclasses import replace

import pytest

from blsspeller.discovery.settings import Settings
from blsspeller.family import Family, Gene
from blsspeller.formats.newick import parse_tree
from blsspeller.iupac import BASES_OF, canonical, reverse_complement
from tests.random_input import random_case, random_tree
from tests.reference import reference_table
from tests.runs import run_case, stored_table

EVERYTHING = {"min_families": 1, "min_confidence": 0}
LADDER = parse_tree("(((A:0.1,B:0.1):0.3,C:0.2):0.1,D:0.2);")


def family(name, tree=None, **sequences):
    """Each keyword names a gene, whose species is its first letter."""
    return Family(name, tuple(Gene(id, id[0], row) for id, row in sequences.items()), tree)


def one_length(length, **others):
    return Settings(min_length=length, max_length=length, **EVERYTHING | others)


def assert_exact(folder, *case, words=None):
    expected = reference_table(*case, words)
    assert stored_table(run_case(folder, *case, words)) == expected
    return expected


@pytest.mark.parametrize("seed", range(1000, 1048))
def test_random_input(seed, tmp_path):
    assert_exact(tmp_path, *random_case(seed, effort=40_000))


@pytest.mark.parametrize("mode", ["af", "ab"])
@pytest.mark.parametrize(
    "limit",
    [
        {"min_length": 15, "max_length": 16, "max_degenerate": 1, "alphabet": "twofold"},
        {"min_length": 16, "max_length": 16, "max_degenerate": 2, "alphabet": "n"},
        {"min_length": 4, "max_length": 5, "max_degenerate": 4, "alphabet": "twofold"},
        {"min_length": 4, "max_length": 4, "max_degenerate": 4, "alphabet": "iupac"},
        {"min_length": 3, "max_length": 5, "max_degenerate": 1, "species": 64},
        {"min_length": 3, "max_length": 4, "max_degenerate": 2, "bls": tuple(range(10, 101, 6))},
    ],
    ids=["length 16", "length 16 with N", "4 twofold", "4 iupac", "64 leaves", "16 thresholds"],
)
def test_at_the_limits(limit, mode, tmp_path):
    case = random_case(4, **{"species": 5, "mode": mode, **EVERYTHING} | limit)
    expected = assert_exact(tmp_path, *case)
    assert any(len(motif) == limit["max_length"] for motif in expected)


@pytest.mark.parametrize("mode", ["af", "ab"])
def test_70_000_families_wrap_no_counter(mode, tmp_path):
    rng = random.Random(0)
    kinds = [
        family("", A=f"AC{a}", D=f"AC{b}") for a, b in (rng.choices("ACGT", k=2) for _ in range(7))
    ]
    settings = Settings(mode=mode, min_length=1, max_length=3, max_degenerate=1, **EVERYTHING)
    families = [replace(kinds[number % 7], name=f"F{number}") for number in range(70_000)]
    expected = {
        motif: tuple(tuple(10_000 * value for value in values) for values in scores)
        for motif, scores in reference_table(kinds, LADDER, settings).items()
    }
    assert expected["AC"][0][0] == 70_000
    assert stored_table(run_case(tmp_path, families, LADDER, settings)) == expected


@pytest.mark.parametrize("seed", range(2000, 2008))
def test_listed_words_are_kept_whatever_the_settings(seed, tmp_path):
    families, tree, settings = random_case(seed, effort=3000, species=4, max_length=6)
    rng = random.Random(seed)
    words = ["CACGTG", "N", "TTTTTTTTTTTTTTTG"]
    for gene in rng.choices([gene for f in families for gene in f.genes], k=4):
        bases = [base for base in gene.sequence.upper() if base in "ACGT"][: rng.randint(2, 6)]
        for place in rng.sample(range(len(bases)), min(len(bases), rng.randint(0, 4))):
            bases[place] = rng.choice([c for c in BASES_OF if bases[place] in BASES_OF[c]])
        words.append("".join(bases) or "A")
    strict = replace(settings, min_families=1000, min_length=5, max_degenerate=0, alphabet="exact")
    expected = assert_exact(tmp_path, families, tree, strict, words=words)
    assert set(expected) == set(map(canonical, words))


def test_rows_do_not_depend_on_jobs_memory_thresholds_or_layout(tmp_path):
    rng = random.Random(1)
    families = []
    for number in range(40):
        ancestor = rng.choices("AACGTT", k=150)
        rows = ("".join(b if rng.random() < 0.8 else "C" for b in ancestor) for _ in "ABCD")
        families.append(family(f"F{number}", **dict(zip("ABCD", rows, strict=True))))
    settings = Settings(
        min_length=5, max_length=9, max_degenerate=2, min_families=4, min_confidence=0.5
    )
    first = stored_table(run_case(tmp_path / "first", families, LADDER, settings))
    assert len(first) > 10_000
    assert [len(motif) for motif in first] == sorted(map(len, first))

    other = run_case(tmp_path / "other", families[::-1], LADDER, settings, jobs=2, memory=600 << 20)
    assert list(stored_table(other).items()) == list(first.items())

    strict = replace(settings, min_families=6, min_length=7)
    fewer = stored_table(run_case(tmp_path / "fewer", families, LADDER, strict, memory=200 << 20))
    assert fewer
    assert list(fewer.items()) == [row for row in first.items() if row[0] in fewer]


@pytest.mark.parametrize(
    ("having", "percent"), [("AB", 20), ("AC", 60), ("AD", 70), ("BCD", 90), ("ABCD", 100)]
)
def test_a_score_meets_its_own_threshold_and_no_higher(having, percent, tmp_path):
    genes = {leaf: "GATTAC" if leaf in having else "" for leaf in "ABCD"}
    settings = one_length(6, alphabet="exact", bls=(percent, min(percent + 0.001, 100)))
    expected = assert_exact(tmp_path, [family("f", **genes)], LADDER, settings)
    assert expected["GATTAC"][0] == ((1,) if percent == 100 else (1, 0))


def test_a_confidence_that_ties_passes(tmp_path):
    counts = {"ACG": 30, "AGC": 24, "CAG": 24, "CGA": 24, "GAC": 24, "GCA": 29}
    families = [
        family(f"{word}{number}", A=word, D=word)
        for word, count in counts.items()
        for number in range(count)
    ]
    settings = one_length(3, alphabet="exact", bls=(50,), min_confidence=0.2)
    assert assert_exact(tmp_path, families, LADDER, settings) == {"ACG": ((30,), (24,))}


def test_paralogs_palindromes_and_strands(tmp_path):
    families = [
        family("paralogs", A1="GGGGGA", A2="GGGGGA", D="NNNNNN"),
        family("palindrome", A="CACGTG", D="CACGTG"),
        family("strands", A="AAACCG", D=reverse_complement("AAACCG")),
        family("shifted", A="ACACAG-", D="-ACACAG"),
        family("alone", A="ATATAG"),
    ]
    for mode, motifs in (("af", {"CACGTG", "AAACCG", "ACACAG"}), ("ab", {"CACGTG"})):
        settings = one_length(6, alphabet="exact", bls=(100,), mode=mode)
        expected = assert_exact(tmp_path / mode, families, LADDER, settings)
        assert expected == dict.fromkeys(motifs, ((1,), (0,)))


def test_gene_trees_beyond_the_limit_are_folded_or_else_skipped(tmp_path):
    names = [f"A{number}" for number in range(70)]
    genes = dict.fromkeys([*names, "D"], "GATTAC")
    twigs = ",".join(f"{name}:1e-6" for name in names)
    folded = family("folded", parse_tree(f"(({twigs}):0.5,D:0.5);"), **genes)
    bushy = family("bushy", random_tree(random.Random(0), list(genes), "binary"), **genes)
    bushy = replace(bushy, tree=replace(bushy.tree, lengths=(0.1,) * 140 + (0.0,)))
    run = run_case(tmp_path, [folded, bushy], None, one_length(6, alphabet="exact", bls=(100,)))
    assert run.totals.skipped_families == ("bushy",)
    assert stored_table(run) == {"GATTAC": ((1,), (0,))}


@pytest.mark.parametrize("mode", ["af", "ab"])
@pytest.mark.parametrize("species", [12, 40])
def test_a_tiny_threshold_on_branches_of_length_zero(mode, species, tmp_path):
    words = {"min_length": 1, "max_length": 3, "max_degenerate": 1, "bls": (1e-6, 100)}
    families, tree, settings = random_case(
        12, effort=5000, species=species, mode=mode, **words, **EVERYTHING
    )
    lengths = tuple(length * (node % 3 == 0) for node, length in enumerate(tree.lengths))
    assert assert_exact(tmp_path, families, replace(tree, lengths=lengths), settings)
