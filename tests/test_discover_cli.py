"""`discover` as a command: what it says, and how it meets bad input."""

import gzip
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from blsspeller.cli import main

TREE = "((A:0.1,B:0.1):0.3,C:0.5);\n"
FASTA = "".join(
    f">{species}{number} species={species} family=f{number}\nGATTACAG{tail}\n"
    for number in range(3)
    for species, tail in zip("ABC", ("AC", "CC", "TG"), strict=True)
)
SPELLER = "f\n(A:1,B:1);\n2\na\tA\nGATTACA\nb\tB\nGATTACA\n"
SMALL = "--max-length 7 --max-degenerate 0 --min-families 3 --jobs 1"
DISCOVER = f"discover in.fa --tree tree.nwk -o run {SMALL}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.fa").write_text(FASTA)
    Path("tree.nwk").write_text(TREE)


def cli(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_run_reports_on_stderr_and_stands_alone():
    result = cli(DISCOVER)
    assert (result.exit_code, result.stdout) == (0, "")
    for part in ("3 families", "95% needs 3", "Kept 5 motifs", "GATTACA", "Next: blsspeller"):
        assert part in result.stderr
    Path("in.fa").unlink()
    Path("tree.nwk").unlink()
    shutil.move("run", "moved")
    rows = cli("filter moved --match TGTAATC").stdout.splitlines()
    assert rows[1:] == ["GATTACA" + "\t3\t0\t1.000000" * 6]


def test_listed_words_come_from_a_file():
    Path("words.txt").write_text("tgtaatc\r\nCCCC\r\n")
    assert cli(f"{DISCOVER} --words words.txt").exit_code == 0
    rows = [line.split("\t")[:2] for line in cli("filter run").stdout.splitlines()[1:]]
    assert rows == [["CCCC", "0"], ["GATTACA", "3"]]


def test_a_dry_run_leaves_nothing():
    assert "Estimate" in cli(f"{DISCOVER} --dry-run").stdout
    assert sorted(path.name for path in Path().iterdir()) == ["in.fa", "tree.nwk"]


def test_a_finished_run_is_replaced_only_by_force():
    cli(DISCOVER)
    before = contents("run")
    refused = cli(f"{DISCOVER} --min-length 7")
    assert refused.exit_code
    assert "--force" in refused.stderr
    assert contents("run") == before
    assert cli(f"{DISCOVER} --min-length 7 --force").exit_code == 0
    assert cli("filter run --count").stdout == "2\n"


def test_an_unfinished_run_is_not_read():
    cli(DISCOVER)
    Path("run/run.json").unlink()
    result = cli("filter run")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "not a finished run" in result.stderr


BAD_FILES = {
    "empty": ("in.fa", "", "", ["in.fa"]),
    "unknown species": ("in.fa", FASTA.replace("=C", "=Z"), "", ["in.fa, line 5", "Z"]),
    "repeated gene": (
        "in.fa",
        FASTA.replace(">B0", ">A0").replace("=B", "=A"),
        "",
        ["in.fa, line 3", "A0"],
    ),
    "protein": ("in.fa", FASTA.replace("GATTACAGCC", "MEEPQLLF"), "", ["in.fa, line 4", "protein"]),
    "cut-off gzip": ("in.fa", gzip.compress(FASTA.encode())[:-12], "", ["in.fa", "cut"]),
    "cut-off family": ("in.fa", SPELLER[:-12], "", ["in.fa, line", "cut"]),
    "unequal rows": ("in.fa", FASTA.replace("CC\n", "\n"), "--mode ab", ["in.fa, line", "f0"]),
    "missing length": ("tree.nwk", TREE.replace("B:0.1", "B"), "", ["tree.nwk, line 1", "length"]),
    "negative length": (
        "tree.nwk",
        TREE.replace(":0.5", ":-0.5"),
        "",
        ["tree.nwk, line 1", "negative"],
    ),
    "repeated leaf": ("tree.nwk", TREE.replace("C:", "C:1,A:"), "", ["tree.nwk, line 1", "A"]),
    "cut-off tree": ("tree.nwk", TREE[:15], "", ["tree.nwk"]),
    "bad word": ("words.txt", "ACGT\nACXT\n", "--words words.txt", ["words.txt, line 2", "ACXT"]),
    "long word": ("words.txt", "ACGT" * 5, "--words words.txt", ["words.txt", "16"]),
}


@pytest.mark.parametrize(("name", "content", "options", "told"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_gets_one_line_and_loses_nothing(name, content, options, told):
    cli(DISCOVER)
    before = contents("run")
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    result = cli(f"{DISCOVER} --force {options}")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1), result.stderr
    assert all(part in result.stderr for part in told), result.stderr
    assert contents("run") == before


@pytest.mark.parametrize(
    "options",
    [
        "--min-length 8",
        "--min-length 0",
        "--max-length 17",
        "--max-degenerate 5",
        "--bls 0,50",
        "--bls 101",
        "--bls nan",
        "--bls " + ",".join(map(str, range(1, 18))),
        "--min-families 0",
        "--min-confidence 70",
        "--alphabet protein",
        "--memory lots",
        "--jobs 0",
    ],
)
def test_impossible_options_are_refused_before_any_work(options):
    result = cli(f"{DISCOVER} {options}")
    assert result.exit_code == 2
    assert options.split()[0] in result.stderr.splitlines()[-1]
    assert not Path("run").exists()
