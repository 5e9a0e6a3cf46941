"""The fast paths that small inputs would not reach by themselves, against the reference."""

import random

import numpy as np
import pytest

from blsspeller.corpus import encode
from blsspeller.discovery import merge, pilot, search, subtrees, sweep, windows
from blsspeller.discovery.pipeline import Cell, count_kept, piloted, score_words, start_search
from blsspeller.discovery.run import Run, Totals
from blsspeller.discovery.selection import select_motifs
from blsspeller.discovery.settings import Settings
from blsspeller.family import Family, Gene
from blsspeller.formats.newick import parse_tree
from blsspeller.iupac import degeneracy
from blsspeller.parallel import Resources, open_executor
from blsspeller.shards import Shards
from tests.random_input import random_case, random_tree
from tests.reference import passes, reference_table


@pytest.fixture
def executor():
    with open_executor(Resources(jobs=1, quiet=True)) as serial:
        yield serial


@pytest.fixture
def always_pilot(monkeypatch):
    monkeypatch.setattr(pilot, "FEW_WORDS", 0)
    monkeypatch.setattr(pilot, "LISTING_A_WORD", 1e9)
    monkeypatch.setattr(pilot, "WINDOW_RANKS", {8: (2, 5)})  # so narrow that many miss
    monkeypatch.setattr(windows.Windows, "with_fewer_bins", lambda self, _: self)


def as_table(batches):
    return {
        motif: (tuple(families), tuple(backgrounds))
        for batch in batches
        for motif, families, backgrounds in zip(
            batch.motifs, batch.families.T.tolist(), batch.backgrounds.T.tolist(), strict=True
        )
    }


def started(families, tree, settings, folder, executor):
    return start_search(encode(families, tree, settings), settings, Shards(folder), executor)


def fast_table(families, tree, settings, folder, executor):
    begun = started(families, tree, settings, folder, executor)
    rule = settings.min_families, settings.min_confidence
    tallied = sweep.tally(begun, piloted(begun, *rule, executor)[0], *rule, executor)
    (folder / "motifs.parquet").mkdir()
    merged = merge.write_table(begun, tallied, settings, folder / "motifs.parquet", executor)
    totals = Totals(
        families=0, genes=0, bases=0, species=(), one_leaf_families=0, skipped_families=(),
        motifs=merged.motifs,
    )  # fmt: skip
    return as_table(select_motifs(Run(folder, settings, totals, "")))


@pytest.mark.parametrize("seed", range(32))
def test_windows_and_second_passes(seed, always_pilot, tmp_path, executor):
    case = random_case(seed, effort=30_000)
    assert fast_table(*case, tmp_path, executor) == reference_table(*case)


@pytest.mark.parametrize("seed", range(100, 116))
def test_tiny_buffers_in_the_portable_build(seed, always_pilot, monkeypatch, tmp_path, executor):
    monkeypatch.setattr(search, "MOST_LANES", 16)
    monkeypatch.setattr(search, "MOST_SUFFIXES", 1)
    monkeypatch.setattr(subtrees, "DEEPEST_CUT", 1)
    monkeypatch.setattr(subtrees, "WORK_PER_BATCH", 1e4)
    monkeypatch.setattr(sweep, "MOST_SPILL_ROWS", 500)
    monkeypatch.setattr(sweep, "MOST_SHEET_BYTES", 1)
    monkeypatch.setattr(merge, "MOST_ROWS", 200)
    case = random_case(seed, effort=15_000, min_length=2, max_length=4)
    assert fast_table(*case, tmp_path, executor) == reference_table(*case)


@pytest.mark.parametrize("species", [4, 7, 12, 33])
@pytest.mark.parametrize("mode", ["af", "ab"])
def test_the_two_widest_builds_agree(
    species, mode, always_pilot, monkeypatch, tmp_path_factory, executor
):
    """On full pages and long lists, which are too much for the reference."""
    rng = random.Random(species)
    names = [f"S{i}" for i in range(species)]

    def family(number):
        ancestor = rng.choices("ACGT", k=rng.choice((6, 6, 6, 20)))
        rows = ("".join(rng.choice((x, x, x, *"ACGT")) for x in ancestor) for _ in names)
        return Family(f"F{number}", tuple(map(Gene, names, names, rows)))

    families, tree = [family(number) for number in range(400)], random_tree(rng, names)
    settings = Settings(mode=mode, min_length=4, max_length=4, min_families=2, min_confidence=0.2)
    corpus, cells = encode(families, tree, settings), [Cell(2, 0.2, t) for t in settings.bls]
    results = []
    for lanes in [lanes for lanes in search.BUILDS if lanes <= search.MOST_LANES][-2:]:
        monkeypatch.setattr(search, "MOST_LANES", lanes)
        counting, storing = (tmp_path_factory.mktemp(name) for name in ("count", "table"))
        counts = count_kept(corpus, settings, cells, Shards(counting), executor)
        table = fast_table(families, tree, settings, storing, executor)
        assert len(table) == counts[0].sum() > 0
        results.append((table, counts.tolist()))
    assert all(result == results[0] for result in results)


