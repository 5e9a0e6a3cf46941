import csv
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from Bio import motifs as bio_motifs

from blsspeller.corpus import encode
from blsspeller.discovery.settings import Settings
from blsspeller.family import Family, Gene
from blsspeller.formats.newick import parse_tree
from blsspeller.iupac import canonical, reverse_complement
from blsspeller.motif import Motif
from blsspeller.motifs import cluster as cluster_module
from blsspeller.motifs import seeds
from blsspeller.motifs.baseline import Baseline
from blsspeller.motifs.cluster import CACHE, cluster
from blsspeller.motifs.copies import count_copies
from blsspeller.motifs.evidence import Evidence, Matches
from blsspeller.motifs.patterns import MAX_WIDTH, log_trials, to_word
from blsspeller.motifs.variants import Profile
from blsspeller.motifs.widening import loose_words
from blsspeller.parallel import Resources
from tests.motif_input import (
    coalescent_tree,
    make_run,
    neutral_families,
    planted_families,
    times_found,
)
from tests.random_input import random_case
from tests.test_locate import invoke

TREE = coalescent_tree(1, 5, 0.25)
PLANTED = ("TGACTCAT", "CGGTNNNNNNTCAG", "ACGCGT", "GGYCACTWA")
ELEMENT = "GTTAGCCTAGGCATTCGAACTGGATCACCGTTAAGCTCGGATACTGCAAGTCCGATTGCA"
ONE_JOB = Resources(jobs=1)


def with_insert(family, text):
    genes = (replace(gene, sequence=text + gene.sequence) for gene in family.genes)
    return replace(family, genes=tuple(genes))


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """A clustered run with four motifs, a transposon and a microsatellite, and its table."""
    folder = tmp_path_factory.mktemp("planted")
    motifs = [Motif.from_word(word) for word in PLANTED]
    motifs = [replace(m, probabilities=m.probabilities * 0.98 + 0.005) for m in motifs]
    families = planted_families(1, TREE, motifs, 320, 150, 80)
    families[::6] = [with_insert(family, ELEMENT) for family in families[::6]]
    families[1::6] = [with_insert(family, "CA" * 9) for family in families[1::6]]
    run = make_run(folder / "run", families, TREE)
    result = invoke("cluster", run.path, "-o", folder / "motifs.meme", "--jobs", 2)
    assert result.exit_code == 0, result.output
    with (folder / "motifs.tsv").open() as file:
        return run, list(csv.DictReader(file, delimiter="\t"))


def test_each_planted_motif_is_found_once_and_repeats_come_last(planted):
    found = cluster(planted[0]).motifs
    counts, others = times_found(
        [Motif.from_word(word) for word in PLANTED], [one.motif for one in found if not one.label]
    )
    assert (counts.tolist(), others) == ([1, 1, 1, 1], 0)
    assert {one.label for one in found[4:]} == {"simple repeat", "shared flanks"}


def test_a_loose_motif_is_found_once_though_its_spellings_are_rare(tmp_path):
    motif = Motif.from_word("CYRGMWWKCYRG")
    motif = replace(motif, probabilities=motif.probabilities * 0.98 + 0.005)
    run = make_run(tmp_path, planted_families(4, TREE, [motif], 200, 200, 40), TREE)
    counts, others = times_found([motif], [one.motif for one in cluster(run).motifs])
    assert (counts.tolist(), others) == ([1], 0)


def test_widening_gathers_the_spellings_of_a_word_on_both_strands():
    spellings = {canonical("".join(bases)) for bases in product("T", "AG", "C", "AC", "G", "CT")}
    words = ["".join(bases) for bases in product("ACGT", repeat=6)]
    sums = np.array([[20, 6 if word in spellings else 2, 2, 20] for word in words], dtype=float)
    (best,) = loose_words(sums, 6, 1)
    assert canonical(to_word(best)) == canonical("TRCMGY")


@pytest.mark.parametrize(("shift", "is_remnant"), [(2, True), (30, False)])
def test_a_like_word_is_a_remnant_only_where_it_shares_places(shift, is_remnant):
    def profile(word, start):
        rows, ones = np.arange(10), np.ones(10)
        sites = Matches(word, 2 * (100 * rows + start), rows, rows, ones, ones)
        return Profile(Motif.from_word(word).probabilities, sites, ones > 0, ones)

    later = profile("GGTAACT", shift)
    assert later.is_remnant_of(profile("CGGGTAA", 0), later.sites) == is_remnant


def test_biopython_reads_the_motifs_of_the_table(planted):
    run, rows = planted
    with (run.path.parent / "motifs.meme").open() as file:
        read = bio_motifs.parse(file, "minimal")
    assert [(m.name, len(m), m.num_occurrences) for m in read] == [
        (row["id"], int(row["width"]), int(row["sites"])) for row in rows
    ]


