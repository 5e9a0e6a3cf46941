import gzip
import io
import random
import re
from dataclasses import replace

import pytest
from Bio import Align, AlignIO, SeqIO
from xopen import xopen

from blsspeller.errors import InputError, SettingsError
from blsspeller.family import Family, Gene, Location
from blsspeller.formats import families as families_module
from blsspeller.formats import records
from blsspeller.formats.families import read_families
from blsspeller.formats.fasta import write_families
from blsspeller.formats.newick import parse_tree, read_tree
from blsspeller.formats.species import read_gene_map
from blsspeller.formats.table import read_table
from blsspeller.formats.words import read_words
from blsspeller.parallel import Resources, open_executor

TREE = parse_tree("((A:1,B:1):1,(A_b:1,'homo sapiens':1):1);")
FUZZ_ROUNDS = 300

FASTA = """\
>a1 species=A family=one location=chrI:11-16(-)
ACGT
nr
>b2 family=two species=B some words
AC-G.U
>b1 species=B family=one location=HLA:1:1-3(+)
GGT
>a2 species=A family=two
"""
SPELLER = """\
of 2021
(A:1,(B:1,C:1):1);
2
a1 a2\tA
ACGT GGC
b1\tB

of2015
((x1:0,x2:0):1,y:1);
3
x1\tX
AC
x2\tX
ACC
y\tY
ACCC
"""
CLUSTAL = """\
CLUSTAL W (1.81) multiple sequence alignment

A|g1      AC-T 3
B.g2      ACGT 4
          ** *

A|g1      -- 3
B.g2      Gt 6

"""
MAF = """\
##maf version=1
# a comment
a score=1.0
s A.chr1.2  10 3 + 100 AC-T
s B.chr2    10 4 - 100 ACgT
i B.chr2    N 0 C 0
s B.chr2    50 4 + 100 ACGT
e A_b.chr1  1 5 + 100 I

a
s B.chr2     0 2 + 100 AC
"""
EXPECTED = {
    FASTA: [
        Family(
            "one",
            (
                Gene("a1", "A", "ACGTnr", Location("chrI", 10, 16, "-")),
                Gene("b1", "B", "GGT", Location("HLA:1", 0, 3, "+")),
            ),
        ),
        Family("two", (Gene("b2", "B", "AC-G-T"), Gene("a2", "A", ""))),
    ],
    SPELLER: [
        Family(
            "of 2021",
            (Gene("a1", "A", "ACGT"), Gene("a2", "A", "GGC"), Gene("b1", "B", "")),
            parse_tree("(A:1,(B:1,C:1):1);"),
        ),
        Family(
            "of2015",
            (Gene("x1", "X", "AC"), Gene("x2", "X", "ACC"), Gene("y", "Y", "ACCC")),
            parse_tree("((x1:0,x2:0):1,y:1);"),
        ),
    ],
    CLUSTAL: [Family("in", (Gene("A|g1", "A", "AC-T--"), Gene("B.g2", "B", "ACGTGt")))],
    MAF: [
        Family(
            "A.chr1.2:11-13",
            (
                Gene("A.chr1.2", "A", "AC-T", Location("chr1.2", 10, 13, "+")),
                Gene("B.chr2", "B", "ACgT", Location("chr2", 86, 90, "-")),
                Gene("B.chr2:51-54", "B", "ACGT", Location("chr2", 50, 54, "+")),
            ),
        ),
        Family("B.chr2:1-2", (Gene("B.chr2", "B", "AC", Location("chr2", 0, 2, "+")),)),
    ],
}
each_format = pytest.mark.parametrize("text", EXPECTED, ids=["fasta", "speller", "clustal", "maf"])


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        with xopen(folder / name, "wb", threads=0) as file:
            file.write(text.encode())
    return [folder / name for name in files]


@pytest.fixture
def read(tmp_path):
    def read(text, name="in.txt", tree=TREE, **options):
        return read_families(save(tmp_path, {name: text}), tree=tree, **options)

    return read


@each_format
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n# made by hand\n" + text + "\n\n",
        lambda text: " " + text.replace("\n", " \t\n "),
        lambda text: text.replace("\t", "  "),
    ],
)
def test_each_format_as_it_may_be_saved(read, text, change):
    assert read(change(text)) == EXPECTED[text]


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
def test_compressed_files_whole_cut_off_and_damaged(tmp_path, suffix):
    [path] = save(tmp_path, {f"in.aln{suffix}": CLUSTAL})
    assert read_families(path, tree=TREE) == EXPECTED[CLUSTAL]
    data = path.read_bytes()
    assert read_families(path.rename(tmp_path / "in"), tree=TREE) == EXPECTED[CLUSTAL]
    for broken, cause in ((data[:-9], "cut off"), (b"junk" + data, "damaged")):
        path.write_bytes(broken)
        with pytest.raises(InputError, match=f"in.aln{suffix}: the file is {cause}"):
            read_families(path, tree=TREE)


