import random
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner

from blsspeller.cli import main
from blsspeller.discovery.run import Run, Totals, write_input
from blsspeller.discovery.settings import Settings
from blsspeller.errors import InputError
from blsspeller.family import Family, Gene, Location
from blsspeller.formats.newick import parse_tree
from blsspeller.motifs import placement
from blsspeller.motifs.enrich import enrich

HITS = {
    "any": lambda site, feature: site[0] < feature[1] and feature[0] < site[1],
    "inside": lambda site, feature: feature[0] <= site[0] and site[1] <= feature[1],
    "covers": lambda site, feature: site[0] <= feature[0] and feature[1] <= site[1],
}


def make_run(folder, promoters, mode="af"):
    """`promoters` are (chromosome, start, strand, sequence) in species A."""
    families = []
    for n, (chromosome, start, strand, row) in enumerate(promoters):
        at = Location(chromosome, start, start + len(row.replace("-", "")), strand)
        genes = (Gene(f"a{n}", "A", row, at), Gene(f"b{n}", "B", "C" * len(row)))
        families.append(Family(f"f{n}", genes))
    write_input(folder, families, parse_tree("(A:1,B:1);"))
    totals = Totals(
        families=len(families), genes=2 * len(families), bases=0, species=("A", "B"),
        one_leaf_families=0, skipped_families=(), motifs=0,
    )  # fmt: skip
    run = Run(folder, Settings(mode=mode), totals, "")
    run.write_manifest()
    return run


def bed(path, rows):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def random_rows(rng, count, widths, names):
    starts = [rng.randrange(160) for _ in range(count)]
    return [(rng.choice("XYZ"), s, s + rng.choice(widths), rng.choice(names)) for s in starts]


def plain_starts(promoters, site):
    """Base by base: the starts that a site could have, or none if it lies on unsearched bases."""
    covered, searched = set(), set()
    for chromosome, start, strand, row in promoters:
        letters = row.replace("-", "")[:: 1 if strand == "+" else -1]
        if chromosome == site[0]:
            covered |= set(range(start, start + len(letters)))
            searched |= {start + i for i, letter in enumerate(letters) if letter != "N"}
    first, last, width = site[1], site[1], site[2] - site[1]
    while first - 1 in covered:
        first -= 1
    while last in covered:
        last += 1
    starts = [s for s in range(first, last) if searched >= set(range(s, s + width))]
    return starts if site[1] in starts else []


@pytest.mark.parametrize(("overlap", "seed"), list(product(HITS, range(4))))
def test_counts_equal_a_plain_calculation(tmp_path, monkeypatch, overlap, seed):
    monkeypatch.setattr(placement, "_PAIRS_AT_ONCE", 40)
    rng = random.Random(seed)
    promoters = [
        (rng.choice("XY"), rng.randrange(120), rng.choice("+-"), "".join(letters))
        for letters in (rng.choices("ACGT" * 6 + "N--", k=rng.randint(5, 40)) for _ in range(8))
    ]
    sites = random_rows(rng, 200, (1, 3, 6), "pq")
    track = random_rows(rng, 60, (1, 1, 2, 5, 9, 30), "uvw")
    run = make_run(tmp_path, promoters, mode=("af", "ab")[seed % 2])
    files = bed(tmp_path / "sites.bed", sites), bed(tmp_path / "track.bed", track)
    choices = {site: plain_starts(promoters, site) for site in sites}
    for by in ("motif", "name", "both"):
        rows = enrich(run, *files, species="A", by=by, overlap=overlap, placements=10)
        assert len(rows) > 2
        for row in rows:
            own = [site for site in sites if choices[site] and row.motif in (None, site[3])]
            observed = expected = 0
            for site in own:
                features = [f[1:3] for f in track if f[0] == site[0] and row.name in (None, f[3])]
                hits = {
                    s: any(HITS[overlap]((s, s + site[2] - site[1]), f) for f in features)
                    for s in choices[site]
                }
                observed += hits[site[1]]
                expected += np.mean(list(hits.values()))
            assert (row.sites, row.observed) == (len(own), observed)
            assert row.expected == pytest.approx(expected)


def test_p_and_z_equal_those_of_all_placements(tmp_path):
    run = make_run(tmp_path, [("X", 0, "+", "A" * 12), ("X", 20, "-", "A" * 9)])
    sites = bed(tmp_path / "s.bed", [("X", 1, 3), ("X", 2, 4), ("X", 9, 11), ("X", 25, 27)])
    track = bed(tmp_path / "t.bed", [("X", 0, 3), ("X", 26, 40)])
    first = [sum((s + turn) % 11 < 3 for s in (1, 2, 9)) for turn in range(11)]
    second = [start + 2 > 26 for start in range(20, 28)]
    totals = np.add.outer(first, second).ravel()
    (row,) = enrich(run, sites, track, species="A", placements=50_000)
    assert (row.observed, row.expected) == (3, pytest.approx(totals.mean()))
    assert row.p_value == pytest.approx((totals >= 3).mean(), abs=0.006)
    assert row.z == pytest.approx((3 - totals.mean()) / totals.std(), rel=0.02)
    assert [row] == enrich(run, sites, track, species="A", placements=50_000)
    assert [row] != enrich(run, sites, track, species="A", placements=50_000, seed=1)


