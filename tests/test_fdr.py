import csv
import io
import random
import shlex
import shutil
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import pairwise, product

import pytest
from click.testing import CliRunner

from blsspeller.cli import main
from blsspeller.discovery import fdr
from blsspeller.discovery.discover import discover
from blsspeller.discovery.fdr import estimate_fdr, stored_fdr_tables
from blsspeller.discovery.nulls import Null, shuffled
from blsspeller.discovery.run import Run
from blsspeller.discovery.settings import Settings
from blsspeller.formats.newick import format_tree
from blsspeller.iupac import degeneracy
from blsspeller.parallel import Resources
from tests.random_input import random_case
from tests.reference import passes, reference_table

SERIAL = Resources(jobs=1, quiet=True)
SMALL = Settings(
    min_length=5, max_length=6, max_degenerate=1, alphabet="n", bls=(50, 95), min_families=5
)


def make_run(folder, families, tree, settings):
    """Families with a tree of their own go into BLSSpeller's format, and the rest into FASTA."""
    (folder / "in").mkdir()
    for number, family in enumerate(families):
        if family.tree:
            lines = [family.name, format_tree(family.tree), str(len(family.genes))]
            lines += [f"{gene.id}\t{gene.species}\n{gene.sequence}" for gene in family.genes]
        else:
            lines = [f">{g.id} species={g.species}\n{g.sequence}" for g in family.genes]
        (folder / "in" / f"{number:03}").write_text("\n".join(lines) + "\n")
    if tree:
        (folder / "tree").write_text(format_tree(tree))
    return discover(
        folder / "in",
        folder / "run",
        tree=tree and folder / "tree",
        settings=settings,
        resources=SERIAL,
    )


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Unrelated promoters, half of which share one motif."""
    folder, rng = tmp_path_factory.mktemp("planted"), random.Random(0)
    with (folder / "in.fa").open("w") as file:
        for number, species in product(range(60), "ABC"):
            letters = "".join(rng.choices("ACGT", k=60)) + "CGGGTAA" * (number % 2)
            file.write(f">{species}|{number} family=f{number}\n{letters}\n")
    (folder / "tree").write_text("((A:1,B:1):1,C:2);")
    discover(
        folder / "in.fa", folder / "run", tree=folder / "tree", settings=SMALL, resources=SERIAL
    )
    return folder


@pytest.fixture
def run(planted, tmp_path):
    return Run.open(shutil.copytree(planted / "run", tmp_path / "my run"))


@pytest.fixture
def counted(monkeypatch):
    """A list that grows by one for each shuffled copy."""
    calls = []

    def counting(*arguments):
        calls.append(arguments)
        return shuffled(*arguments)

    monkeypatch.setattr(fdr, "shuffled", counting)
    return calls


def invoke(run, *options, status=0):
    result = CliRunner().invoke(main, ["fdr", str(run.path), "-j", "1", *map(str, options)])
    assert result.exit_code == status, result.output
    return result


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text), delimiter="\t"))


def decoded(run, corpus):
    text = "".join("ACGTN"[code] for code in corpus.codes)
    rows = (text[start : end - 1] for start, end in pairwise(corpus.gene_starts))
    return [
        replace(family, genes=tuple(replace(gene, sequence=next(rows)) for gene in family.genes))
        for family in run.families
    ]


def brute_force(families, tree, settings, cells):
    """Kept motifs by cell, length and degeneracy."""
    kept = Counter()
    for word, scores in reference_table(families, tree, settings).items():
        for min_families, min_confidence, min_bls in cells:
            kept[min_families, min_confidence, min_bls, len(word), degeneracy(word)] += any(
                percent >= min_bls and passes(f, background, min_families, min_confidence)
                for percent, f, background in zip(settings.bls, *scores, strict=True)
            )
    return kept


@pytest.mark.parametrize("seed", range(1, 13))
def test_tables_equal_the_reference(tmp_path, seed):
    grid = "paper" if seed % 3 == 0 else "run"
    families, tree, settings = random_case(
        seed, effort=25_000, species=4, bls=(20, 50, 80), min_confidence=0.2
    )
    run = make_run(tmp_path, families, tree, settings)
    kind = "bases" if seed % 4 < 2 else {"af": "genes", "ab": "columns"}[settings.mode]
    null = Null(kind, seed % 3 if kind == "bases" else None, seed)
    table = estimate_fdr(
        run, null=kind, order=null.order, seed=seed, replicates=2, grid=grid, resources=SERIAL
    )
    if grid == "paper":
        settings = replace(settings, bls=Settings().bls, min_families=1, min_confidence=0.5)
        cells = list(product((1, 10, 20), (0.5, 0.7, 0.9), (15, 70, 95)))
    else:
        least = (settings.min_families, 10, 20, 50, 100)
        cells = list(product(least, (0.2, 0.5, 0.7, 0.9), settings.bls))
    real = brute_force(families, tree, settings, cells)
    nulls = Counter()
    for replicate in (1, 2):
        copy = shuffled(run.corpus, run.families, settings, null, replicate)
        nulls += brute_force(decoded(run, copy), tree, settings, cells)

    split = {
        (r.min_families, r.min_confidence, r.min_bls, r.length, r.degenerate): r
        for r in table.rows(by_length=True)
    }
    assert Counter({key: row.real for key, row in split.items()}) == real
    assert Counter({key: 2 * row.null for key, row in split.items()}) == nulls
    for cell, row in zip(cells, table.rows(), strict=True):
        kept, false = (sum(n for key, n in c.items() if key[:3] == cell) for c in (real, nulls))
        assert (row.min_families, row.min_confidence, row.min_bls) == cell
        assert (row.real, row.null) == (kept, false / 2)
        assert row.fdr == (min(1, false / 2 / kept) if kept else None)


def test_the_table_and_the_command_to_paste(run):
    result = invoke(run)
    rows = rows_of(result.stdout)
    assert list(rows[0]) == ["min_families", "min_confidence", "min_bls", "real", "null", "fdr"]
    assert [tuple(row.values())[:3] for row in rows] == list(
        product(("5", "10", "20", "50", "100"), ("0.7", "0.9"), ("50", "95"))
    )
    assert int(rows[0]["real"]) == run.totals.motifs
    assert all((row["fdr"] == "NA") == (row["real"] == "0") for row in rows)
    most = max(int(r["real"]) for r in rows if r["fdr"] != "NA" and float(r["fdr"]) <= 0.01)
    assert 0 < most < run.totals.motifs
    _, *command = shlex.split(result.stderr.splitlines()[-1])
    listed = [row["motif"] for row in rows_of(CliRunner().invoke(main, command).stdout)]
    assert len(listed) == most
    assert "ACCCG" in listed


def test_advice_never_gives_a_filter_that_the_run_would_refuse(run):
    messages = invoke(run, "--grid", "paper", "--target", "1").stderr
    assert (
        "`discover` with --min-families 1 --min-confidence 0.5 --bls 15,50,60,70,90,95" in messages
    )
    _, *command = shlex.split(messages.splitlines()[-1])
    assert command[2:] == ["--min-families", "10", "--min-confidence", "0.7", "--bls", "95"]
    assert CliRunner().invoke(main, command).exit_code == 0


def test_advice_where_no_setting_is_good_enough(run):
    table = estimate_fdr(run, resources=SERIAL)
    noisy = replace(table, null_counts=table.real_counts[None] * 2)
    assert "No setting is within an FDR of 1%" in fdr.advice(noisy, run, 0.01)
    empty = replace(table, real_counts=table.real_counts * 0)
    assert "keeps no motif" in fdr.advice(empty, run, 0.01)


def test_each_null_is_counted_once(run, counted, tmp_path):
    assert stored_fdr_tables(run) == []
    first = invoke(run).stdout
    assert invoke(run, "--target", "0.5", "--order", "1").stdout == first
    invoke(run, "--by-length", "-o", tmp_path / "split.tsv")
    split = rows_of((tmp_path / "split.tsv").read_text())
    assert [(row["length"], row["degenerate"]) for row in split[:4]] == list(product("56", "01"))
    assert sum(int(row["real"]) for row in split[:4]) == run.totals.motifs
    assert len(counted) == 1
    assert invoke(run, "--replicates", 3).stdout != first
    assert invoke(run).stdout == first
    assert len(counted) == 3
    assert invoke(run, "--force").stdout == first
    assert invoke(run, "--seed", 1).stdout != first
    moved = Run.open(run.path.rename(tmp_path / "moved"))
    stored = stored_fdr_tables(moved)
    assert [(table.null.seed, table.replicates) for table in stored] == [(0, 3), (1, 1)]
    assert stored[0].rows() == estimate_fdr(moved, replicates=3).rows()
    assert len(counted) == 5


def test_workers_count_the_same(run):
    serial = estimate_fdr(run, resources=SERIAL).rows(by_length=True)
    pool = Resources(jobs=2, force=True, quiet=True)
    assert estimate_fdr(run, resources=pool).rows(by_length=True) == serial


def test_damaged_or_foreign_counts_are_made_again(run, counted):
    first = invoke(run).stdout
    [path] = run.path.glob("nulls/*bases*/counts.json")
    for damage in (lambda text: text[:99], lambda text: text.replace("[0,0,", "[7,0,")):
        path.write_text(damage(path.read_text()))
        assert stored_fdr_tables(run) == []
        assert invoke(run).stdout == first
    assert len(counted) == 3
    assert stored_fdr_tables(replace(run, input_checksum="of other input")) == []


def test_an_interrupted_null_resumes(run, monkeypatch):
    def interrupt(count, counted_run, selections):
        if counted_run.path != run.path:
            raise KeyboardInterrupt
        return count(counted_run, selections)

    with monkeypatch.context() as patch:
        patch.setattr(fdr, "count_by_shape", partial(interrupt, fdr.count_by_shape))
        assert invoke(run, status=130).stdout == ""
    assert stored_fdr_tables(run) == []
    resumed = invoke(run)
    assert "Resuming" in resumed.stderr
    assert resumed.stdout == invoke(run, "--force").stdout


def test_nulls_go_when_the_run_is_replaced(run, planted):
    invoke(run)
    force = replace(SERIAL, force=True)
    discover(
        planted / "in.fa",
        run.path,
        tree=planted / "tree",
        settings=SMALL,
        words=["ACCCG"],
        resources=force,
    )
    assert not (run.path / "nulls").exists()
    assert "made with --words" in invoke(run, status=2).stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--replicates", 0], "--replicates must be"),
        (["--target", 5], "--target must be"),
        (["--target", "nan"], "--target must be"),
        (["--order", 9], "--order must be"),
        (["--null", "genes", "--order", 2], "--order is for"),
        (["--null", "columns"], "needs aligned input"),
        (["-o", "RUN/run.json"], "would overwrite an input"),
    ],
)
def test_bad_options_are_refused_before_any_work(run, options, cause):
    options = [str(option).replace("RUN", str(run.path)) for option in options]
    assert cause in invoke(run, *options, status=2).stderr
    assert not (run.path / "nulls").exists()