def test_other_encodings_are_named(tmp_path):
    (tmp_path / "in.fa").write_text(FASTA, encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read_families(tmp_path, tree=TREE)


@pytest.mark.parametrize(
    ("header", "species"),
    [
        ("A", "A"),
        ("A|x", "A"),
        ("B.chrI some words", "B"),
        ("A_x", "A"),
        ("A_b_x", "A_b"),
        ("Homo_sapiens:x", "homo sapiens"),
        ("A|x\tSpecies = b;", "B"),
        ('x species="homo sapiens"', "homo sapiens"),
        ("A|x subspecies=B [location=1..2]", "A"),
        ("A|mapped", "B"),
        ("A|mapped species=A", "A"),
    ],
)
def test_species_come_from_the_tag_then_the_map_then_the_id(read, tmp_path, header, species):
    [gene_map] = save(tmp_path, {"map.csv": "A|mapped,B\n"})
    assert read(f">{header}\nAC\n", gene_map=gene_map)[0].genes[0].species == species


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("\n\n", "the file is empty", None),
        ("\n(A:1,B:1);\n", "expected FASTA, Clustal, MAF or BLSSpeller's format", 2),
        (">A\nAC\n>x species=Z\nAC\n", "species 'Z' is not in the tree, whose leaves are 'A',", 3),
        (">A\nAC\n>Ax\nAC\n", "the species of 'Ax' is not in the tree", 3),
        (">A\nACGT\n\nMKLV\n", "'L' is no nucleotide code; is this a protein?", 4),
        (">A\nAC>B\nAC\n", "a header must start its line", 2),
        (">A\nACé\n", "'é' is no nucleotide code", 2),
        (">A\nAC\n>B\nAC\n>A\nAC\n", "gene 'A' is repeated in family 'in'", 5),
        (">A\nAC\n>\nAC\n", "the header has no id", 3),
        (">A\nAC\n>B fam", "cut off in a header", 3),
        (">A family=x\nAC\n>B\nAC\n", "some headers have family= and others lack it", 3),
        (">A family= species=A\nAC\n", "family= has no value", 1),
        (">x species=A species=B\nAC\n", "species= twice", 1),
        (">A location=c:0-1(+)\nAC\n", "location= must look like", 1),
        (">A location=c:1-2\nAC\n>B location=c:1-9\nACG", "cut off: its last sequence lacks 6", 3),
        (SPELLER[:-5], "in family 'of2015', the file is cut off", 15),
        (SPELLER.replace("\n2\n", "\n1\n"), "expected its tree, but found 'of2015'", 8),
        (SPELLER.replace("\n2\n", "\n3\n"), "expected a gene and its species", 8),
        (SPELLER.replace("\n3\n", "\nthree\n"), "expected its number of entries", 10),
        (SPELLER.replace("y:1", "y"), "the branch to 'y' has no length", 9),
        (SPELLER.replace("y\tY", "z\tZ"), "neither gene 'z' nor species 'Z' is in the tree", 15),
        (SPELLER.replace("x2\tX", "x1\tY"), "gene 'x1' is repeated", 13),
        (SPELLER.replace(" GGC", ""), "2 gene ids but 1 sequences", 5),
        (SPELLER + SPELLER, "family 'of 2021' would count twice", 20),
        (CLUSTAL[:-5], "row 'B.g2' has 5 columns, but the first has 6", 8),
        (CLUSTAL.replace("Gt", "Ft"), "'F' is no nucleotide code", 8),
        (CLUSTAL.replace("B.g2", "A|g1"), "gene 'A|g1' is repeated", 4),
        (CLUSTAL + CLUSTAL, "a second alignment starts here", 10),
        ("CLUSTAL\n\n", "the alignment has no rows", 1),
        (MAF[:-2], "the row has 1 letters, but its size is 2", 11),
        (MAF[:-9], "an s line needs", 11),
        (MAF + "\na\n", "the block has no s lines", 13),
        (MAF.replace("ACgT", "ACgT-"), "the row has 5 columns, but its block has 4", 5),
        (MAF.replace("10 4 -", "99 4 -"), "start or strand is impossible", 5),
        (MAF.replace("\na\n", "\n"), "an s line stands outside any block", 10),
    ],
)
def test_faults_name_their_file_and_line(read, text, cause, line):
    with pytest.raises(InputError, match=re.escape(cause)) as caught:
        read(text)
    assert (caught.value.path.name, caught.value.line) == ("in.txt", line)


