import re

import pytest

from blsspeller.errors import InputError
from blsspeller.formats.species import LeafFinder, read_gene_map
from blsspeller.formats.table import read_table
from blsspeller.formats.words import read_words
from blsspeller.motifs.coordinates import resolve_species
from blsspeller.promoters.sources import match_species


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "table.txt"
        path.write_bytes(text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "species\tgene_id\nA\ta, b\nB\t\n",
        '\ufeffSpecies,Gene ID\r\nA,"a, b"\r\nB\r\n',
        'sep=;\nEach species and its gene_id;;\n;;\n"GENE-ID" ;SPECIES;\na, b;A;\n;;\n; B ;\n',
        "# species, gene_id\n\n#species\tgene_id\n# a comment\nA\ta, b\n\nB",
        'species\tnote\tgene_id\rA\t5" pot\ta, b\rspecies\tnote\tgene_id\rB\r',
        'Each species and its gene_id\nspecies   gene_id\nA   "a, b"\nB\n',
    ],
)
def test_ways_to_save_one_table(saved, text):
    table = read_table(saved(text), "species", ["gene", "gene_id"])
    columns = table.column("species"), table.column("gene", "gene_id")
    assert [[row.cells[i] for i in columns] for row in table.rows] == [["A", "a, b"], ["B", ""]]
    assert table.find("repeats") is None


def test_rows_know_their_lines(saved):
    table = read_table(saved('Title\n\na,b\n1,"two\nlines"\n\n# note\n3,4\n'), "a")
    assert [row.line for row in table.rows] == [4, 8]


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("\n;;\n", "the file is empty", None),
        ("a\tc\n1\t2\n", "no row names the columns a, b", None),
        ("a,b\n1,2\n1,2,3\n", "the row has 3 cells, but the header has 2", 3),
        ('a,b\n1,"2\n3,4\n', "a quoted cell is not closed", 2),
        ("a,b,A\n1,2,3\n", "two columns are named a", None),
        ("a,b\n" + "1,2\n" * 9, "more than 9 lines", None),
    ],
)
def test_faults_of_tables(saved, text, cause, line):
    with pytest.raises(InputError, match=re.escape(cause)) as caught:
        read_table(saved(text), "a", "b", max_lines=9).column("a")
    assert caught.value.line == line


@pytest.mark.parametrize(
    "text",
    [
        "g1\tA\ng2\tB\n",
        "g1  A\ng2  B\ng1  A\n",
        "A,g1,x\nB,g2,y\n",
        "My gene to species map\n\ng1;A\ng2;B\n",
        "# gene and species\ng1 A\ng2 B\n",
        "Species\tnote\tGene\nA\t\tg1\nB\t\tg2\n",
    ],
)
def test_gene_maps(saved, text):
    assert read_gene_map(saved(text), ["A", "B"]) == {"g1": "A", "g2": "B"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("g1\tA\ng1\tB\n", "line 2: gene 'g1' is listed under both 'A' and 'B'"),
        ("g1\tA\ng2\n", "line 2: the row lacks its gene or its species"),
        ("g1\ng2\n", "expected rows of a gene and its species"),
    ],
)
def test_faults_of_gene_maps(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_gene_map(saved(text), ["A", "B"])


@pytest.mark.parametrize(
    "text",
    [
        "TTACCCG\nGGTRNC\n",
        "# a motif list\n\n uuacccg \r\nggtrnc\r\nTTACCCG",
        "TTACCCG, GGTRNC\nGGTRNC\nGGTRNC\n",
        "motif\tfamilies_15\nTTACCCG\t20\nGGTRNC\t31\n",
        "Best ones\nName;Motif\nReb1;TTACCCG\nRpn4;GGTRNC\n",
    ],
)
def test_words(saved, text):
    assert read_words(saved(text)) == ["TTACCCG", "GGTRNC"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ACGT\nAC[GT]\n", r"line 2: 'AC\[GT\]' is not a word"),
        ("ACGT\tReb1\n", "line 1: 'Reb1' is not a word"),
        ("motif\tfamilies_15\n", "lists no words"),
    ],
)
def test_faults_of_words(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_words(saved(text))


@pytest.mark.parametrize(
    ("typed", "meant"), [("s. cer", "S_cer"), ("S-CER ", "S_cer"), ("ab", "ab"), ("AB", "AB")]
)
def test_every_command_matches_species_alike(tmp_path, typed, meant):
    known = ["S_cer", "ab", "AB"]
    assert LeafFinder(known).find(typed) == resolve_species(known, typed) == meant
    assert match_species([typed], known, tmp_path) == [meant]
