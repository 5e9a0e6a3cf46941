"""Markdown tables, printed a row at a time so that a long benchmark shows what it has."""

import click


def print_header(*names: str) -> None:
    click.echo()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: object) -> None:
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    click.echo(f"| {' | '.join(texts)} |")
