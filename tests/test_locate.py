import csv
import gzip
import random
from collections import defaultdict
from dataclasses import replace
from itertools import islice

import pytest
from Bio import SeqIO
from click.testing import CliRunner

from blsspeller.cli import main
from blsspeller.discovery.discover import discover
from blsspeller.discovery.run import Run
from blsspeller.discovery.selection import Selection, select_motifs
from blsspeller.discovery.settings import Settings
from blsspeller.family import Family, Gene, Location
from blsspeller.formats.families import read_families
from blsspeller.formats.newick import parse_tree, read_tree
from blsspeller.iupac import reverse_complement
from blsspeller.motif import Motif
from blsspeller.motifs import regions
from blsspeller.motifs.coverage import greedy_cover
from blsspeller.motifs.enrich import enrich
from blsspeller.motifs.export import write_sites
from blsspeller.motifs.locate import locate
from blsspeller.parallel import Resources
from tests import reference
from tests.motif_input import make_run
from tests.random_input import random_case
from tests.test_sites import fits

TREE = parse_tree("(A:1,B:1,C:2);")
GENOME = "TTTTGATTACAGGACGCGTAACCGATTACTCCCC"


def invoke(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.fixture
def small(tmp_path):
    """Two divergent genes of A share all of GENOME, and one gene of A has no location."""
    both = Location("chr1", 100, 100 + len(GENOME), "+")
    other = reverse_complement(GENOME)
    families = [
        Family("f1", (Gene("a1", "A", GENOME, both), Gene("b1", "B", GENOME))),
        Family("f2", (Gene("a2", "A", other, replace(both, strand="-")), Gene("c2", "C", other))),
        Family("f3", (Gene("a3", "A", "C--CTGTAATC"), Gene("b3", "B", "GATTACA"))),
        Family("f4", (Gene("b4", "B", "GATTACA"), Gene("c4", "C", "GATTACA"))),
    ]
    return make_run(tmp_path / "run", families, TREE).path


def test_a_shared_site_is_one_row_and_the_table_has_every_family(small, tmp_path):
    (tmp_path / "words.txt").write_text("gattaca\r\nACGCGT\r\nGATTACT\r\n")
    result = invoke(
        "locate", small, "--motifs", tmp_path / "words.txt", "--species", "a",
        "-o", tmp_path / "sites.bed",
    )  # fmt: skip
    assert result.exit_code == 0, result.output
    assert (tmp_path / "sites.bed").read_text().splitlines() == [
        "a3\t2\t9\tGATTACA\t50\t-",
        "chr1\t104\t111\tGATTACA\t75\t+",
        "chr1\t113\t119\tACGCGT\t75\t+",
        "chr1\t123\t130\tGATTACT\t75\t+",
    ]
    rows = [row for row in table(tmp_path / "sites.families.tsv") if row["motif"] == "GATTACA"]
    assert [(row["family"], row["bls"], row["target_genes"], row["genes"]) for row in rows] == [
        ("f1", "50.0", "a1", "a1,b1"),
        ("f2", "75.0", "a2", "a2,c2"),
        ("f3", "50.0", "a3", "a3,b3"),
        ("f4", "75.0", "", "b4,c4"),
    ]
    cover = table(tmp_path / "sites.cover.tsv")
    assert [(row["motif"], row["new_families"], row["union_genes"]) for row in cover] == [
        ("GATTACA", "4", "3"),
        ("ACGCGT", "0", "3"),
        ("GATTACT", "0", "3"),
    ]


def test_a_table_beside_the_output_replaces_only_its_own_kind(small, tmp_path):
    arguments = ("cluster", small, "-o", tmp_path / "motifs.meme")
    assert [invoke(*arguments).exit_code for _ in range(2)] == [0, 0]
    (tmp_path / "motifs.tsv").write_text("my notes")
    result = invoke(*arguments)
    assert (result.exit_code, "--table" in result.stderr) == (2, True)
    assert (tmp_path / "motifs.tsv").read_text() == "my notes"


def test_a_run_of_listed_words_locates_those(small):
    replace(Run.open(small), words=("ACGCGT",)).write_manifest()
    assert invoke("locate", small, "--species", "A").stdout == "chr1\t113\t119\tACGCGT\t75\t+\n"


@pytest.mark.parametrize("gene", ["#a", '"a', '"a"', "track"])
def test_any_gene_id_survives_from_locate_to_enrich(tmp_path, gene):
    family = Family("f", (Gene(gene, "A", GENOME), Gene("c", "C", GENOME)))
    run, sites = make_run(tmp_path, [family], TREE, Settings()), tmp_path / "sites.bed"
    write_sites(sites, locate(run, species="A", motifs=["GATTAC"]))
    sites.write_text("#other\t1\t5\n" + sites.read_text())
    (row,) = enrich(run, sites, sites, species="A", placements=1)
    assert (row.sites, row.observed) == (2, 2)


@pytest.mark.parametrize("command", [["cluster"], ["locate", "--species", "A"]])
def test_commands_that_use_no_cluster_say_so(small, command):
    result = invoke(*command, small, "--scheduler", "unused")
    assert result.exit_code == 0 and "--scheduler has no effect" in result.stderr


def test_regions_report_their_share_of_the_distinct_bases(small, tmp_path):
    (tmp_path / "words.txt").write_text("GATTACA\nACAGG\n")
    result = invoke(
        "locate", small, "--motifs", tmp_path / "words.txt", "--species", "A", "--regions",
        "--min-bls", 60,
    )  # fmt: skip
    assert result.stdout == "chr1\t104\t113\tconserved\t75\t.\n"
    assert "cover 9 of the 43 promoter bases" in result.stderr


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--species", "Z"], 2, "no species 'Z'; it has A, B, C"),
        (["--species", "A", "--min-bls", "0"], 2, "--min-bls"),
        (["--species", "A", "--min-bls", "0.9"], 2, "write 90, not 0.9"),
        (["--species", "A", "-o", "x.csv"], 2, "tables are .tsv"),
        (["--species", "A", "--min-families", "3"], 2, "needs --regions"),
        (["--species", "A", "--motifs", "bad.txt"], 1, "bad.txt, line 2"),
        (["--species", "A", "--motifs", "bad.txt", "-o", "bad.txt"], 2, "overwrite an input"),
        (["--species", "A", "-o", "x.bed", "--cover", "x.bed"], 2, "name them apart"),
    ],
)
def test_mistakes_get_one_clear_message(small, tmp_path, monkeypatch, options, code, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.txt").write_text("GATTACA\nPROTEIN\n")
    result = invoke("locate", small, *options)
    assert result.exit_code == code
    assert message in result.stderr


@pytest.mark.parametrize("seed", range(16))
def test_a_word_has_as_many_families_as_the_reference_counts(tmp_path, seed):
    families, tree, settings = random_case(seed, effort=6000, min_families=1, min_confidence=0)
    run = make_run(tmp_path, families, tree, settings)
    counts = reference.reference_table(families, tree, settings)
    words = random.Random(seed).sample(sorted(counts), min(len(counts), 20))
    located = locate(run, species=families[0].genes[0].species, motifs=words)
    assert [len(found.families) for found in located.families] == [counts[w][0][0] for w in words]
    steps = greedy_cover(located)
    union = {family for found in located.families for family in found.families.tolist()}
    assert sum(step.new_families for step in steps) == len(union)
    gains = [step.new_families + step.new_genes for step in steps]
    assert gains == sorted(gains, reverse=True)


def merged_sites(located):
    """(chromosome, start, end, best percent), by marking base after base."""
    best = defaultdict(int)
    spans = located.spans
    for *site, bls in zip(spans.chromosome_ids, spans.starts, spans.ends, located.bls, strict=True):
        for base in range(site[1], site[2]):
            best[site[0], base] = max(best[site[0], base], int(100 * bls + 0.5))
    merged = []
    for (chromosome, base), percent in sorted(best.items()):
        if merged and (merged[-1][0], merged[-1][2]) == (chromosome, base):
            merged[-1][2:] = base + 1, max(merged[-1][3], percent)
        else:
            merged.append([chromosome, base, base + 1, percent])
    return merged


def region_rows(found):
    spans = found.spans
    columns = (spans.chromosome_ids, spans.starts, spans.ends, (100 * found.bls).round())
    return [list(row) for row in zip(*columns, strict=True)]


@pytest.mark.parametrize("seed", range(32))
def test_regions_are_the_merged_sites(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(regions, "_SMALLEST_BATCH", 300)
    monkeypatch.setattr(regions, "_WORDS_PER_TASK", 3)
    families, tree, settings = random_case(seed, effort=20_000)
    run = make_run(tmp_path, families, tree, settings)
    rng = random.Random(seed)
    motifs = [Motif.from_counts("matrix", [[9, 1, 0, 0], [0, 5, 5, 0], [0, 0, 1, 9]] * 2)]
    for gene in (rng.choice(rng.choice(families).genes) for _ in range(10)):
        start = rng.randrange(len(gene.sequence) + 1)
        text = gene.sequence[start : start + rng.randint(3, 18)].upper().replace("-", "") or "ACGTA"
        motifs.append("".join(rng.choice("NRWB") if rng.random() < 0.15 else c for c in text))
    options = {"species": families[0].genes[0].species, "motifs": motifs, "min_bls": 10}
    resources = Resources(jobs=1 + seed % 3, memory=1 if seed % 4 < 2 else 1 << 32)
    found = regions.locate_regions(run, resources=resources, **options)
    assert region_rows(found) == merged_sites(locate(run, **options))


def test_regions_default_to_the_words_of_high_confidence(shared, tmp_path):
    yeast = shared / "data/yeast"
    with gzip.open(yeast / "promoters.fa.gz", "rt") as source:
        SeqIO.write(islice(SeqIO.parse(source, "fasta"), 200), tmp_path / "some.fa", "fasta")
    settings = Settings(min_length=7, max_length=7, max_degenerate=1, min_families=3)
    run = discover(
        tmp_path / "some.fa", tmp_path / "run", tree=yeast / "species.nwk", settings=settings,
        resources=Resources(jobs=1),
    )  # fmt: skip
    words = [w for batch in select_motifs(run, Selection(min_confidence=0.9)) for w in batch.motifs]
    found = regions.locate_regions(run, species="Scer", min_bls=90)
    assert 0 < found.motif_count == len(words) < run.totals.motifs
    assert region_rows(found) == merged_sites(locate(run, species="Scer", motifs=words, min_bls=90))


@pytest.mark.parametrize(("mode", "file"), [("af", "promoters.fa.gz"), ("ab", "aligned.fa.gz")])
def test_every_row_cut_from_the_genome_reads_as_its_word(shared, tmp_path, mode, file):
    yeast = shared / "data/yeast"
    tree = read_tree(yeast / "species.nwk")
    families = read_families([yeast / file], tree=tree, aligned=mode == "ab")[::8]
    run = make_run(tmp_path / "run", families, tree, Settings(mode=mode))
    (tmp_path / "words.txt").write_text("CGGGTAA\nRTCRYNNNNNACG\nACGCGT\n")
    result = invoke("locate", run.path, "--motifs", tmp_path / "words.txt", "--species", "Scer")
    names = (yeast / "genomes/Scer_chromosome_names.tsv").read_text().splitlines()
    renamed = {cells[i]: cells[1 - i] for cells in map(str.split, names) for i in (0, 1)}
    with gzip.open(next((yeast / "genomes").glob("Scer.f*")), "rt") as source:
        genome = {renamed.get(r.id): str(r.seq).upper() for r in SeqIO.parse(source, "fasta")}
    rows = [line.split("\t") for line in result.stdout.splitlines()]
    assert len(rows) > 200
    assert {row[5] for row in rows} == {"+", "-"}
    assert rows == sorted(rows, key=lambda row: (row[0], int(row[1])))
    for chromosome, start, end, word, _, strand in rows:
        cut = genome[chromosome][int(start) : int(end)]
        assert fits(word, cut if strand == "+" else reverse_complement(cut))
