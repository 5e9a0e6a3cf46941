import csv
import random
from collections import defaultdict

import pytest

from blsspeller.errors import BlsspellerError, InputError
from blsspeller.formats.annotation import FeatureKind, read_annotation
from blsspeller.formats.orthogroups import read_orthogroups
from blsspeller.formats.repeats import read_repeats
from blsspeller.formats.text import open_text
from blsspeller.promoters.ids import IdIndex
from blsspeller.promoters.losses import Reason
from tests.genomes import Project, dna, gene, row

REFSEQ = (
    row("gene", 100, 400, "ID=gene-LOC7;Dbxref=GeneID:7;Name=ADH1;locus_tag=T_01")
    + row("mRNA", 100, 400, "ID=rna-XM_1.2;Parent=gene-LOC7;transcript_id=XM_1.2")
    + row("CDS", 150, 200, "ID=cds-XP_9.2;Parent=rna-XM_1.2;protein_id=XP_9.2")
    + row("CDS", 300, 350, "ID=cds-XP_9.2;Parent=rna-XM_1.2;protein_id=XP_9.2")
)
GTF_NAMES = 'gene_id "G1"; transcript_id "T1"; gene_name "a; b"; protein_id "P1";'
GTF = "".join(
    row(kind, start, end, GTF_NAMES)
    for kind, start, end in [
        ("exon", 100, 200), ("CDS", 150, 200), ("exon", 300, 400), ("CDS", 300, 347),
        ("stop_codon", 347, 350),
    ]
)  # fmt: skip
ENSEMBL = (
    row("gene", 100, 400, "ID=gene:G(1);biotype=protein_coding")
    + row("mRNA", 100, 400, "ID=transcript:T%2C1;Parent=gene:G(1);pacid=55")
    + row("CDS", 150, 200, "ID=CDS:P1;Parent=transcript:T%2C1")
    + row("CDS", 300, 350, "ID=CDS:P1;Parent=transcript:T%2C1")
)
NO_TRANSCRIPT = (
    row("gene", 100, 400, "ID=g")
    + row("CDS", 150, 200, "ID=c;Parent=g")
    + row("CDS", 300, 350, "ID=c;Parent=g")
)
NO_GENE = NO_TRANSCRIPT.replace("gene", "mRNA")
AUGUSTUS = row("gene", 100, 400, "G1") + row("transcript", 100, 400, "T1") + GTF
SHARED_ID = GTF.replace("T1", "G1")


@pytest.fixture
def read(tmp_path):
    def read(text, reader=read_annotation):
        (tmp_path / "file").write_text(text, newline="")
        return reader(tmp_path / "file")

    return read


@pytest.mark.parametrize(
    "text", [REFSEQ, GTF, ENSEMBL, NO_TRANSCRIPT, NO_GENE, AUGUSTUS, SHARED_ID]
)
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("\t", "  ").replace(";", "; "),
        lambda text: text.replace("CDS\t", "cds\t").replace("Parent=", "parent="),
        lambda text: "".join(reversed(text.splitlines(keepends=True))),
        lambda text: text + "##FASTA\n>chr1\nACGT\n",
    ],
)
def test_every_dialect_gives_the_same_gene(read, text, saved):
    (model,) = read(saved(text)).genes
    (transcript,) = model.transcripts
    assert (model.spans, transcript.start, transcript.end) == (((100, 400),), 100, 400)
    assert (transcript.strand, transcript.coding) == ("+", ((150, 200), (300, 350)))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (REFSEQ, "LOC7 gene-LOC7 T_01 ADH1 7 XM_1.2 XP_9.2 XP_9 xp_9.2 Zea_XP_9.2 Zea|XP_9.2"),
        (REFSEQ, "gi|7|ref|XP_9.2| gene:LOC7 T_01.p"),
        (GTF, "G1 T1 P1 P1.4 transcript:T1"),
        (ENSEMBL, "gene:G(1) G(1) gene_G_1_ Zea_gene_G_1_ T_1 P1 PAC:55"),
    ],
)
def test_ids_of_every_kind_find_their_gene(read, text, names):
    index = IdIndex(read(gene("other", 600, 700) + text).genes, ["Zea"])
    found = {name: [match.gene for match in index.find(name)] for name in names.split()}
    assert found == {name: [1] for name in names.split()}


def test_ids_that_differ_in_their_last_number_are_different_genes(read):
    assert IdIndex(read(gene("model.15", 0, 90)).genes, []).find("model.16") == []


def test_an_exact_id_beats_a_name_and_an_ambiguous_one_is_refused(tmp_path, caplog):
    annotation = gene("a:1", 200, 300) + gene("a(1", 500, 600) + gene("b", 800, 900)
    annotation = annotation.replace("ID=a:1\n", "ID=a:1;Name=b\n")
    project = Project(tmp_path).add("A", dna(1000), annotation, ["a_1", "b"])
    assert project.run()["b"].location.end == 800
    assert project.losses() == {"a_1": Reason.AMBIGUOUS}
    assert "match several genes: 'a_1'" in caplog.text


