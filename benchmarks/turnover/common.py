"""What the turnover benchmarks share."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks.measure import Cost, measure

SHARED = Path(__file__).resolve().parents[3] / "shared"
FLY = SHARED / "data" / "fly" / "simulated"


def blsspeller(*arguments: object) -> Cost:
    return measure([sys.executable, "-m", "blsspeller", *arguments])


def header(*cells: str) -> None:
    row(*cells)
    click.echo("|---" * len(cells) + "|")


def row(*cells: object) -> None:
    texts: Sequence[str] = [f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells]
    click.echo(f"| {' | '.join(texts)} |")