def test_rows_of_an_alignment_must_be_of_one_length(read):
    assert read(CLUSTAL, aligned=True) == EXPECTED[CLUSTAL]
    with pytest.raises(InputError, match="line 6: family 'one' is not aligned"):
        read(FASTA, aligned=True)


def test_only_blsspellers_format_needs_no_tree(read):
    assert read(SPELLER, tree=None) == EXPECTED[SPELLER]
    with pytest.raises(SettingsError, match="--tree"):
        read(FASTA, tree=None)


def test_a_location_of_another_length_is_dropped(read, caplog):
    [family] = read(">A location=c:1-9\nACG\n>B location=c:1-2\nA-C\n")
    assert [gene.location for gene in family.genes] == [None, Location("c", 0, 2, "+")]
    assert "line 1: ignoring location=" in caplog.text


def test_limits(read, monkeypatch):
    tree = parse_tree(f"({','.join(f's{n}:1' for n in range(70))});")
    genes = [f">s{n}\nAC\n" for n in range(65)]
    assert len(read("".join(genes[:64]), tree=tree)[0].genes) == 64
    with pytest.raises(InputError, match="line 129: the input has 65 species"):
        read("".join(genes), tree=tree)
    monkeypatch.setattr(families_module, "MAX_FAMILIES", 1)
    with pytest.raises(InputError, match="line 4: the input has more than 1 families"):
        read(FASTA)
    monkeypatch.setattr(records, "MAX_SEQUENCE_LENGTH", 5)
    with pytest.raises(InputError, match="line 1: 'a1' has 6 letters; the limit is 5"):
        read(FASTA)


def test_a_folder_is_read_in_order_without_its_other_files(tmp_path, caplog):
    files = {
        "x.fa": ">A\nAC\n",
        "x.txt.gz": ">A\nGG\n",
        "x.2.fa": ">A\nTT\n",
        "B.fa": ">g species=B family=f\nAA\n",
        "A.fa": ">g species=A family=f\nCC\n",
        "._x.fa": "\0",
        "tree.nwk": "(\n(A:1,B:1):1,\nC:1);",
        "known.jaspar": ">MA0001.1 name\nA [ 1 2 ]\n",
        "old/y.fa": ">A\nAC\n",
    }
    save(tmp_path, files)
    found = read_families(tmp_path, tree=TREE)
    assert [(f.name, [gene.sequence for gene in f.genes]) for f in found] == [
        ("f", ["CC", "AA"]),
        ("x.2", ["TT"]),
        ("x", ["AC"]),
        ("x.3", ["GG"]),
    ]
    assert "known.jaspar, old, tree.nwk" in caplog.text
    with pytest.raises(InputError, match="family 'x' would count twice"):
        read_families([tmp_path, tmp_path / "x.fa"], tree=TREE)
    save(tmp_path, {"z.fa": ""})
    with pytest.raises(InputError, match=r"z\.fa: the file is empty"):
        read_families(tmp_path, tree=TREE)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="there are no families"):
        read_families(tmp_path, tree=TREE)


def test_workers_read_the_same(tmp_path, monkeypatch):
    save(tmp_path, {f"{n}.fa": f">A|{n} family=f{n % 7}\n{'A' * n}\n" for n in range(30)})
    serial = read_families(tmp_path, tree=TREE)
    monkeypatch.setattr(families_module, "_FILES_WORTH_WORKERS", 2)
    with open_executor(Resources(jobs=2, quiet=True)) as executor:
        assert read_families(tmp_path, tree=TREE, executor=executor) == serial
        save(tmp_path, {"bad.fa": ">A\nAC\nQ\n"})
        with pytest.raises(InputError, match=r"bad\.fa, line 3"):
            read_families(tmp_path, tree=TREE, executor=executor)


@pytest.mark.parametrize("name", ["one", "a b", 'say "x"; y,', "it's", "x species=B", "é,"])
def test_written_families_are_read_back(read, name):
    one, two = EXPECTED[FASTA]
    gene = Gene("h", "homo sapiens", "A", Location("chr 1", 0, 1, "+"))
    families = [replace(one, name=name, genes=(*one.genes, gene)), two]
    write_families(families, stream := io.StringIO())
    assert read(stream.getvalue()) == families


