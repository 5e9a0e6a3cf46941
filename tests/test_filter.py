"""The stored table and `filter`, against plain Python over a table from the reference."""

import gzip
import random
from dataclasses import replace
from fractions import Fraction
from itertools import groupby

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from blsspeller import iupac
from blsspeller.cli import main
from blsspeller.discovery import table
from blsspeller.discovery.run import TABLE_FOLDER, Run, Totals
from blsspeller.discovery.selection import (
    Selection,
    count_by_shape,
    count_motifs,
    select_motifs,
    top_motifs,
)
from blsspeller.discovery.settings import Settings
from blsspeller.discovery.table import MotifBatch, TableWriter
from tests.reference import passes

SETTINGS = Settings(
    min_length=1,
    max_length=16,
    max_degenerate=4,
    alphabet="iupac",
    bls=(12.5, 50, 90),
    min_families=3,
    min_confidence=0.2,
)


def random_rows(seed, *, keep_all=False):
    """(motif, F at each T, background at each T), in runs that share a background."""
    rng = random.Random(seed)
    rows = {}
    for _ in range(60):
        scale = rng.choice((4, 12, 12, 40, 3000, 1_000_000))
        backgrounds = tuple(rng.choice((0, rng.randrange(2 * scale) / 2)) for _ in SETTINGS.bls)
        length = rng.choice((1, 3, 4, 4, 4, 7, 15, 16))
        for _ in range(rng.choice((1, 2, 30))):
            letters = rng.choices("ACGT", k=length)
            for _ in range(rng.randint(0, 4)):
                letters[rng.randrange(length)] = rng.choice(iupac.LETTERS)
            families = tuple(rng.randint(0, scale) for _ in SETTINGS.bls)
            if keep_all or any(map(passes, families, backgrounds, [3] * 3, [0.2] * 3)):
                rows.setdefault(iupac.canonical("".join(letters)), (families, backgrounds))
    return [(motif, *scores) for motif, scores in rows.items()]


def as_batch(rows):
    groups = [(key, len(list(run))) for key, run in groupby(row[2] for row in rows)]
    return MotifBatch(
        np.array([iupac.pack(row[0]) for row in rows], dtype=np.uint64),
        np.array([row[1] for row in rows], dtype=np.uint32).reshape(-1, 3).T,
        np.array([size for _, size in groups], dtype=np.int64),
        (2 * np.array([key for key, _ in groups]).reshape(-1, 3).T).astype(np.uint32),
    )


def as_rows(batch):
    columns = (batch.motifs, map(tuple, batch.families.T), map(tuple, batch.backgrounds.T))
    return list(zip(*columns, strict=True))


def store(folder, rows, *, listed=False):
    (folder / TABLE_FOLDER).mkdir(parents=True)
    for number, part in enumerate((rows[:150], [], rows[150:])):
        with TableWriter(folder / TABLE_FOLDER / f"part-{number:05}.parquet", SETTINGS) as writer:
            for piece in (part[:5], [], part[5:64], part[64:]):
                writer.write(as_batch(piece))
    totals = Totals(
        families=1_000_000,
        genes=0,
        bases=0,
        species=(),
        one_leaf_families=0,
        skipped_families=(),
        motifs=len(rows),
    )
    words = tuple(row[0] for row in rows) if listed else None
    Run(folder, SETTINGS, totals, "", words).write_manifest()
    return Run.open(folder)


@pytest.fixture(autouse=True)
def tiny_row_groups(monkeypatch):
    monkeypatch.setattr(table, "ROW_GROUP_ROWS", 32)


@pytest.fixture
def run(tmp_path):
    return store(tmp_path / "run", random_rows(0))


def cli(*arguments):
    return CliRunner().invoke(main, ["filter", *map(str, arguments)], catch_exceptions=False)


def fits(word, pattern):
    return len(word) == len(pattern) and all(
        set(iupac.BASES_OF[a]) <= set(iupac.BASES_OF[b]) for a, b in zip(word, pattern, strict=True)
    )


def excess(row, selection, min_families, min_confidence):
    """The score that ranks a row, or None if it is not selected."""
    motif, families, backgrounds = row
    if not (selection.min_length or 1) <= len(motif) <= (selection.max_length or 16):
        return None
    if selection.max_degenerate is not None and iupac.degeneracy(motif) > selection.max_degenerate:
        return None
    strands = (motif, iupac.reverse_complement(motif))
    if selection.match and not any(fits(word, selection.match) for word in strands):
        return None
    limits = (selection.min_families or min_families, selection.min_confidence or min_confidence)
    scores = [
        f - background
        for percent, f, background in zip(SETTINGS.bls, families, backgrounds, strict=True)
        if percent in (selection.bls or SETTINGS.bls) and passes(f, background, *limits)
    ]
    return max(scores, default=None)


def random_selection(rng):
    choices = {
        "min_families": (3, 5, 10, 2000, 10**30),
        "min_confidence": (0.2, 0.25, 0.5, 0.7, 0.9, 1),
        "bls": ((12.5,), (90,), (90, 50, 90)),
        "min_length": (1, 3, 4),
        "max_length": (4, 15, 16),
        "max_degenerate": (0, 1, 3),
        "match": ("NNNN", "RNNB", "hnn", "N" * 16, "V" + "N" * 14, "U"),
    }
    return Selection(**{k: rng.choice(v) for k, v in choices.items() if rng.random() < 0.3})


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_selections_equal_plain_python(tmp_path, seed, listed):
    rows = random_rows(seed, keep_all=listed)
    run = store(tmp_path, rows, listed=listed)
    rng = random.Random(seed)
    selections = [Selection(), *(random_selection(rng) for _ in range(25))]
    for selection, by_shape in zip(selections, count_by_shape(run, selections), strict=True):
        cut = selection.min_families or selection.min_confidence or selection.bls
        limits = (int(bool(cut)), 0) if listed else (3, 0.2)
        scores = {row: excess(row, selection, *limits) for row in rows}
        expected = [row for row in rows if scores[row] is not None]
        assert [r for batch in select_motifs(run, selection) for r in as_rows(batch)] == expected
        assert count_motifs(run, selection) == len(expected)
        top = rng.choice((1, 7, 50, 200, 10_000))
        ranked = sorted(expected, key=scores.get, reverse=True)
        assert as_rows(top_motifs(run, top, selection)) == ranked[:top]
        shapes = np.zeros_like(by_shape)
        for motif, *_ in expected:
            shapes[len(motif), iupac.degeneracy(motif)] += 1
        assert (by_shape == shapes).all()