def test_locate_finds_the_sites_that_cluster_counted(planted, tmp_path):
    run, rows = planted
    names = []
    for species in run.totals.species:
        result = invoke(
            "locate", run.path, "--motifs", run.path.parent / "motifs.meme", "--species", species,
            "--families", tmp_path / "families.tsv",
        )  # fmt: skip
        names += [line.split("\t")[3] for line in result.stdout.splitlines()]
    families = [line.split()[0] for line in (tmp_path / "families.tsv").read_text().splitlines()]
    for row in rows:
        assert names.count(row["id"]) == int(row["sites"])
        assert families.count(row["id"]) == int(row["families"])


def test_the_stored_result_is_reused_unless_it_is_damaged(planted, tmp_path, monkeypatch):
    run = replace(planted[0], path=shutil.copytree(planted[0].path, tmp_path / "moved"))
    stored = (run.path / CACHE).read_text()
    with monkeypatch.context() as patch:
        patch.delattr(cluster_module, "_search")
        assert [one.consensus for one in cluster(run, top=2).motifs] == [
            row["consensus"] for row in planted[1][:2]
        ]
    (run.path / CACHE).write_text(stored[:100])
    cluster(run, resources=ONE_JOB)
    assert (run.path / CACHE).read_text() == stored


@pytest.mark.parametrize("mode", ["af", "ab"])
def test_neutral_families_give_no_motif(tmp_path, mode):
    run = make_run(tmp_path, neutral_families(2, TREE, 400, 300), TREE, Settings(mode=mode))
    assert cluster(run, resources=ONE_JOB).motifs == ()


@pytest.mark.parametrize("sequence", ["", "NNNNNNNN", "ACGTTGCATTAGC"])
def test_input_that_can_show_nothing_gives_an_empty_list(tmp_path, sequence):
    family = Family("f", (Gene("a", "A", sequence), Gene("b", "B", sequence)))
    run = make_run(tmp_path, [family], parse_tree("(A:1,B:1);"))
    result = invoke("cluster", run.path, "--jobs", 1)
    assert result.exit_code == 0, result.output
    assert "MOTIF" not in result.stdout
    assert "No motif is significant" in result.stderr


def evidence_of(families, tree, settings):
    corpus = encode(families, tree, settings)
    with ThreadPoolExecutor(1) as threads:
        baseline = Baseline.measure(corpus, settings.mode == "ab", threads)
    return Evidence(corpus, settings.mode, baseline, count_copies(families, corpus))


def test_a_promoter_that_two_genes_share_counts_once():
    families = neutral_families(3, TREE, 40, 300)
    mirrored = [
        Family(
            f"{family.name}r",
            tuple(replace(g, sequence=reverse_complement(g.sequence)) for g in family.genes),
        )
        for family in families
    ]
    once, twice = (
        evidence.tally(evidence.matches("ATTGA"), 5)
        for evidence in (evidence_of(f, TREE, Settings()) for f in (families, families + mirrored))
    )
    assert twice.sums[0, :2] == pytest.approx(once.sums[0, :2], rel=0.03)


@pytest.mark.parametrize("seed", range(12))
def test_tallies_in_bulk_equal_those_of_single_words(seed):
    evidence = evidence_of(*random_case(seed, effort=20_000))
    evidence.copies[:] = 1

    def assert_agrees(tallies, words):
        for word, sums in zip(words, tallies.sums, strict=True):
            assert sums == pytest.approx(evidence.tally(evidence.matches(word), 4).sums[0]), word

    for gap in (0, 2):
        shortlist = seeds._shortlist(evidence, 4, gap)
        assert_agrees(shortlist, map(to_word, shortlist.patterns))
    spellings = (
        "NAWTN"[:column] + to_word(np.array([mask])) + "NAWTN"[column + 1 :]
        for column in range(5)
        for mask in range(1, 16)
    )
    words = [
        w[w[0] == "N" and i >= 15 : 5 - (w[4] == "N" and i < 60)] for i, w in enumerate(spellings)
    ]
    assert_agrees(evidence.neighbours("AWT", 4, 1), words)


def test_the_error_rate_is_not_overspent():
    """Over all words of one width, the shares that E-values grant add up to less than its part."""
    masks = np.stack(np.meshgrid(*[range(1, 16)] * 4), axis=-1).reshape(-1, 4)
    masks = masks[(masks[:, 0] != 15) & (masks[:, -1] != 15)]
    patterns = np.pad(masks, ((0, 0), (0, MAX_WIDTH - 4))).astype(np.uint8)
    assert np.exp(-log_trials(patterns)).sum() / 2 < 1 / 16