def test_a_reused_id_neither_gives_a_promoter_nor_covers_the_genes_between(tmp_path):
    annotation = gene("a", 100, 200) + gene("b", 500, 600) + gene("a", 800, 900)
    project = Project(tmp_path).add("A", dna(1000), annotation, "ab")
    assert len(project.run()["b"].sequence) == 100
    assert project.losses() == {"a": Reason.NO_STRAND}


def test_without_cds_rows_only_the_tss_can_be_the_anchor(tmp_path):
    project = Project(tmp_path).add("A", dna(1000), row("gene", 300, 400, "ID=a"), "a")
    assert project.run(anchor="tss")["a"].location.end == 300
    with pytest.raises(InputError, match="use --anchor tss"):
        project.run()


@pytest.mark.parametrize(
    ("kind", "row_types"),
    [
        (FeatureKind.TRNA, "tRNA pseudogenic_tRNA tRNA_gene"),
        (FeatureKind.STRUCTURAL_RNA, "rRNA snoRNA snRNA SRP_RNA RNase_P_RNA rRNA_gene"),
        (FeatureKind.OTHER_RNA, "ncRNA lnc_RNA miRNA ncRNA_gene ribozyme"),
        (FeatureKind.REPEAT, "transposable_element transposable_element_gene repeat_region TY1"),
        (FeatureKind.REPEAT, "long_terminal_repeat mobile_genetic_element TY1/TY2_soloLTR"),
        (FeatureKind.REPEAT, "LINE_element MITE helitron Gypsy_LTR_retrotransposon"),
        (None, "region intron pseudogene centromere TF_binding_site RNAi_reagent mRNA"),
        (
            None,
            "transposable_element_insertion_site promoter enhancer RNA_seq_junction antisense_RNA",
        ),
    ],
)
def test_which_rows_are_masked(read, kind, row_types):
    for row_type in row_types.split():
        features = read(REFSEQ + row(row_type, 600, 700, "ID=x")).features
        assert [feature.kind for feature in features] == [kind] * bool(kind), row_type


def test_long_rna_genes_lose_only_their_exons_and_coding_genes_nothing(read):
    names = 'gene_id "L"; transcript_id "L1"; gene_type "lncRNA";'
    text = row("exon", 500, 520, names) + row("exon", 800, 820, names)
    text += REFSEQ + row("lnc_RNA", 50, 400, "ID=retained;Parent=gene-LOC7")
    assert [(at.start, at.end) for at in read(text).features] == [(500, 520), (800, 820)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (REFSEQ + "chr1\ttest\tCDS\t5", "line 5: .* 9 columns"),
        (REFSEQ.replace("151", "1.5e2"), "line 3: .* whole numbers"),
        (REFSEQ.replace("151", "251"), "line 3: .* rising order"),
        (REFSEQ.replace("+", "plus"), "line 1: the strand"),
        (row("CDS", 0, 9, "."), "line 1: this CDS has no Parent"),
        (">chr1\nACGT\n", "no genes found"),
    ],
)
def test_bad_annotations(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


REPEATS = [
    "track name=x\nchr1\t10\t20\tAlu\t0\t+\nchr2 0 5\n",
    "##gff-version 3\n"
    + row("region", 0, 900, "ID=chr1")
    + row("similarity", 10, 20, 'Target "Motif:Alu" 1 9')
    + row("match", 0, 5, ".", chromosome="chr2"),
    "   SW  perc perc perc  query  position in query\nscore  div. del. ins.  sequence\n\n"
    "  463  1.3  0.6  1.7  chr1  11  20 (880) +  Alu  SINE/Alu  1  10 (0)  1\n"
    "  239 29.4  1.9  1.0  chr2   1   5 (895) C  L1   LINE/L1  (9) 50  45  2 *\n",
    "585\t463\t13\t6\t17\tchr1\t10\t20\t-880\t+\tAlu\tSINE\tAlu\t1\t10\t0\t1\n"
    "585\t239\t29\t1\t10\tchr2\t0\t5\t-895\t-\tL1\tLINE\tL1\t-9\t50\t45\t2\n",
]


@pytest.mark.parametrize("text", REPEATS)
def test_repeats_in_every_format(read, text):
    assert list(read(text, read_repeats)) == [("chr1", 10, 20), ("chr2", 0, 5)]


def test_an_empty_repeats_file_is_refused_unless_repeatmasker_found_none(read):
    assert not list(read("There were no repetitive sequences detected in a.fa\n", read_repeats))
    with pytest.raises(InputError, match="empty"):
        list(read("", read_repeats))


ORTHOGROUPS = [
    "Orthogroup\tA\tB\r\nF1\ta1, a2\tb1\r\nF2\t\tb2\r\n",
    "HOG\tOG\tGene Tree Parent Clade\tA\tB\nF1\tOG0\tn0\ta1, a2\tb1\nF2\tOG0\tn1\t\tb2\n",
    'My families\n\nORTHOGROUP,A,B\nF1,"a1, a2",b1\n,,\nF2,,b2\n',
    "# PLAZA instance\n#gf_id\tspecies\tgene_id\nF1\tA\ta1\nF1\tB\tb1\nF2\tB\tb2\nF1\tA\ta2\n",
    "Gene stable ID;Species;Family\na1;A;F1\na2;a;F1\na2;A;F1\na3;A;\nb1;B;F1\nb2;B;F2\n",
]


@pytest.mark.parametrize("text", ORTHOGROUPS)
def test_orthogroups_in_every_layout(read, text):
    found = read(text, read_orthogroups)
    assert found.families == ("F1", "F2")
    assert found.members == {"A": [("F1", "a1"), ("F1", "a2")], "B": [("F1", "b1"), ("F2", "b2")]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Orthogroup\tA\tB\tTotal\nF1\t2\t1\t3\n", "counts genes"),
        ("Orthogroup\tA\tA\nF1\ta\tb\n", "two columns are named 'A'"),
        ("Orthogroup\tA\n\ta\n", "line 2: the row has no family"),
        ("family\tgene\nF1\ta\n", "no column named species"),
        ("family\tspecies\tgene\nF1\tA\n", "line 2: the row lacks"),
        ("Orthogroup\tA\tB\n", "lists no genes"),
        ("OG0000000: a1 a2 b1\n", "no row names the columns"),
    ],
)
def test_bad_orthogroups(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, read_orthogroups)