def test_the_folder_opens_as_plain_parquet(run):
    stored = pq.read_table(run.path / TABLE_FOLDER).to_pydict()
    assert list(stored)[:4] == ["motif", "families_12.5", "background_12.5", "families_50"]
    columns = (stored["motif"], stored["families_90"], stored["background_90"])
    assert list(zip(*columns, strict=True)) == [(m, f[2], b[2]) for m, f, b in random_rows(0)]


def test_every_output_format_has_the_same_rows(tmp_path):
    rows = random_rows(1, keep_all=True)
    run = store(tmp_path / "run", rows, listed=True)
    text = cli(run.path).stdout
    header, *lines = (line.split("\t") for line in text.splitlines())
    assert header[:5] == [
        "motif", "families_12.5", "background_12.5", "confidence_12.5", "families_50",
    ]  # fmt: skip
    for line, (motif, families, backgrounds) in zip(lines, rows, strict=True):
        expected = [motif]
        for f, background in zip(families, backgrounds, strict=True):
            confidence = max(0, 1 - Fraction(background) / f) if f else 0
            rounded_down = f"{int(confidence * 10**6) / 10**6:.6f}"
            expected += [str(f), str(background).removesuffix(".0"), rounded_down]
        assert line == expected

    for name in ("out.tsv.gz", "out.PARQUET"):
        assert cli(run.path, "-o", tmp_path / name).exit_code == 0
    assert gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()).decode() == text
    exported = pq.read_table(tmp_path / "out.PARQUET").to_pydict()
    assert list(exported) == header
    assert exported.pop("motif") == [row[0] for row in rows]
    numbers = np.array([line[1:] for line in lines], dtype=float)
    np.testing.assert_allclose(np.array(list(exported.values())).T, numbers, atol=1e-6, rtol=0)


def test_ties_pass(tmp_path):
    run = store(tmp_path, [("ACG", (30, 0, 0), (24, 0, 0)), ("ACC", (30, 0, 0), (9, 0, 0))])
    assert cli(run.path, "--count", "--min-confidence", 0.2, "--min-families", 30).stdout == "2\n"
    assert cli(run.path, "--count", "--min-confidence", 0.7, "--bls", "12.5%, 90").stdout == "1\n"
    assert cli(run.path, "--count", "--top", 1).stdout == "1\n"


@pytest.mark.parametrize("options", [(), ("--top", 3), ("--min-families", 5)])
def test_an_empty_table_gives_only_a_header(tmp_path, options):
    run = store(tmp_path / "run", [])
    assert cli(run.path, *options).stdout.count("\n") == 1
    assert cli(run.path, *options, "--count").stdout == "0\n"
    cli(run.path, *options, "-o", tmp_path / "none.parquet")
    assert pq.read_table(tmp_path / "none.parquet").shape == (0, 10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--bls", "50,60"), "no BLS threshold 60; it has 12.5,50,90"),
        (("--bls", "high"), "give percentages"),
        (("--bls", ""), "at least one"),
        (("--min-families", 2), "looser than the run's 3"),
        (("--min-families", 0), "at least 1"),
        (("--min-confidence", 0), "looser than the run's 0.2"),
        (("--min-confidence", 90), "from 0 to 1"),
        (("--min-confidence", "nan"), "from 0 to 1"),
        (("--min-length", 2), "looser than the run's 3"),
        (("--max-length", 9), "looser than the run's 8"),
        (("--max-length", 2), "only those of 3 to 8"),
        (("--min-length", 7, "--max-length", 5), "--min-length must be"),
        (("--max-degenerate", 3), "looser than the run's 2"),
        (("--match", "ACGTACGTA"), "only those of 3 to 8"),
        (("--match", "AC.T"), "IUPAC letters"),
        (("--top", 0), "at least 1"),
    ],
)
def test_refusals_write_nothing(run, tmp_path, options, message):
    narrow = replace(SETTINGS, min_length=3, max_length=8, max_degenerate=2)
    replace(run, settings=narrow).write_manifest()
    earlier = tmp_path / "earlier.tsv"
    earlier.write_text("kept")
    for output in ((), ("-o", earlier)):
        result = cli(run.path, *options, *output)
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr
    assert earlier.read_text() == "kept"


def test_the_table_is_not_overwritten(run):
    assert "would overwrite an input" in cli(run.path, "-o", run.table_parts[0]).stderr


@pytest.mark.parametrize("damage", ["missing", "cut off", "changed"])
def test_a_damaged_table_is_named(run, damage):
    part = run.table_parts[0]
    data = part.read_bytes()
    part.unlink()
    if damage == "cut off":
        part.write_bytes(data[:-20])
    elif damage == "changed":
        motif = next(row[0] for row in random_rows(0) if len(row[0]) > 6).encode()
        part.write_bytes(data.replace(motif, b"A" * len(motif)))
    result = cli(run.path)
    assert result.exit_code == 1
    assert result.stderr.count("\n") == 1
    assert TABLE_FOLDER in result.stderr
