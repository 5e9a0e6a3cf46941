"""Right answers on real genomes, from independent programs."""

import csv

import numpy as np
import pytest

from blsspeller.discovery.discover import discover
from blsspeller.discovery.selection import select_motifs, word_lengths
from blsspeller.discovery.settings import Settings, threshold_label
from blsspeller.iupac import COMPLEMENT_CODES, canonical, reverse_complement
from blsspeller.parallel import Resources
from tests.runs import stored_table

ONE_JOB = Resources(jobs=1, quiet=True)
LABELS = [threshold_label(percent) for percent in Settings().bls]


def expected_rows(shared, name):
    with (shared / "expected" / name).open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.mark.parametrize(("mode", "name"), [("af", "promoters.fa.gz"), ("ab", "aligned.fa.gz")])
def test_yeast_words(shared, tmp_path, mode, name):
    rows, yeast = expected_rows(shared, f"yeast_{mode}.tsv"), shared / "data" / "yeast"
    run = discover(
        yeast / name,
        tmp_path / "run",
        tree=yeast / "species.nwk",
        settings=Settings(mode=mode),
        words=[row["motif"] for row in rows],
        resources=ONE_JOB,
    )
    table = stored_table(run)
    assert len(table) == len(rows)
    for row in rows:
        families, backgrounds = table[canonical(row["motif"])]
        assert families == tuple(int(row[f"families_{t}"]) for t in LABELS), row["motif"]
        if row["background_15"]:
            assert backgrounds == tuple(float(row[f"background_{t}"]) for t in LABELS), row["motif"]


def likely_palindromes(words, lengths):
    rows, complements = np.arange(len(words)), np.array(COMPLEMENT_CODES)
    for place in range(3):  # a few letters rule out most words
        last = words[rows] >> (64 - 4 * (lengths[rows] - place)) & 15
        rows = rows[complements[last] == words[rows] >> (60 - 4 * place) & 15]
    return rows


def test_grass_totals(shared, tmp_path):
    run = discover(
        shared / "data" / "grass" / "groupOrtho1.txt",
        tmp_path / "run",
        settings=Settings(min_families=1, min_confidence=0),
        resources=ONE_JOB,
    )
    totals = np.zeros((13, len(LABELS)), dtype=np.int64)
    for batch in select_motifs(run):
        lengths = word_lengths(batch.words)
        for length in range(lengths[0], lengths[-1] + 1):
            totals[length] += 2 * batch.families.sum(
                axis=1, where=lengths == length, dtype=np.int64
            )
        likely = batch.take(likely_palindromes(batch.words, lengths))
        for motif, families in zip(likely.motifs, likely.families.T, strict=True):
            if motif == reverse_complement(motif):  # its two spellings are one word
                totals[len(motif)] -= families
    for part in run.table_parts:
        part.unlink()  # pytest would keep half a gigabyte
    assert {length: totals[length].tolist() for length in range(6, 13)} == {
        int(row["length"]): [int(row[f"families_{t}"]) for t in LABELS]
        for row in expected_rows(shared, "grass_totals.tsv")
    }