@pytest.mark.parametrize(
    ("text", "reader"),
    [
        *((text, lambda path: read_families(path, tree=TREE)) for text in EXPECTED),
        ("[&R] (('A a':0.1[x],B:1e-3)90:1,C:2);\n", read_tree),
        ('Title\na;b\n1;"2;3"\n\n4;5\n', lambda path: read_table(path, "a", "b")),
        ("g1\tA\ng2\tB\n", lambda path: read_gene_map(path, "AB")),
        ("motif\tn\nACGT\t1\nNRY\t2\n", read_words),
    ],
    ids=["fasta", "speller", "clustal", "maf", "newick", "table", "gene map", "words"],
)
def test_mangled_files_give_only_clear_errors(tmp_path, text, reader):
    rng = random.Random(text)
    pieces = [bytes([byte]) for byte in b"\n\r\t \0\x0b\x1c\xff>#=;:,()[]'\"-.0aAs"]
    pieces += [b"", b"9" * 5000, "\u2028".encode(), "²".encode(), "\u00a0".encode(), b"\n\n"]
    path = tmp_path / "in.txt"
    refused = 0
    for _ in range(FUZZ_ROUNDS):
        data = text.encode()
        for _ in range(rng.randint(1, 4)):
            start, other = rng.randint(0, len(data)), rng.randint(0, len(data))
            piece = rng.choice([rng.choice(pieces), data[other : other + 20]])
            data = data[:start] + piece + data[start + rng.choice([0, 0, 1, 1, 5, 30, 999]) :]
        path.write_bytes(data)
        try:
            reader(path)
        except InputError as error:
            assert error.path and len(str(error).splitlines()) == 1
            assert len(error.cause) < 500
            refused += 1
    assert 0 < refused < FUZZ_ROUNDS


def star(leaves):
    return parse_tree("(" + ",".join(f"'{leaf}':1" for leaf in sorted(set(leaves))) + ");")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("clustalw2_YBR020W.aln", "clustal"),
        ("opuntia.aln", "clustal"),
        ("dialign_tx_YBL040C.fa", "fasta"),
        ("mafft_YBR020W.fa", "fasta"),
    ],
)
def test_real_alignments_agree_with_biopython(shared, tmp_path, name, kind):
    path = shared / "data/formats/alignment" / name
    rows = [(record.id, str(record.seq)) for record in AlignIO.read(path, kind)]
    [gene_map] = save(tmp_path, {"map.tsv": "".join(f"{gene}\tScer\n" for gene, _ in rows)})
    tree = read_tree(shared / "data/yeast/species.nwk")
    [family] = read_families(path, tree=tree, gene_map=gene_map, aligned=True)
    assert [(gene.id, gene.sequence) for gene in family.genes] == rows


@pytest.mark.parametrize("name", ["mm8_chr7_tiny.maf", "ucsc_mm9_chr10.maf"])
def test_real_maf_agrees_with_biopython(shared, name):
    path = shared / "data/formats/alignment" / name
    expected = []
    with path.open() as file:
        for block in Align.parse(file, "maf"):
            expected.append([])
            for record, row, ends in zip(block.sequences, block, block.coordinates, strict=True):
                species, chromosome = record.id.split(".", 1)
                place = Location(chromosome, min(ends), max(ends), "+-"[int(ends[0] > ends[-1])])
                expected[-1].append(Gene(record.id, species, row, place))
    tree = star(gene.species for genes in expected for gene in genes)
    assert [list(f.genes) for f in read_families(path, tree=tree, aligned=True)] == expected


def test_yeast_agrees_with_biopython(shared):
    path = shared / "data/yeast/aligned.fa.gz"
    families = read_families(path, tree=read_tree(path.with_name("species.nwk")), aligned=True)
    write_families(families, stream := io.StringIO())
    with gzip.open(path, "rt") as file:
        expected = [f">{r.description}\n{r.seq}\n" for r in SeqIO.parse(file, "fasta")]
    assert len(families) == 5424
    assert stream.getvalue() == "".join(expected)


def test_a_real_folder_with_other_files_in_it(shared):
    folder = shared / "data/fly/enhancers"
    families = read_families(folder, tree=read_tree(folder / "species.nwk"))
    assert [family.name for family in families] == [p.stem for p in sorted(folder.glob("*.fa"))]


def test_the_grass_family(shared):
    path = shared / "data/grass/groupOrtho1.txt"
    name, newick, _, *entries = path.read_text().split()
    genes = tuple(Gene(*entries[first : first + 3]) for first in range(0, 12, 3))
    assert read_families(path) == [Family(name, genes, parse_tree(newick))]
