"""Tables that give chromosomes a second name."""

from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.formats.table import read_table
from blsspeller.formats.text import excerpt


def read_chromosome_names(path: Path | str) -> dict[str, str]:
    """The new name of each old one, from a table's first two columns."""
    table = read_table(path, "old", "new", header_optional=True)
    old, new = (table.column("old"), table.column("new")) if table.header else (0, 1)
    names: dict[str, str] = {}
    for row in table.rows:
        if len(row.cells) < 2 or not (row.cells[old] and row.cells[new]):
            raise InputError("expected a chromosome's name and its new name", path, row.line)
        if names.setdefault(row.cells[old], row.cells[new]) != row.cells[new]:
            raise InputError(f"{excerpt(row.cells[old])} has two new names", path, row.line)
    return names


def read_aliases(path: Path | str | None) -> dict[str, str]:
    """Each name's other name, whichever column it is in."""
    names = {} if path is None else read_chromosome_names(path)
    return {new: old for old, new in names.items()} | names
