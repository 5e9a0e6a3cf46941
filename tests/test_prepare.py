import gzip
import random

import pytest
from Bio import SeqIO
from click.testing import CliRunner

from blsspeller.cli import main
from blsspeller.corpus import BLANK, encode
from blsspeller.discovery.settings import Settings
from blsspeller.errors import BlsspellerError, InputError, SettingsError
from blsspeller.family import Location
from blsspeller.formats.newick import parse_tree
from blsspeller.parallel import Resources
from blsspeller.promoters import genome as genome_module
from blsspeller.promoters.losses import Reason
from blsspeller.promoters.prepare import prepare
from blsspeller.promoters.settings import PromoterSettings
from tests.genomes import Project, dna, gene, opposite, planted, row

GENOME = planted(planted(dna(2000), 500, "ATG"), 1197, "CAT")
TWO_GENES = gene("a", 500, 700) + gene("b", 1000, 1200, "-")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_both_strands_read_toward_the_gene_and_carry_their_place(project):
    genes = project.add("A", GENOME, TWO_GENES, "ab").run()
    assert genes["a"].sequence == GENOME[400:500]
    assert genes["b"].sequence == opposite(GENOME[1200:1300])
    assert genes["b"].location == Location("chr1", 1200, 1300, "-")
    assert project.output.read_text().startswith(
        ">a species=A family=F0 location=chr1:401-500(+)\n"
    )
    assert (project.report.species[0].atg, project.report.species[0].start_codons) == (2, 2)


def test_clipping_at_genes_and_contig_ends_is_counted(project):
    annotation = TWO_GENES + gene("c", 60, 200) + gene("d", 1270, 1400) + gene("e", 1800, 1930, "-")
    genes = project.add("A", GENOME, annotation + gene("f", 749, 800), "abcdef").run()
    assert genes["c"].sequence == GENOME[:60]
    assert genes["e"].sequence == opposite(GENOME[1930:])
    assert genes["d"].sequence == GENOME[1200:1270] == opposite(genes["b"].sequence)
    report = project.report.species[0]
    assert (report.clipped_at_gene, report.clipped_at_end) == (2, 2)
    assert project.losses() == {"f": Reason.TOO_SHORT}


