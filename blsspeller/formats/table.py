"""Tables as people and spreadsheets save them, read by their header."""

import csv
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

from blsspeller.errors import InputError
from blsspeller.files import open_output
from blsspeller.formats.text import excerpt, open_text

MAX_LINES = 20_000_000

_SEPARATORS = "\t,; "
_SEPARATOR = re.compile(f"[{_SEPARATORS}]")
_HEADER_WITHIN = 200
"""Lines."""

_FORMULA = re.compile(r"[=@]|[-+].*[(|!]")

csv.field_size_limit(2**31 - 1)  # a cell may list the genes of a huge orthogroup


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: tuple[str, ...]
    """Without outer spaces. Under a header there is one for each column."""


@dataclass(frozen=True)
class Table:
    path: Path
    header: tuple[str, ...]
    """As the file spells it, or empty where an optional header is absent."""
    rows: list[Row]

    def find(self, *names: str) -> int | None:
        """The column that has the first of these names to occur, in any letter case."""
        keys = [_key(cell) for cell in self.header]
        for name in names:
            if keys.count(_key(name)) > 1:
                raise InputError(f"two columns are named {name}", self.path)
            if _key(name) in keys:
                return keys.index(_key(name))
        return None

    def column(self, *names: str) -> int:
        """Like `find`, for a column that must be there."""
        index = self.find(*names)
        if index is None:
            raise InputError(f"there is no column named {' or '.join(names)}", self.path)
        return index


def read_table(
    path: Path | str,
    *required: str | Sequence[str],
    header_optional: bool = False,
    literal: Container[str] = (),
    max_lines: int = MAX_LINES,
) -> Table:
    """Read a table with tabs, commas, semicolons or spaces between its cells.

    Each of `required` is a column's name, or a list of its other names. The header is the first
    row that has them all; what stands above it is a title. Empty rows and `#` comments are
    skipped. A first cell that is in `literal` is a name, though it starts with `#` or a quote.
    For example:

        table = read_table(path, "species", ["genome", "fasta"])
        genome = table.column("genome", "fasta")
        genomes = [row.cells[genome] for row in table.rows]
    """
    path = Path(path)
    with open_text(path) as file:
        lines = list(islice(file, max_lines + 1))
    if len(lines) > max_lines:
        raise InputError(f"the file has more than {max_lines:,} lines, which is the limit", path)
    if literal:
        lines = [_with_name_quoted(line, literal) if line[0] in '#"' else line for line in lines]
    filled = [line for line in lines[:_HEADER_WITHIN] if line.strip(_SEPARATORS + '"\n')]
    if not filled:
        raise InputError("the file is empty", path)
    wanted = [[names] if isinstance(names, str) else names for names in required]
    usual = _usual_separator(filled)
    if found := _find_header(lines, wanted, _SEPARATORS if usual == " " else _SEPARATORS[:-1]):
        start, separator, header = found
        rows = _rows(lines, start + 1, separator, path)
        return Table(
            path, header, [_fitted(row, header, path) for row in rows if row.cells != header]
        )
    if not header_optional:
        columns = ", ".join(" or ".join(names) for names in wanted)
        raise InputError(
            f"no row names the columns {columns}; the file starts {excerpt(filled[0].strip())}",
            path,
        )
    return Table(path, (), list(_rows(lines, 0, usual, path)))


def write_table(
    path: Path | str | None, header: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    """Write TSV, to stdout for None."""
    with open_output(path) as stream:
        write_rows(stream, [header])
        write_rows(stream, rows)


def write_rows(stream: IO[str], rows: Iterable[Iterable[object]]) -> None:
    """Text that a spreadsheet would run gets a leading quote. No row reads as a comment."""
    plain, quoting = (
        csv.writer(stream, delimiter="\t", lineterminator="\n", quoting=rule)
        for rule in (csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC)
    )
    for row in rows:
        cells = [f"'{cell}" if type(cell) is str and _FORMULA.match(cell) else cell for cell in row]
        (quoting if str(cells[0]).startswith("#") else plain).writerow(cells)


def as_given(cell: str) -> str:
    """A cell without the quote that `write_rows` may have added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _with_name_quoted(line: str, names: Container[str]) -> str:
    name = _SEPARATOR.split(line, 1)[0]
    return '"' + name.replace('"', '""') + '"' + line[len(name) :] if name in names else line


def _usual_separator(lines: list[str]) -> str:
    rows = [line.strip() for line in lines if line[0] != "#"]
    for separator in _SEPARATORS:
        has_it = [separator in row for row in rows]
        if 2 * sum(has_it) >= len(rows) or (separator == "\t" and has_it[-1]):  # below a long title
            return separator
    return " "


def _find_header(
    lines: list[str], wanted: list[Sequence[str]], separators: str
) -> tuple[int, str, tuple[str, ...]] | None:
    """Its index, separator and cells. A comment or a row of spaced words is the last resort."""
    headers = []
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in sorted(separators, key=lambda mark: (mark == " ", -line.count(mark))):
            cells = _trimmed(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
            keys = set(map(_key, cells))
            if cells and all(keys.intersection(map(_key, names)) for names in wanted):
                if separator != " " and line[0] != "#":
                    return index, separator, cells
                if cells[0] != "#" or separator != " ":
                    headers.append((index, separator, cells))
                break
    return headers[-1] if headers else None


def _rows(lines: list[str], start: int, separator: str, path: Path) -> Iterator[Row]:
    uncommented = ("\n" if line[0] == "#" else line.rstrip(" \n") + "\n" for line in lines[start:])
    reader = csv.reader(uncommented, delimiter=separator, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for raw in reader:
            if cells := _trimmed(raw):
                yield Row(line, cells)
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"a quoted cell is not closed rightly ({error})", path, line) from error


def _trimmed(raw: list[str]) -> tuple[str, ...]:
    cells = [cell.strip() for cell in raw]
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)


def _fitted(row: Row, header: tuple[str, ...], path: Path) -> Row:
    missing = len(header) - len(row.cells)
    if missing < 0:
        raise InputError(
            f"the row has {len(row.cells)} cells, but the header has {len(header)}", path, row.line
        )
    return Row(row.line, row.cells + ("",) * missing) if missing else row


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.lstrip("#").strip().casefold())
