"""Stretches to mask, from a BED, GFF, RepeatMasker .out or UCSC rmsk file."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.formats.bed import MOST_TITLE_LINES, is_title
from blsspeller.formats.gff import parse_rows, parse_span
from blsspeller.formats.text import open_text

_WHOLE_SEQUENCES = ("region", "chromosome", "contig", "scaffold", "supercontig")
_HEADER_WORDS = ("track", "browser", "sw", "score", "bit", "chrom", "chromosome", "there")


def read_repeats(path: Path) -> Iterator[tuple[str, int, int]]:
    """Each row's chromosome, start and end: 0-based and half-open. The content tells the format."""
    with open_text(path) as file:
        if not (top := file.readline()):
            raise InputError("the file is empty", path)
        lines = (item for item in enumerate(chain([top], file), 1) if _is_data(item[1]))
        head = list(islice(lines, MOST_TITLE_LINES + 1))
        if not head:
            return
        skipped = next((i for i, (_, line) in enumerate(head) if not _is_title(line)), 0)
        layout = _layout(head[skipped][1], path, head[skipped][0])
        rows = chain(head[skipped:], lines)
        if layout is None:
            for _, chromosome, _, row_type, start, end, _, _ in parse_rows(rows, path):
                if row_type not in _WHOLE_SEQUENCES:
                    yield chromosome, start, end
            return
        column, origin = layout
        for number, line in rows:
            cells = line.split(None, column + 3)
            if len(cells) < column + 3:
                raise InputError("this row has no chromosome, start and end", path, number)
            start, end = parse_span(cells[column + 1], cells[column + 2], path, number, origin)
            yield cells[column], start, end


def _is_data(line: str) -> bool:
    words = line.split(None, 1)
    return bool(words) and words[0][0] != "#" and words[0].lower() not in _HEADER_WORDS


def _is_title(line: str) -> bool:
    """The rows of every format here have two numbers side by side, or many tabs."""
    words = line.split()
    return line.rstrip().count("\t") < 7 and all(is_title(words[i:]) for i in range(len(words) - 2))


def _layout(line: str, path: Path, number: int) -> tuple[int, int] | None:
    """The chromosome's column, which start and end follow, and the first position. None is GFF."""
    cells = line.split()
    if len(cells) >= 14 and cells[7].startswith("("):
        return 4, 1  # RepeatMasker
    if len(cells) >= 16 and cells[9] in ("+", "-") and "".join(cells[:5]).isdigit():
        return 5, 0  # UCSC
    if len(cells) >= 3 and cells[1].isdigit() and cells[2].isdigit():
        return 0, 0  # BED
    if len(cells) >= 8:
        return None
    raise InputError("this is not a row of a BED, GFF or RepeatMasker .out file", path, number)
