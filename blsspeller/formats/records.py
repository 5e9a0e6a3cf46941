"""What the readers of family files have in common."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.family import GAP, Gene
from blsspeller.formats.text import excerpt
from blsspeller.iupac import LETTERS
from blsspeller.tree import Tree

MAX_SEQUENCE_LENGTH = 10_000_000

_COMPRESSION_SUFFIXES = (".gz", ".bgz", ".bz2", ".xz", ".zst")
_READ = (LETTERS + LETTERS.lower() + "Uu-.").encode()
_KEPT = (LETTERS + LETTERS.lower() + "Tt" + GAP + GAP).encode()
_SPACES = b" \t\n"
_INVALID = 0
_CLEAN = bytes(_KEPT[_READ.index(byte)] if byte in _READ else _INVALID for byte in range(256))


@dataclass(slots=True)
class Draft:
    """A family as one file gives it, before it is checked against the rest of the input."""

    name: str
    path: Path
    tree: Tree | None = None
    is_tagged: bool = False
    """Named by `family=`, so that other files may add genes to it."""
    genes: list[Gene] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    """Where each gene starts."""

    def add(self, gene: Gene, line: int) -> None:
        if len(gene.sequence) > MAX_SEQUENCE_LENGTH:
            raise InputError(
                f"{excerpt(gene.id)} has {len(gene.sequence):,} letters; the limit is "
                f"{MAX_SEQUENCE_LENGTH:,} (`prepare` cuts promoters from whole genomes)",
                self.path,
                line,
            )
        self.genes.append(gene)
        self.lines.append(line)


def clean_sequence(lines: Collection[str], path: Path, line: int | Iterable[int]) -> str:
    """Join lines into the letters of a `Gene`. `line` numbers the first of them, or each."""
    letters = "".join(lines).encode().translate(_CLEAN, _SPACES)
    if _INVALID not in letters:
        return letters.decode()
    allowed = (_READ + _SPACES).decode()
    number, letter = next(
        (number, letter)
        for number, text in zip(count(line) if isinstance(line, int) else line, lines, strict=False)
        for letter in text
        if letter not in allowed
    )
    hint = ""
    if letter in "Xx":
        hint = "; write masked bases as N"
    elif letter == ">":
        hint = "; a header must start its line"
    elif letter.isalpha() or letter == "*":
        hint = "; is this a protein?"
    raise InputError(f"{letter!r} is no nucleotide code{hint}", path, number)


def uncompressed_name(path: Path) -> Path:
    """The file's name without its folder or a suffix such as .gz."""
    return Path(path.stem if path.suffix.lower() in _COMPRESSION_SUFFIXES else path.name)
