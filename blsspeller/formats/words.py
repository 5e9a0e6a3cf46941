"""Lists of IUPAC words."""

import re
from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.formats.table import read_table
from blsspeller.formats.text import excerpt
from blsspeller.iupac import LETTERS

MAX_LINES = 1_000_000

_COLUMN_NAMES = ("motif", "word", "motifs", "words")
_SEPARATOR = re.compile(r"[\s,;]+")
_LETTERS = frozenset(LETTERS)


def read_words(path: Path | str) -> list[str]:
    """Read a plain list of words, or the `motif` column of a table such as `filter` writes.

    Each word comes once, in upper case with T for U, in the order and on the strand of the file.
    """
    table = read_table(path, _COLUMN_NAMES, header_optional=True, max_lines=MAX_LINES)
    column = table.column(*_COLUMN_NAMES) if table.header else None
    words: dict[str, None] = {}
    for row in table.rows:
        cells = _SEPARATOR.split(" ".join(row.cells)) if column is None else [row.cells[column]]
        for cell in filter(None, cells):
            word = cell.upper().replace("U", "T")
            if not _LETTERS.issuperset(word):
                raise InputError(
                    f"{excerpt(cell)} is not a word of IUPAC letters ({LETTERS}); "
                    "give only words, or a table with a column named motif",
                    path,
                    row.line,
                )
            words[word] = None
    if not words:
        raise InputError("the file lists no words", path)
    return list(words)
