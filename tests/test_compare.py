from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.stats import false_discovery_control

from blsspeller.cli import main
from blsspeller.formats.motifs import read_motifs, write_meme
from blsspeller.motif import Motif
from blsspeller.motifs.compare import compare


def random_motifs(rng, widths):
    return [Motif(f"m{n}", "", rng.dirichlet([0.3] * 4, w)) for n, w in enumerate(widths)]


def plain_match(query, target, known):
    """(p-value, strand, offset), by trying every offset against every row of known columns."""
    pool = [c for m in known for s in (m, m.reverse_complement()) for c in s.probabilities]

    def raw(a, b):
        return round(
            100 * np.linalg.norm(a - 0.25) / 0.75**0.5 * (1 - np.linalg.norm(a - b) / 2**0.5)
        )

    overhangs = [max(raw(q, c) for c in pool) // 2 for q in query.probabilities]
    nulls = [
        [raw(q, c) - m for c in pool] for q, m in zip(query.probabilities, overhangs, strict=True)
    ]
    alignments = []
    for strand, side in (("+", target), ("-", target.reverse_complement())):
        for offset in range(query.width - 1, -target.width, -1):
            covered = [i for i in range(query.width) if 0 <= i - offset < target.width]
            total = sum(
                raw(query.probabilities[i], side.probabilities[i - offset]) - overhangs[i]
                for i in covered
            )
            alignments.append((total, strand, offset, covered))
    best, strand, offset, _ = max(alignments, key=lambda alignment: alignment[0])
    worse = [
        np.mean([sum(draw) < best for draw in product(*(nulls[i] for i in covered))])
        for *_, covered in alignments
    ]
    return 1 - np.prod(worse), strand, offset


@pytest.mark.parametrize("width", [1, 2, 3])
def test_matches_equal_a_plain_enumeration(width):
    rng = np.random.default_rng(width)
    known = random_motifs(rng, [1, 2, 3, 5])
    (query,) = random_motifs(rng, [width])
    matches = compare([query], known, max_q=1)
    assert len(matches) == len(known)
    for match in matches:
        p, strand, offset = plain_match(query, match.known, known)
        assert (match.p_value, match.strand, match.offset) == (pytest.approx(p), strand, offset)
    p_values = [match.p_value for match in matches]
    assert p_values == sorted(p_values)
    assert [m.q_value for m in matches] == pytest.approx(false_discovery_control(p_values))


def test_part_of_a_reversed_motif_is_found_where_it_lies():
    known = random_motifs(np.random.default_rng(0), [12] * 50)
    query = Motif("q", "", known[7].reverse_complement().probabilities[3:11])
    (match,) = compare([query], known, top=1)
    assert (match.known, match.strand, match.offset, match.overlap) == (known[7], "-", -3, 8)
    assert match.q_value < 1e-6


def test_a_trimmed_motif_beats_a_longer_one_that_disagrees():
    trimmed, rival = Motif.from_word("TCAGGT"), Motif.from_word("TCCGGTAGC")
    known = [*random_motifs(np.random.default_rng(0), [8] * 40), rival, trimmed]
    matches = compare([Motif.from_word("TCAGGTCGC")], known, top=2)
    assert [match.known for match in matches] == [trimmed, rival]


def test_p_values_are_calibrated_on_shuffled_motifs(shared):
    known = read_motifs(shared / "data/yeast/JASPAR2024_CORE_fungi.jaspar")
    rng = np.random.default_rng(0)
    shuffled = [Motif(m.id, "", rng.permutation(m.probabilities)) for m in known]
    p = np.array([m.p_value for m in compare(shuffled, known, max_q=1) if m.motif.id != m.known.id])
    for level in (0.5, 0.1, 0.01):
        assert 1 / 1.5 < (p <= level).mean() / level < 1.5


def test_the_command_takes_words_and_keeps_names_as_text(tmp_path):
    known = random_motifs(np.random.default_rng(0), [8] * 20)
    known.append(Motif("K1", "=Reb/1", Motif.from_word("TTACCCGG").probabilities))
    write_meme(tmp_path / "known.meme", known)
    (tmp_path / "words.txt").write_text("CGGGTAA\n")
    files = [str(tmp_path / name) for name in ("words.txt", "known.meme")]
    result = CliRunner().invoke(main, ["compare", *files, "--top", "1"])
    header, row = (line.split("\t") for line in result.stdout.splitlines())
    assert header[5:8] == ["strand", "offset", "overlap"]
    assert row[:8] == ["CGGGTAA", "CGGGTAA", "K1", "'=Reb/1", "CCGGGTAA", "-", "-1", "7"]
