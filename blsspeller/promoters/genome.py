"""Cuts spans from a genome in one pass, with no index and without holding a chromosome."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TextIO

from blsspeller.errors import InputError
from blsspeller.family import GAP
from blsspeller.formats.annotation import Span
from blsspeller.formats.records import clean_sequence
from blsspeller.formats.text import excerpt, open_text

_BLOCK = 1 << 18
"""Letters read at once."""

Place = tuple[str, int, int]


@dataclass(frozen=True)
class Cuts:
    lengths: dict[str, int]
    """Of every chromosome."""
    letters: dict[Place, str]
    """What the genome has of each place on one of its chromosomes."""


def cut_genome(path: Path, places: Iterable[Place], new_names: Mapping[str, str]) -> Cuts:
    wanted = defaultdict(set)
    for chromosome, start, end in places:
        wanted[chromosome].add((start, end))
    cuts = Cuts({}, {})
    with open_text(path) as file:
        for (old_name, line), blocks in groupby(_blocks(file, path), lambda block: block[0]):
            name = new_names.get(old_name, old_name)
            if name in cuts.lengths:
                raise InputError(f"two sequences are named {excerpt(name)}", path, line)
            cuts.lengths[name], pieces = _cut((text for _, text in blocks), wanted.get(name, ()))
            cuts.letters.update(((name, *span), text) for span, text in pieces.items())
    return cuts


def _cut(blocks: Iterable[str], spans: Iterable[Span]) -> tuple[int, dict[Span, str]]:
    """One chromosome's length and pieces."""
    waiting = sorted(spans, reverse=True)
    pieces = dict.fromkeys(waiting, "")
    begun: list[Span] = []
    offset = 0
    for block in blocks:
        reach = offset + len(block)
        while waiting and waiting[-1][0] < reach:
            begun.append(waiting.pop())
        for start, end in begun:
            piece = block[max(start - offset, 0) : max(end - offset, 0)]
            pieces[start, end] += piece.replace(GAP, "N")
        begun = [span for span in begun if span[1] > reach]
        offset = reach
    return offset, pieces


def _blocks(file: TextIO, path: Path) -> Iterator[tuple[tuple[str, int], str]]:
    """Each record's name and line, with its letters, a block at a time."""
    header, line = _first_header(file, path)
    record = _name(header, path, line), line
    line += 1
    yield record, ""
    while block := file.read(_BLOCK):
        body, *others = block.split(">")
        yield record, _letters(body, path, line)
        line += body.count("\n")
        in_header = False
        for index, text in enumerate(others, 1):
            if index == len(others) and "\n" not in text:
                text += file.readline()
            header, line_end, body = text.partition("\n")
            if not in_header:
                record = _name(header, path, line), line
            in_header = not line_end  # a description may hold a ">"
            line += len(line_end)
            yield record, _letters(body, path, line)
            line += body.count("\n")


def _first_header(file: TextIO, path: Path) -> tuple[str, int]:
    in_gff = False  # a GFF3 file may end in its genome
    for line, text in enumerate(iter(lambda: file.readline(_BLOCK), ""), 1):
        text = text.strip()
        if text.startswith(">"):
            return text[1:], line
        in_gff = in_gff or text.startswith("##gff")
        if text and text[0] not in ";#" and not in_gff:
            raise InputError(f"a genome must be FASTA, but this is {excerpt(text)}", path, line)
    raise InputError("the genome has no sequences", path)


def _name(header: str, path: Path, line: int) -> str:
    if not header.strip():
        raise InputError("the header has no name", path, line)
    return header.split(None, 1)[0]


def _letters(text: str, path: Path, line: int) -> str:
    text = text.replace("X", "N").replace("x", "n")  # as RepeatMasker can write them
    try:
        return clean_sequence([text], path, line)
    except InputError:
        return clean_sequence(text.split("\n"), path, line)  # raises it with the exact line
