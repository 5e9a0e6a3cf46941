"""Motif collections: MEME and JASPAR are read, and MEME is written."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from pathlib import Path

import numpy as np

from blsspeller.errors import InputError
from blsspeller.files import open_output
from blsspeller.formats.text import excerpt, open_text
from blsspeller.iupac import BASES
from blsspeller.motif import DEFAULT_SITE_COUNT, Motif

MAX_WIDTH = 300

_MEME_TITLE = re.compile(r"MOTIF(\s|$)")  # MEME's full output has headings that start "Motif"
_MEME_MATRIX = re.compile(r"letter-probability matrix", re.IGNORECASE)
_MEME_STATISTICS = re.compile(r"\swidth\s*=.*")
_NUMBERS_START = re.compile(r"[-+.\d]")
_JASPAR_ROW = re.compile(r"(?:([ACGTU])\s*[:|]?\s*)?\[?([^\[\]]*)\]?", re.IGNORECASE)
_ROW_SUM_TOLERANCE = 0.05


@dataclass(frozen=True)
class _Line:
    path: Path
    number: int
    text: str

    def error(self, cause: str) -> InputError:
        return InputError(cause, self.path, self.number)

    def numbers(self, text: str) -> list[float]:
        try:
            values = [float(field) for field in text.split()]
        except ValueError:
            values = []
        if not values or not all(0 <= value < math.inf for value in values):
            raise self.error(f"expected a matrix row of numbers from 0 up, found {self.excerpt}")
        return values

    @property
    def excerpt(self) -> str:
        return excerpt(self.text)


def read_motifs(path: Path | str) -> list[Motif]:
    """Read DNA motifs in MEME's text format or JASPAR's, told apart by the content."""
    with open_text(path) as stream:
        numbered = enumerate(map(str.strip, stream), 1)
        lines = [_Line(Path(path), n, text) for n, text in numbered if text and text[0] != "#"]
    if not lines:
        raise InputError("the file holds no motif", path)
    if any(_MEME_MATRIX.match(line.text) for line in lines):
        blocks, parse = _blocks(lines, _MEME_TITLE), _parse_meme
    else:
        blocks, parse = _blocks(lines, re.compile(">")), _parse_jaspar
    motifs: dict[str, Motif] = {}
    for title, body in blocks:
        motif = parse(title, body)
        if motif.width > MAX_WIDTH:
            raise title.error(f"{motif.id} has {motif.width} positions; the limit is {MAX_WIDTH}")
        first = motifs.setdefault(motif.id, motif)
        if not np.array_equal(first.probabilities, motif.probabilities):
            raise title.error(f"two different motifs have the id {motif.id}")
    if motifs:
        return list(motifs.values())
    if lines[0].text.upper().startswith("MEME VERSION"):
        raise InputError("the file holds no motif with a letter-probability matrix", path)
    raise lines[0].error(
        "expected MEME motifs ('MOTIF id', then 'letter-probability matrix') or JASPAR's "
        f"('>id name', then rows for A, C, G and T), found {lines[0].excerpt}"
    )


def write_meme(
    path: Path | str | None,
    motifs: Sequence[Motif],
    *,
    background: Sequence[float] = (0.25, 0.25, 0.25, 0.25),
    evalues: Sequence[float] | None = None,
) -> None:
    """Write MEME's minimal format, to stdout if `path` is None. `background` is for ACGT."""
    frequencies = " ".join(f"{b} {share:.4f}" for b, share in zip(BASES, background, strict=True))
    sections = [
        "MEME version 4",
        f"ALPHABET= {BASES}",
        "strands: + -",
        f"Background letter frequencies\n{frequencies}",
    ]
    for index, motif in enumerate(motifs):
        lines = [
            f"MOTIF {motif.id} {motif.name}".rstrip(),
            f"letter-probability matrix: alength= 4 w= {motif.width} "
            f"nsites= {max(1, round(motif.site_count))} "
            f"E= {0 if evalues is None else evalues[index]:.3g}",
            *(" " + "  ".join(f"{share:.6f}" for share in row) for row in motif.probabilities),
        ]
        sections.append("\n".join(lines))
    with open_output(path) as stream:
        stream.write("\n\n".join(sections) + "\n\n")


def _blocks(lines: list[_Line], title: re.Pattern[str]) -> Iterator[tuple[_Line, list[_Line]]]:
    starts = [index for index, line in enumerate(lines) if title.match(line.text)]
    for start, end in pairwise([*starts, len(lines)]):
        yield lines[start], lines[start + 1 : end]


def _identify(title: _Line, text: str) -> tuple[str, str]:
    if not text.split():
        raise title.error("the motif has no id")
    motif_id, *name = text.split()
    return motif_id, " ".join(name)


def _parse_meme(title: _Line, body: list[_Line]) -> Motif:
    motif_id, name = _identify(title, _MEME_STATISTICS.sub("", title.text[len("MOTIF") :]))
    at = next((i for i, line in enumerate(body) if _MEME_MATRIX.match(line.text)), None)
    if at is None:
        raise title.error(f"{motif_id} has no letter-probability matrix")
    header = body[at]
    stated = dict(re.findall(r"(\w+)\s*=\s*(\S+)", header.text.lower()))
    rows = []
    for line in takewhile(lambda line: _NUMBERS_START.match(line.text), body[at + 1 :]):
        row = line.numbers(line.text)
        if len(row) != len(BASES):
            raise line.error(f"expected 4 probabilities, for A, C, G and T, found {len(row)}")
        if abs(sum(row) - 1) > _ROW_SUM_TOLERANCE:
            raise line.error(f"expected probabilities that sum to 1, found a sum of {sum(row):g}")
        rows.append(row)
    if not rows or stated.get("w", str(len(rows))) != str(len(rows)):
        wanted = stated.get("w", "some")
        raise header.error(f"expected {wanted} rows for {motif_id}, found {len(rows)}")
    site_count = header.numbers(stated.get("nsites", "0"))[0] or DEFAULT_SITE_COUNT
    return replace(Motif.from_counts(motif_id, rows, name=name), site_count=site_count)


def _parse_jaspar(title: _Line, body: list[_Line]) -> Motif:
    motif_id, name = _identify(title, title.text[1:])
    if len(body) != len(BASES):
        raise title.error(
            f"expected JASPAR's 4 rows under {title.excerpt}, for A, C, G and T, found {len(body)}"
        )
    rows: dict[str, list[float]] = {}
    for base, line in zip(BASES, body, strict=True):
        match = _JASPAR_ROW.fullmatch(line.text)
        if not match or line.text.count("[") != line.text.count("]"):
            raise line.error(f"expected a row such as 'A [ 3 0 12 ]', found {line.excerpt}")
        rows[(match[1] or base).upper().replace("U", "T")] = line.numbers(match[2])
    if len(rows) != len(BASES):
        raise title.error(f"expected rows for A, C, G and T, found {', '.join(rows)}")
    if len({len(row) for row in rows.values()}) > 1:
        lengths = ", ".join(str(len(row)) for row in rows.values())
        raise title.error(f"expected rows of one length for {motif_id}, found {lengths}")
    counts = np.array([rows[base] for base in BASES]).T
    if not counts.any(axis=1).all():
        raise title.error(f"{motif_id} has a position with no count at all")
    motif = Motif.from_counts(motif_id, counts, name=name)
    is_frequencies = motif.site_count < 1 + _ROW_SUM_TOLERANCE and (counts % 1).any()
    return replace(motif, site_count=DEFAULT_SITE_COUNT) if is_frequencies else motif
