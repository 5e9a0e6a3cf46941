"""BED files: 0-based, half-open intervals."""

import re
from array import array
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from blsspeller.errors import InputError
from blsspeller.formats.text import excerpt, open_text

NO_NAME = "."
MAX_COORDINATE = 2**40
MOST_TITLE_LINES = 20

_HEADINGS = ("track", "browser")
_PADDING = ' "\n'
_COORDINATE = re.compile(r"\d{1,15}(\.0)?|\d(\.\d+)?e\+[01]\d")
"""As pandas and R write whole numbers."""
_SPREADSHEET_NUMBER = re.compile(r"\d\.?(\d*)E\+([01]\d)")
_NUMBER = re.compile(r"[-+]?\d[\d.,eE+]*")
_ROWS_PER_WRITE = 1 << 18


@dataclass(frozen=True, kw_only=True)
class Intervals:
    """The first four columns of a BED file. Each distinct text is stored once, and numbered."""

    chromosomes: tuple[str, ...]
    names: tuple[str, ...]
    chromosome_ids: NDArray[np.int64]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    name_ids: NDArray[np.int64]
    source: str = "the intervals"
    """What messages call them."""

    def __len__(self) -> int:
        return len(self.starts)


def read_bed(path: Path | str, literal: Container[str] = ()) -> Intervals:
    """Read BED3 or wider, parted by tabs, spaces or commas. Rows without a name get NO_NAME.

    A title or a header may stand above the rows. Chromosomes in `literal` are taken as they stand,
    though they look like a comment or a quoted cell: BED has no way to escape a name.
    """
    chromosomes: dict[str, int] = {}
    names: dict[str, int] = {}
    cells = array("q")
    titles: list[InputError] = []
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            fields = line.split("\t", 4)
            try:
                start, end = int(fields[1]), int(fields[2])
            except (ValueError, IndexError):
                fields = _loose_fields(line)
                if _is_no_data(fields, is_first=not cells):
                    continue
                found = [n for n in map(parse_coordinate, fields[1:3]) if n is not None]
                if len(found) < 2:
                    cause = (
                        f"expected a chromosome, a start and an end, found {excerpt(line.strip())}"
                    )
                    if cells or not is_title(fields):
                        raise InputError(cause, path, number) from None
                    titles.append(InputError(cause, path, number))
                    if len(titles) > MOST_TITLE_LINES:
                        break
                    continue
                start, end = found
            is_literal = fields[0] in literal
            if line[0] == "#" and not is_literal:
                continue
            if not 0 <= start <= end < MAX_COORDINATE:
                raise InputError(f"{start} to {end} is no interval of a genome", path, number)
            name = (fields[3].strip(_PADDING) if len(fields) > 3 else "") or NO_NAME
            chromosome = fields[0] if is_literal else fields[0].strip(_PADDING)
            chromosome_id = chromosomes.setdefault(chromosome, len(chromosomes))
            cells.extend((chromosome_id, start, end, names.setdefault(name, len(names))))
    if titles and not cells:
        raise titles[0]
    chromosome_ids, starts, ends, name_ids = np.array(cells, dtype=np.int64).reshape(-1, 4).T
    return Intervals(
        chromosomes=tuple(chromosomes),
        names=tuple(names),
        chromosome_ids=chromosome_ids,
        starts=starts,
        ends=ends,
        name_ids=name_ids,
        source=str(path),
    )


def parse_coordinate(text: str) -> int | None:
    """A whole number, or None. A spreadsheet's 1.23E+02 is one, but 1.23E+06 has lost digits."""
    if shown := _SPREADSHEET_NUMBER.fullmatch(text):
        is_exact = len(shown[1]) >= int(shown[2])
    else:
        is_exact = bool(_COORDINATE.fullmatch(text))
    return int(float(text)) if is_exact and float(text).is_integer() else None


def is_title(fields: Sequence[str]) -> bool:
    """Whether a line above the rows is prose, and no damaged row, which would have its numbers."""
    return len(fields) < 2 or not all(map(_NUMBER.fullmatch, fields[1:3]))


def write_bed(stream: IO[bytes], table: Any) -> None:
    """Write the columns of a PyArrow table as they stand, such as the six of BED6.

    Text columns may be dictionaries. Several tables may be written to one stream.
    """
    import pyarrow as pa  # slow to import, and the readers do without
    import pyarrow.compute as pc

    for batch in table.to_batches(max_chunksize=_ROWS_PER_WRITE):
        rows = pc.binary_join_element_wise(*(c.cast(pa.string()) for c in batch.columns), "\t")
        if len(rows):
            whole = pa.ListArray.from_arrays([0, len(rows)], rows)
            stream.write(pc.binary_join(whole, "\n")[0].as_buffer())
            stream.write(b"\n")


def _loose_fields(line: str) -> list[str]:
    first_word = line.partition(" ")[0]
    marks = (mark for mark in ";," if first_word.count(mark) > 1)
    separator = "\t" if line.count("\t") > 1 else next(marks, None)
    return [field.strip(_PADDING) for field in line.split(separator)]


def _is_no_data(fields: list[str], *, is_first: bool) -> bool:
    if not any(fields) or fields[0].startswith("#") or fields[0].split(" ")[0].lower() in _HEADINGS:
        return True
    return is_first and len(fields) > 2 and "start" in fields[1].lower()
