import sys
from dataclasses import replace
from itertools import islice

import pytest
from click.testing import CliRunner

from benchmarks import commands
from benchmarks.generate import Shape, endless_families, species_tree, write_set
from benchmarks.measure import measure
from benchmarks.peer import peer_text
from blsspeller.cli import main
from blsspeller.family import Family, Gene
from blsspeller.formats.families import read_families
from blsspeller.formats.newick import parse_tree, read_tree


def test_a_smaller_set_is_the_start_of_a_larger_one(tmp_path):
    shape = Shape(tree=4, families=150, extra_paralogs=0.6, absent_share=0.25)
    write_set(tmp_path, replace(shape, families=30))
    tree = read_tree(tmp_path / "species.nwk")
    families = list(islice(endless_families(shape, species_tree(shape, 0), 0), 150))
    assert read_families(tmp_path / "families.fa", tree=tree) == families[:30]
    assert sum(len(family.genes) for family in families) / 150 == pytest.approx(3.6, abs=0.3)


def test_the_peer_gets_plain_letters_and_a_scaled_tree():
    genes = (Gene("a1", "A", "acV-"), Gene("c", "C", "ACGT"), Gene("a2", "A", "TTTT"))
    text = peer_text(Family("f", genes), parse_tree("((A:1,B:1)x:1,C:1);"), 4)
    assert text == "f\n(A:0.5,C:0.25);\n2\na1 a2\tA\nACN- TTTT\nc\tC\nACGT\n"


def test_cost_takes_in_the_children():
    burn = "import time\nwhile time.process_time() < 0.2: pass"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {burn!r}])"
    assert measure([sys.executable, "-c", parent]).cpu_seconds >= 0.19


def test_the_table_of_commands_has_the_chosen_rows():
    arguments = ["compare", "discover", "gene-trees", "--scale=0.02"]
    result = CliRunner().invoke(commands.main, arguments, catch_exceptions=False)
    header, _, *rows = (line.split(" | ") for line in result.stdout.splitlines()[2:])
    assert [row[0] for row in rows] == ["| discover, gene-trees", "| compare, gene-trees"]
    assert all(len(row) == len(header) and float(row[2]) > 0 for row in rows)


def test_every_command_is_timed():
    assert set(main.list_commands(None)) <= set(commands.COMMANDS)