def many_families(seed, **fixed):
    """So many that F passes what a byte holds, on both sides of the windows."""
    families, tree, settings = random_case(seed, min_length=2, max_length=4, effort=4000, **fixed)
    copies = np.random.default_rng(seed).integers(1, 1500 // len(families), len(families))
    return [f for f, n in zip(families, copies, strict=True) for _ in range(n)], tree, settings


@pytest.mark.parametrize("seed", range(200, 206))
def test_counts_beyond_a_byte(seed, always_pilot, tmp_path, executor):
    case = many_families(seed, species=3, max_degenerate=1)
    assert fast_table(*case, tmp_path, executor) == reference_table(*case)


@pytest.mark.parametrize("species", [5, 8, 9, 13, 16, 17, 33, 64])
@pytest.mark.parametrize("mode", ["af", "ab"])
def test_every_way_to_score_leaves(species, mode, tmp_path, executor):
    rng = random.Random(species)
    names = [f"S{i}" for i in range(species)]
    ancestor = rng.choices("ACGT", k=24)

    def gene(name):
        return Gene(name, name, "".join(rng.choice((x, x, *"ACGT")) for x in ancestor))

    families = [Family(f"F{i}", tuple(map(gene, names[i:]))) for i in range(3)]
    settings = Settings(
        mode=mode, min_length=2, max_length=4, max_degenerate=2, bls=(10, 25, 50, 75, 100),
        min_families=1, min_confidence=0,
    )  # fmt: skip
    case = families, random_tree(rng, names), settings
    assert fast_table(*case, tmp_path, executor) == reference_table(*case)


@pytest.mark.parametrize("seed", range(0, 24, 2))
def test_many_sparse_families(seed, tmp_path, executor):
    """Long lists in which most units are two suffixes."""
    rng = random.Random(seed)
    species = [f"S{i}" for i in range(rng.choice((2, 4, 7)))]
    alphabet = ("exact", "n", "twofold", "iupac")[seed // 2 % 4]
    settings = Settings(
        min_length=4, max_length=5, max_degenerate=rng.choice((1, 2)), alphabet=alphabet,
        bls=tuple(range(5, 100, rng.choice((6, 30)))), min_families=1, min_confidence=0,
    )  # fmt: skip
    kinds = [
        Family(
            f"F{i}",
            tuple(
                Gene(name, name, "".join(rng.choices("AAAAAACCGTN", k=rng.randint(4, 7))))
                for name in species
            ),
        )
        for i in range(20)
    ]
    case = kinds * 40, random_tree(rng, species), settings
    once = reference_table(kinds, *case[1:])
    assert fast_table(*case, tmp_path, executor) == {
        motif: tuple(tuple(40 * n for n in row) for row in scores) for motif, scores in once.items()
    }


@pytest.mark.parametrize("seed", range(300, 316))
def test_counting_without_storing(seed, always_pilot, tmp_path, executor):
    loosest = {"min_families": 1, "min_confidence": 0}
    families, tree, settings = (
        random_case(seed, effort=20_000, **loosest)
        if seed % 4
        else many_families(seed, species=3, max_degenerate=1, **loosest)
    )
    cells = [Cell(f, c, t) for f in (1, 3, 300) for c in (0, 0.5) for t in settings.bls]
    expected = np.zeros((len(cells), 17, 5), dtype=int)
    for motif, scores in reference_table(families, tree, settings).items():
        for counts, cell in zip(expected, cells, strict=True):
            counts[len(motif), degeneracy(motif)] += any(
                t >= cell.min_bls and passes(f, b, cell.min_families, cell.min_confidence)
                for t, f, b in zip(settings.bls, *scores, strict=True)
            )
    corpus = encode(families, tree, settings)
    assert (count_kept(corpus, settings, cells, Shards(tmp_path), executor) == expected).all()


@pytest.mark.parametrize("seed", range(400, 416))
def test_listed_words(seed, always_pilot, tmp_path, executor):
    case = random_case(seed, effort=20_000, min_families=1, min_confidence=0)
    table = reference_table(*case)
    words = sorted(table)[:: len(table) // 12 + 1]
    found = score_words(started(*case, tmp_path, executor), words, executor)
    assert as_table([found]) == {word: table[word] for word in words}


def test_a_window_that_starts_on_a_blank_hides_no_word(tmp_path, executor):
    """Whatever letter stands in for the N, one of the words that follow has it."""
    tree = parse_tree("(A:1,B:1);")
    settings = Settings(
        min_length=4, max_length=4, max_degenerate=0, min_families=1, min_confidence=0
    )
    row = "NCAG" + "".join(f"T{base}CAG" for base in "ACGT") + "T" * 16
    other = "N".join(base + "CAG" for base in "ACGT")
    families = [
        Family(f"f{n}", (Gene("a", "A", "T" * n + row), Gene("b", "B", other))) for n in range(8)
    ]
    case = families, tree, settings
    assert fast_table(*case, tmp_path, executor) == reference_table(*case)


def test_large_groups_are_not_listed_to_save_a_few_bins(monkeypatch):
    monkeypatch.setattr(windows, "MOST_BINS", 0)
    low, high = np.zeros((3, 1), np.int32), np.array([[0], [0], [5000]], np.int32)
    wide = windows.Windows(np.ones(3, bool), np.zeros(3, bool), low, high)
    assert wide.with_fewer_bins(np.array([10, 100_000, 100_000])).listed.tolist() == [1, 0, 1]


def test_a_family_beyond_the_budget_is_gathered_with_the_others(monkeypatch, tmp_path, executor):
    """Or every node that it shares with them would cost a scan of the whole input."""
    monkeypatch.setattr(search, "MOST_SUFFIXES", 100)
    families = [
        Family(f"F{i}", tuple(Gene(name, name, "ACGTCA" + "A" * tail) for name in "AB"))
        for i, tail in enumerate([0, 1000, 0])
    ]
    settings = Settings(min_length=4, max_length=4, max_degenerate=0)
    begun = started(families, parse_tree("(A:1,B:1);"), settings, tmp_path, executor)
    lists = search.blocks(begun.speller(1 << 30), ((0, 1), (1, 2)))
    assert [len(suffixes) for suffixes in lists] == [6]  # CGTC, in each gene