@pytest.mark.parametrize(
    "name", ["A.fa", "A.gff", "A.rep", "A.names", "genomes.tsv", "orthogroups.tsv"]
)
def test_damaged_files_give_a_result_or_one_clear_line(tmp_path, name):
    rng = random.Random(name)
    pieces = [*'\t\n\r ;=,">#%.-+0\0é²', "", "9" * 30, "CDS", "gene", "Parent=", "ID="]
    refused = 0
    for _ in range(120):
        project = Project(tmp_path)
        annotation = rng.choice([REFSEQ + row("tRNA", 60, 99, "ID=t"), GTF, ENSEMBL])
        ids = ["XP_9.2", "P1"]
        project.add(
            "A", f">1\n{dna(500)}\n>chr2\nAC\n", annotation, ids, rng.choice(REPEATS), "1 chr1"
        )
        text = (tmp_path / name).read_text()
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(pieces) + text[at + rng.choice([0, 1, 5, 999]) :]
        (tmp_path / name).write_text(text)
        try:
            project.run(downstream=20)
        except BlsspellerError as error:
            assert "\n" not in str(error)
            assert str(project.output) not in str(error), "the output must read back"
            refused += 1
    assert refused


def plain_coding_positions(path):
    """The coding positions of each transcript, by a plain reader of its own."""
    spans = defaultdict(set)
    with open_text(path) as file:
        for cells in (line.rstrip().split("\t") for line in file):
            if len(cells) == 9 and cells[2] in ("CDS", "stop_codon"):
                mark, end = ('transcript_id "', '"') if path.suffix == ".gtf" else ("Parent=", ";")
                parent = cells[8].split(mark)[1].split(end)[0].split(",")[0]
                spans[cells[0], cells[6], parent].update(range(int(cells[3]) - 1, int(cells[4])))
    return spans


@pytest.mark.parametrize(
    "name",
    [
        "ensembl_grch37.head.gtf",
        "ensembl_plants_rice.head.gff3",
        "phytozome10_poplar.head.gff3",
        "plaza5_monocots_egu.head.gff3",
        "tair10_excerpt.gff3",
    ],
)
def test_real_annotations(shared, name):
    path = shared / "data/formats/annotation" / name
    genes = read_annotation(path).genes
    found = {
        (g.chromosome, t.strand, t.id): {at for span in t.coding for at in range(*span)}
        for g in genes
        for t in g.transcripts
    }
    assert found == plain_coding_positions(path)
    index = IdIndex(genes, [])
    for place, model in enumerate(genes):
        for name in (model.id, *(transcript.id for transcript in model.transcripts)):
            assert [match.gene for match in index.find(name)] == [place]


@pytest.mark.parametrize(("name", "leading"), [("Orthogroups.tsv.gz", 1), ("N0.tsv.gz", 3)])
def test_real_orthogroups(shared, name, leading):
    path = shared / "data/formats/orthofinder" / name
    with open_text(path) as file:
        header, *rows = csv.reader(file, delimiter="\t")
    assert read_orthogroups(path).members == {
        header[at]: [(cells[0], name) for cells in rows for name in cells[at].split(", ") if name]
        for at in range(leading, len(header))
    }
