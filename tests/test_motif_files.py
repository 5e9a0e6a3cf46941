import io

import numpy as np
import pyarrow as pa
import pytest
from Bio import motifs as bio_motifs

from blsspeller.errors import InputError
from blsspeller.formats.bed import read_bed, write_bed
from blsspeller.formats.motifs import read_motifs, write_meme
from blsspeller.iupac import LETTERS, reverse_complement
from blsspeller.motif import Motif

JASPAR = ">M1 Cbf 1\nA [ 3 0 ]\nC [ 1 0 ]\nG [ 0 4 ]\nT [ 0 0 ]\n"
MEME = (
    "MEME version 4\n\nMOTIF M1 Cbf 1\nletter-probability matrix: alength= 4 w= 2 nsites= 4\n"
    "0.75 0.25 0 0\n0 0 1 0\nURL x\n"
)


def saved(tmp_path, text):
    path = tmp_path / "file"
    path.write_bytes(text.encode())
    return path


def test_a_word_is_its_own_consensus_on_both_strands():
    motif = Motif.from_word(LETTERS)
    assert motif.consensus == LETTERS
    assert motif.reverse_complement().consensus == reverse_complement(LETTERS)
    assert Motif.from_word("ARN").information.tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    "text",
    [
        JASPAR,
        MEME,
        "\ufeff" + MEME.replace("\n", "\r\n\r\n"),
        MEME.replace("Cbf 1\n", "Cbf 1\twidth =  2  sites = 4\nMotif M1 description\n"),
        ">M1\tCbf 1\n3 0\n1 0\n0 4\n0 0",
        "# a note\n>M1 Cbf 1\nt: 0 0\ng: 0 4\nc: 1 0\na: 3 0\n",
        JASPAR + JASPAR,
    ],
)
def test_each_form_gives_the_same_motif(tmp_path, text):
    (motif,) = read_motifs(saved(tmp_path, text))
    assert (motif.id, motif.name, motif.site_count) == ("M1", "Cbf 1", 4)
    assert motif.probabilities.tolist() == [[0.75, 0.25, 0, 0], [0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no motif"),
        ("chr1\t1\t2\n", "line 1: expected MEME .* found 'chr1"),
        (">gene\nACGT\n", "line 1: expected JASPAR's 4 rows"),
        (MEME.replace("0 0 1 0\n", ""), "line 4: expected 2 rows for M1, found 1"),
        (MEME.replace("0 0 1 0", "0 0 1"), "line 6: expected 4 probabilities"),
        (MEME.replace("0 0 1 0", "0 1 1 0"), "line 6: .* sum of 2"),
        (JASPAR.replace("3 0", "3"), "one length"),
        (JASPAR.replace("3 0", "nan 0"), "line 2"),
        (JASPAR[:-3], "line 5"),
        (JASPAR + JASPAR.replace("3", "5"), "line 6: two different motifs"),
    ],
)
def test_bad_motif_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_motifs(saved(tmp_path, text))


def test_written_meme_is_read_back_here_and_by_biopython(tmp_path):
    counts = np.random.default_rng(0).multinomial(50, [0.25] * 4, size=7)
    path = tmp_path / "out.meme"
    write_meme(path, [Motif.from_counts("a", counts, name="x"), Motif.from_word("ACGT")])
    assert np.allclose(read_motifs(path)[0].probabilities, counts / 50)
    with path.open() as stream:
        first, second = bio_motifs.parse(stream, "minimal")
    assert list(first.counts["G"]) == counts[:, 2].tolist()
    assert str(second.consensus) == "ACGT"


def test_jaspar_reads_alike_in_both_formats(shared):
    stem = shared / "data/yeast/JASPAR2024_CORE_fungi"
    ours, theirs = (read_motifs(stem.with_suffix(suffix)) for suffix in (".meme", ".jaspar"))
    assert len(ours) == 178
    for one, other in zip(ours, theirs, strict=True):
        assert (one.id, one.name) == (other.id, other.name)
        assert np.allclose(one.probabilities, other.probabilities, atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "I\t1\t5\tReb1\t0\t+\nII\t7\t7\n",
        "\ufefftrack name=x\r\n#I\t3\t4\r\nI 1 5 Reb1 0 +\r\n\r\nII  7 7",
        '"I"\t1e+00\t5.0\t"Reb1"\n"II"\t7\t7\n',
        "Table 2: peaks, 2024\nBy a lab\t\t\n\nI\t1\t5\tReb1\nII\t7\t7\n",
        "Peaks\nchrom\tstart\tend\nI\t1\t5\tReb1\nII\t7\t7\n",
        "chr,start,end,name\nI,1,5,Reb1\n,,,\nII,7,7,\n",
        "chrom\tchromStart\tchromEnd\nI\t1\t5\tReb1\n\t\t\nII\t7\t7\t\n",
    ],
)
def test_each_form_gives_the_same_intervals(tmp_path, text):
    bed = read_bed(saved(tmp_path, text))
    assert (bed.chromosomes, bed.names) == (("I", "II"), ("Reb1", "."))
    assert (bed.starts.tolist(), bed.ends.tolist()) == ([1, 7], [5, 7])


@pytest.mark.parametrize(
    "row", ["I\t5\t1", "I\t-1\t5", "I\t5", "I\t1\t1.2E+06", "I 1,000 2,000", "I\tgff\tgene\t1\t5"]
)
def test_bad_bed_rows_name_their_line(tmp_path, row):
    with pytest.raises(InputError, match="line 2"):
        read_bed(saved(tmp_path, f"I\t1\t2\n{row}\n"))


@pytest.mark.parametrize("text", ["I\t5\nI\t1\t2\n", "I 1 1.2E+06\nI 1 2\n", ">x\nACGT\n"])
def test_a_bad_first_row_is_no_title(tmp_path, text):
    with pytest.raises(InputError, match="line 1"):
        read_bed(saved(tmp_path, text))


def test_bed_is_written_without_quotes():
    names = pa.array(['a"b', "c d"]).dictionary_encode()
    table = pa.table({"chromosome": ["I", "II"], "start": [0, 10**10], "name": names})
    stream = io.BytesIO()
    write_bed(stream, table)
    write_bed(stream, table.slice(0, 0))
    assert stream.getvalue() == b'I\t0\ta"b\nII\t10000000000\tc d\n'
