"""Savings that no result shows."""

import subprocess
import sys
from dataclasses import replace
from math import comb

import pytest

from blsspeller.corpus import encode
from blsspeller.discovery import pilot, windows
from blsspeller.discovery.strands import Strands
from blsspeller.parallel import Resources, open_executor
from tests.random_input import random_case
from tests.reference import reference_table
from tests.test_kernel import fast_table


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("cli.align turnover.align promoters.prepare", "scipy pyarrow matplotlib tqdm"),
        ("api", "matplotlib distributed"),
    ],
)
def test_slow_libraries_are_imported_only_where_needed(modules, unwanted):
    imports = ", ".join(f"blsspeller.{name}" for name in modules.split())
    command = [sys.executable, "-c", f"import sys, {imports}; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not set(loaded) & set(unwanted.split())


def test_every_sample_size_seldom_misses_the_median():
    for size, (low, high) in pilot.WINDOW_RANKS.items():
        missing = [*range(low + 1), *range(high + 1, size + 1)]
        assert sum(comb(size, below) for below in missing) / 2**size < 1 / 3e6


@pytest.mark.parametrize("size", pilot.WINDOW_RANKS)
def test_the_sample_size_changes_no_result(size, monkeypatch, tmp_path):
    monkeypatch.setattr(pilot, "FEW_WORDS", 0)
    monkeypatch.setattr(pilot, "LISTING_A_WORD", 1e9)
    monkeypatch.setattr(pilot, "_sample_size", lambda *_: size)
    monkeypatch.setattr(windows.Windows, "with_fewer_bins", lambda self, _: self)
    case = random_case(size, effort=10_000, min_families=1, min_confidence=0)
    with open_executor(Resources(jobs=1, quiet=True)) as executor:
        table = fast_table(*case, tmp_path, executor)
    assert table and table == reference_table(*case)


def test_tasks_share_scorers_only_for_the_same_trees_and_thresholds():
    families, tree, settings = random_case(0, effort=1000)
    one, same = (Strands.of(encode(families, tree, settings), settings) for _ in range(2))
    assert one.scorers() is same.scorers()
    assert one.scorers() is not replace(one, fractions=one.fractions / 2).scorers()
    assert one.scorers() is not replace(one, branch_lengths=one.branch_lengths + 1).scorers()