def test_beyond_the_placements_p_is_a_bound_on_the_true_chance(tmp_path):
    run = make_run(tmp_path, [("X", 100 * n, "+", "A" * 50) for n in range(20)])
    sites = bed(tmp_path / "s.bed", [("X", 100 * n, 100 * n + 1) for n in range(20)] * 2)
    track = bed(tmp_path / "t.bed", [("X", 100 * n, 100 * n + 1) for n in range(20)])
    (row,) = enrich(run, sites, track, species="A")
    assert (1 / 50) ** 20 <= row.p_value < 1e-20


def test_random_tracks_give_no_enrichment_even_where_sites_cluster(tmp_path):
    rng = random.Random(0)
    run = make_run(tmp_path, [("X", 1000 * n, "+", "A" * 300) for n in range(40)])
    firsts = [1000 * n + rng.randrange(280) for n in range(40)]
    sites = bed(tmp_path / "s.bed", [("X", s + i, s + i + 6) for s in firsts for i in range(8)])
    peaks = [
        (1000 * n + rng.randrange(-30, 300), name) for n in range(1, 40) for name in range(400)
    ]
    track = bed(tmp_path / "t.bed", [("X", s, s + 30, name) for s, name in peaks])
    rows = enrich(run, sites, track, species="A", by="name", placements=500)[1:]
    assert np.mean([row.fold for row in rows]) == pytest.approx(1, abs=0.07)
    assert 0.02 < np.mean([row.p_value <= 0.05 for row in rows]) < 0.08


@pytest.mark.parametrize(
    ("sites", "track", "species", "message"),
    [
        ([("X", 1, 3)], [("chrX", 1, 3)], "A", r"t.bed: .*\(chrX\).*\(X\)"),
        ([("chrX", 1, 3)], [("X", 1, 3)], "A", r"s.bed: .*\(chrX\).*\(X\)"),
        ([("X", 50, 53)], [("X", 1, 3)], "A", "no row lies within"),
        ([], [("X", 1, 3)], "A", "holds no interval"),
    ],
)
def test_files_that_do_not_fit_the_run_are_refused(tmp_path, sites, track, species, message):
    run = make_run(tmp_path, [("X", 0, "+", "A" * 12)])
    with pytest.raises(InputError, match=message):
        enrich(run, bed(tmp_path / "s.bed", sites), bed(tmp_path / "t.bed", track), species=species)


def test_the_command_writes_a_table_and_says_what_it_left_out(tmp_path):
    make_run(tmp_path, [("X", 0, "+", "A" * 11)])
    sites = bed(tmp_path / "s.bed", [("X", 1, 3, "p"), ("X", 8, 10, "q"), ("X", 10, 12, "q")])
    track = bed(tmp_path / "t.bed", [("X", 2, 3)])
    arguments = ["enrich", str(tmp_path), str(sites), str(track), "--species", "A"]
    result = CliRunner().invoke(main, arguments)
    assert [line.split("\t")[:7] for line in result.stdout.splitlines()] == [
        ["motif", "name", "sites", "features", "observed", "expected", "fold"],
        ["all", "all", "2", "1", "1", "0.400", "2.500"],
        ["p", "all", "1", "1", "1", "0.200", "5.000"],
        ["q", "all", "1", "1", "0", "0.200", "0.000"],
    ]
    assert "left out 1 of 3 rows" in result.stderr


@pytest.mark.parametrize("pair", [("X", "chrX"), ("chrX", "X")])
def test_a_table_pairs_the_names_of_chromosomes(tmp_path, pair):
    run = make_run(tmp_path, [("X", 0, "+", "A" * 11)])
    sites = bed(tmp_path / "s.bed", [("X", 1, 3), ("X", 8, 10)])
    track = bed(tmp_path / "t.bed", [("chrX", 2, 3)])
    names = bed(tmp_path / "names.tsv", [pair])
    (row,) = enrich(run, sites, track, species="A", chromosome_names=names)
    assert (row.sites, row.features, row.observed) == (2, 1, 1)


def test_rows_follow_the_rank_of_their_motifs(tmp_path):
    run = make_run(tmp_path, [("X", 0, "+", "A" * 11)])
    sites = bed(tmp_path / "s.bed", [("X", 1, 3, "M10"), ("X", 4, 6, "M1"), ("X", 8, 10, "M2")])
    rows = enrich(run, sites, bed(tmp_path / "t.bed", [("X", 2, 3)]), species="A")
    assert [(row.motif, row.observed) for row in rows[1:]] == [("M1", 0), ("M2", 0), ("M10", 1)]
