"""The motifs that a user names: words or matrices, told apart by the content."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.files import StrPath
from blsspeller.formats.motifs import read_motifs
from blsspeller.formats.text import open_text
from blsspeller.formats.words import read_words
from blsspeller.motif import Motif

_MATRIX_LINE = re.compile(r"\s*(>|MEME version|letter-probability matrix)", re.IGNORECASE)
_TELLING_LINES = 200


def read_query(path: StrPath) -> Sequence[str | Motif]:
    """Read a MEME or JASPAR file, a table with a `motif` column, or a list of IUPAC words."""
    path = Path(path)
    if not path.exists() or path.is_file() or path.is_dir():
        return _read(path)
    with path.open("rb") as pipe, tempfile.NamedTemporaryFile() as copy:  # to be read twice
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        try:
            return _read(Path(copy.name))
        except InputError as error:
            raise InputError(error.cause, path, error.line) from error


def read_as_matrices(path: StrPath) -> list[Motif]:
    """Like `read_query`, with each word turned into its matrix."""
    return [Motif.from_word(m) if isinstance(m, str) else m for m in read_query(path)]


def _read(path: Path) -> Sequence[str | Motif]:
    with open_text(path) as lines:
        has_matrices = any(map(_MATRIX_LINE.match, islice(lines, _TELLING_LINES)))
    if has_matrices:
        return read_motifs(path)
    try:
        return read_words(path)
    except InputError as error:
        cause = f"expected MEME, JASPAR or words, but {error.cause}"
        raise InputError(cause, path, error.line) from error