@pytest.mark.parametrize("seed", range(60))
def test_windows_agree_with_a_walk_base_by_base(project, seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(genome_module, "_BLOCK", rng.choice([40, 333, 5000]))
    genome = dna(3000, seed, "ACGTacgt")
    models = {}
    for number in range(12):
        start = rng.randrange(2700)
        edges = sorted(rng.sample(range(start, start + rng.choice([20, 300])), 6))
        models[f"g{number}"] = edges[0], edges[5], rng.choice("+-"), [edges[1:3], edges[3:5]]
    features = [(start, start + 40) for start in rng.sample(range(2900), 6)]
    text = "".join(gene(name, *model) for name, model in models.items())
    text += "".join(row(rng.choice(["tRNA", "LTR_retrotransposon"]), *at, ".") for at in features)
    lines = text.splitlines(keepends=True)
    rng.shuffle(lines)
    width = rng.choice([7, 60, 3000])
    wrapped = "\n".join(genome[at : at + width] for at in range(0, 3000, width))
    options = {
        "upstream": rng.choice([30, 400]),
        "downstream": rng.choice([0, 150]),
        "anchor": rng.choice(["start-codon", "tss"]),
        "neighbours": rng.choice(["clip", "mask", "keep"]),
        "keep_features": rng.random() < 0.3,
    }
    fasta = f">chr0 a > b\nACGT\n>chr1 x\n{wrapped}\n>chr2\n\n"
    found = project.add("A", fasta, "".join(lines), models).run(
        min_length=5, mask_copies=False, **options
    )
    expected = {name: walk(genome, models, name, features, **options) for name in models}
    assert {name: found[name].sequence for name in found} == {
        name: text for name, text in expected.items() if len(text) >= 5 and text.strip("N")
    }


def walk(genome, models, name, features, upstream, downstream, anchor, neighbours, keep_features):
    start, end, strand, coding = models[name]
    if anchor == "start-codon":
        start, end = coding[0][0], coding[-1][1]
    first, step = (start, 1) if strand == "+" else (end - 1, -1)
    others = [model[:2] for other, model in models.items() if other != name]
    all_coding = [span for model in models.values() for span in model[3]]

    def inside(at, spans):
        return any(low <= at < high for low, high in spans)

    def side(offsets, hidden):
        for at in (first + step * offset for offset in offsets):
            if not 0 <= at < len(genome) or (neighbours == "clip" and inside(at, others)):
                return
            masks = hidden + others * (neighbours == "mask") + features * (not keep_features)
            yield "N" if inside(at, masks) else genome[at] if step == 1 else opposite(genome[at])

    before = "".join(side(range(-1, -upstream - 1, -1), []))
    return before[::-1] + "".join(side(range(downstream), all_coding))


ISOFORMS = (
    row("gene", 300, 900, "ID=g")
    + row("mRNA", 300, 900, "ID=short;Parent=g")
    + row("CDS", 420, 440, "Parent=short")
    + row("CDS", 800, 900, "Parent=short")
    + row("mRNA", 460, 900, "ID=long;Parent=g")
    + row("CDS", 500, 900, "Parent=long")
)


@pytest.mark.parametrize(
    ("ids", "end", "losses"),
    [
        (["g"], 500, {}),
        (["short"], 420, {}),
        (["short", "long"], 500, {"short": Reason.OTHER_FAMILY}),
        (["short, long"], 500, {"short": Reason.SAME_GENE}),
    ],
)
def test_a_gene_gives_one_promoter_from_its_longest_named_cds(project, ids, end, losses):
    (only,) = project.add("A", GENOME, ISOFORMS, ids).run().values()
    assert only.location.end == end
    assert project.losses() == losses


def test_another_transcripts_coding_sequence_is_masked(project):
    genes = project.add("A", GENOME, ISOFORMS, "g").run()
    assert genes["g"].sequence == planted(GENOME, 420, "N" * 20)[400:500]


def test_a_start_codon_split_by_an_intron_reads_atg(project):
    genome = planted(planted(GENOME, 1498, "AT"), 1399, "C")
    project.add("A", genome, gene("a", 1300, 1500, "-", [(1300, 1400), (1498, 1500)]), "a").run()
    assert project.report.species[0].atg == 1


def test_an_annotation_of_another_assembly_is_pointed_out(project, caplog):
    project.add("A", "C" + GENOME, TWO_GENES + gene("c", 2500, 2600), "abc").run()
    assert "0 of 2 (0.0%) start codons read ATG" in caplog.text
    assert project.losses() == {"c": Reason.OFF_CHROMOSOME}


def test_case_and_ambiguity_codes_are_kept_and_match_nothing(project):
    genome = planted(GENOME, 1200, "RKBacgtXU")
    genes = project.add("A", genome, TWO_GENES, "b").run()
    assert genes["b"].sequence.endswith("ANacgtVMY")
    assert project.report.species[0].soft_masked_bases == 4
    codes = encode(project.families, parse_tree("(A:1,B:1);"), Settings()).codes
    assert codes[-10:-1].tolist() == [0, BLANK, 0, 1, 2, 3, BLANK, BLANK, BLANK]


def test_masks_hold_under_the_default_settings_of_discovery(project):
    project.add("A", GENOME, TWO_GENES + row("tRNA", 410, 480, "ID=t"), "a").run()
    codes = encode(project.families, parse_tree("(A:1,B:1);"), Settings()).codes
    assert (codes[:100] == BLANK).nonzero()[0].tolist() == list(range(10, 80))


def test_a_repeats_file_masks_unless_features_are_kept(project):
    repeats = "Repeats of 2024\nchr1\t390\t420\nchr1\t1200\t1300\n"
    project.add("A", GENOME, TWO_GENES, "ab", repeats=repeats)
    assert project.run()["a"].sequence == "N" * 20 + GENOME[420:500]
    assert project.losses() == {"b": Reason.ALL_MASKED}
    assert project.run(keep_features=True)["a"].sequence == GENOME[400:500]


def test_a_trna_gene_that_one_species_annotates_is_masked_in_all(project):
    trna = GENOME[1500:1572]
    copy = opposite(planted(trna, 30, opposite(trna[30])))
    other = planted(dna(1000, seed=1), 410, copy)
    project.add("A", GENOME, TWO_GENES + row("tRNA", 1500, 1572, "ID=t"), "a")
    project.add("B", other, gene("x", 500, 700), "x")
    assert project.run()["x"].sequence == other[400:410] + "N" * 72 + other[482:500]
    assert project.report.species[1].masked_as_copy == 1
    assert project.run(mask_copies=False)["x"].sequence == other[400:500]


def test_a_transposon_is_masked_in_its_orthologs_but_simple_sequence_is_not(project):
    genome = planted(GENOME, 330, "A" * 50)
    other = planted(planted(dna(1000, seed=1), 310, "A" * 50), 400, genome[410:490])
    project.add("A", genome, TWO_GENES, "a", repeats="chr1\t330\t380\nchr1\t410\t490\n")
    project.add("B", other, gene("x", 500, 700), "x")
    assert project.run(upstream=200)["x"].sequence == other[300:400] + "N" * 80 + other[480:500]


def test_no_trna_gene_in_any_annotation_is_pointed_out(project, caplog):
    project.add("A", GENOME, TWO_GENES, "ab").run()
    assert "No annotation has tRNA genes" in caplog.text


def test_unmatched_ids_are_an_error_that_shows_both_kinds(project):
    project.add("A", GENOME, TWO_GENES, ["XP_1.1", "XP_2.1"])
    with pytest.raises(InputError, match=r"0 of the 2 ids of A.*'XP_1.1'.*'a'.*'a_protein'"):
        project.run()
    assert not project.output.exists()


def test_other_chromosome_names_are_an_error_that_shows_both(project):
    with pytest.raises(InputError, match=r"named 'chr1', but those of .*A.fa '1'"):
        project.add("A", f">1\n{GENOME}", TWO_GENES, "ab").run()


def test_so_are_those_of_a_repeats_file(project):
    with pytest.raises(InputError, match=r"A.rep: .* named '1', but .* 'chr1'"):
        project.add("A", GENOME, TWO_GENES, "ab", repeats="1\t5\t9\n").run()


def test_chromosome_names_rename_every_file(project):
    project.add("A", f">1\n{GENOME}", TWO_GENES, "a", "one\t400\t410\n", "1\tI\nchr1\tI\none\tI\n")
    found = project.run()["a"]
    assert (found.location.chromosome, found.sequence) == ("I", "N" * 10 + GENOME[410:500])


def test_a_gff3_that_ends_in_fasta_serves_as_both_files(project):
    both = f"##gff-version 3\n{TWO_GENES}##FASTA\n>chr1\n{GENOME}\n"
    project.add("A", GENOME, both, "a")
    project.table.write_text("species,genome,annotation\nA,A.gff,A.gff\n")
    assert project.run()["a"].sequence == GENOME[400:500]


def test_species_may_share_ids_and_the_jobs_change_nothing(project):
    other = dna(2000, seed=1)
    project.add("A", GENOME, TWO_GENES, "ab").add("B", other, TWO_GENES, "ab").run()
    assert [g.sequence for g in project.families[0].genes] == [GENOME[400:500], other[400:500]]
    serial = project.output.read_bytes()
    project.run(jobs=2)
    assert project.output.read_bytes() == serial


def test_dropped_families_are_counted_by_cause(project):
    project.add("A", GENOME, TWO_GENES + gene("c", 1600, 1700), "abc")
    project.add("B", GENOME, TWO_GENES, ["a", "unknown"]).run(min_species=2)
    assert project.report.families_written == 1
    assert project.report.families_dropped == {Reason.FEW_LEFT: 1, Reason.FEW_LISTED: 1}
    for species in project.report.species:
        assert species.written + len(species.losses) == species.listed


def test_a_species_with_nothing_left_is_an_error_that_spares_the_earlier_output(project):
    project.add("A", GENOME, TWO_GENES, "a").add("B", GENOME, gene("x", 10, 90), "x")
    project.output.write_text("earlier")
    with pytest.raises(BlsspellerError, match=r"no promoter of B is left .* too short"):
        project.run(min_species=2)
    assert project.output.read_text() == "earlier"


def test_an_earlier_output_is_replaced_only_by_force(project):
    project.add("A", GENOME, TWO_GENES, "ab").output.touch()
    assert len(project.run(force=False)) == 2
    earlier = project.output.read_text()
    with pytest.raises(BlsspellerError, match="add --force"):
        project.run(force=False, upstream=60)
    assert project.output.read_text() == earlier
    assert len(project.run(force=True, upstream=60)["a"].sequence) == 60


def test_species_are_named_as_in_orthofinders_tree(project):
    project.add("Zea mays", GENOME, TWO_GENES, "").add("rice", GENOME, TWO_GENES, "")
    project.orthogroups.write_text("Orthogroup\tRice.pep\tZea_mays.v5\tMore\r\nOG0\ta\tb\tc\r\n")
    tree = project.folder / "tree.txt"
    tree.write_text("((Rice.pep:1,Zea_mays.v5:1)0.9:1,More:1);")
    assert {g.id: g.species for g in project.run(tree=tree).values()} == {
        "a": "Rice.pep",
        "b": "Zea_mays.v5",
    }
    tree.write_text("(Rice.pep:1,More:1);")
    with pytest.raises(InputError, match=r"'Zea mays' .* not in this file, which has 'Rice.pep'"):
        project.run(tree=tree)


@pytest.mark.parametrize(
    ("fasta", "message"),
    [
        (">chr1\nACGT\n>chr1\nACGT\n", "line 3: two sequences are named 'chr1'"),
        (">chr1\nACGT\n\nMELQ\n", "line 4: 'E' is no nucleotide code"),
        (">chr1\nACGT\n>\nACGT\n", "line 3: the header has no name"),
        ("LOCUS chr1\n", "line 1: a genome must be FASTA"),
        ("", "no sequences"),
    ],
)
def test_bad_genomes(project, fasta, message):
    project.add("A", GENOME, TWO_GENES, "a")
    (project.folder / "A.fa").write_text(fasta)
    with pytest.raises(InputError, match=message):
        project.run()


def test_a_cut_off_genome_is_refused(project):
    project.add("A", GENOME, TWO_GENES, "a")
    (project.folder / "A.fa").write_bytes(gzip.compress(f">chr1\n{GENOME}".encode())[:-30])
    with pytest.raises(InputError, match="cut off"):
        project.run()


def test_bad_options_and_paths_are_refused_before_any_work(project):
    project.add("A", "not read", "not read", "a")
    for options in ({"upstream": 0}, {"downstream": -1}, {"anchor": "end"}, {"min_species": 2}):
        with pytest.raises(SettingsError):
            project.run(**options)
    project.output = project.folder / "A.fa"
    with pytest.raises(SettingsError, match="overwrite an input"):
        project.run()
    project.output.unlink()
    with pytest.raises(InputError, match="line 2: there is no genome file"):
        project.run()


def test_the_command_reports_and_writes_nothing_beside_its_inputs(project, tmp_path_factory):
    project.add("A", GENOME, TWO_GENES, "ab").add("B", GENOME, TWO_GENES, ["a", "lost"])
    before, out = set(project.folder.iterdir()), tmp_path_factory.mktemp("out")
    arguments = [project.table, "--orthogroups", project.orthogroups, "-o", out / "f.fa.gz"]
    arguments += ["--losses", out / "losses.tsv", "--jobs", 1]
    result = CliRunner().invoke(main, ["prepare", *map(str, arguments)])
    assert result.exit_code == 0
    assert "1 of 2 (50.0%)" in result.stderr
    assert "'lost'" in result.stderr
    assert gzip.decompress((out / "f.fa.gz").read_bytes()).count(b">") == 2
    assert (out / "losses.tsv").read_text().splitlines()[2] == (
        "B\tF1\tlost\tit matches no protein-coding gene"
    )
    assert set(project.folder.iterdir()) == before


def test_yeast_promoters_are_the_reference_ones(shared, tmp_path):
    yeast, output = shared / "data/yeast", tmp_path / "yeast.fa.gz"
    prepare(
        yeast / "genomes/genomes.tsv",
        orthogroups=yeast / "Orthogroups.tsv",
        output=output,
        settings=PromoterSettings(upstream=1000, keep_features=True),
        resources=Resources(jobs=1, quiet=True),
    )

    def sequences(path):  # the reference is all upper case, and its Seub was cut by other rules
        with gzip.open(path, "rt") as file:
            records = SeqIO.parse(file, "fasta")
            return {r.id: str(r.seq).upper() for r in records if "=Seub" not in r.description}

    assert sequences(output) == sequences(yeast / "promoters.fa.gz")


def test_real_poplar_genes_start_with_atg(shared, project):
    stem = shared / "data/formats/annotation/phytozome10_poplar.head"
    project.table.write_text(f"species\tgenome\tannotation\nPtr\t{stem}.fa.gz\t{stem}.gff3\n")
    rows = (f"F{number}\tPotri.001G{number:04}00.1.p\n" for number in range(1, 61))
    project.orthogroups.write_text("Orthogroup\tPtr\n" + "".join(rows))
    genes = project.run(upstream=2000, downstream=500)
    with gzip.open(f"{stem}.fa.gz", "rt") as file:
        chromosome = SeqIO.read(file, "fasta").seq
    for found in genes.values():
        at = found.location
        letters = chromosome[at.start : at.end]
        letters = letters if at.strand == "+" else letters.reverse_complement()
        assert all(
            ours in (theirs, "N") for ours, theirs in zip(found.sequence, letters, strict=True)
        )
    assert len(genes) > 50
    assert project.report.species[0].atg > 50
