"""The input format of the published BLSSpeller programs, in its forms of 2015 and 2021.

A family is a name, a tree, a count, and that many entries of two lines: ids and species, then
sequences. In 2015 an entry was a gene, and the tree's leaves were genes. Since 2021 an entry is a
species, as are the leaves, and paralogs are parted by spaces.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from blsspeller.errors import InputError
from blsspeller.family import Gene
from blsspeller.formats.newick import parse_tree
from blsspeller.formats.records import Draft, clean_sequence
from blsspeller.formats.species import LeafFinder
from blsspeller.formats.text import Lines, excerpt
from blsspeller.tree import Tree

_TREES_CACHED = 4096


def parse_speller(lines: Lines, path: Path) -> Iterator[Draft]:
    """The families of a file, each with its own tree."""
    trees: dict[str, tuple[Tree, LeafFinder]] = {}  # most files repeat a few trees
    for start, title in lines:
        name = title.strip()
        if not name:
            continue
        reader = _FamilyLines(lines, path, name, start)
        newick = reader.next_filled()
        if newick not in trees:
            if not newick.startswith("(") and not newick.endswith(";"):
                reader.fail(f"expected its tree, but found {excerpt(newick)}")
            if len(trees) == _TREES_CACHED:
                trees.clear()
            tree = parse_tree(newick, path, reader.line)
            trees[newick] = tree, LeafFinder(tree.leaves)
        tree, leaves = trees[newick]
        count = reader.next_filled()
        if not (count.isascii() and count.isdigit() and len(count) < 10 and int(count)):
            reader.fail(f"expected its number of entries, but found {excerpt(count)}")
        draft = Draft(name, path, tree)
        for _ in range(int(count)):
            _add_entry(draft, reader, leaves)
        yield draft


def starts_family(lines: Sequence[str]) -> bool:
    """Whether the first three lines of a file, stripped, are meant as a name, tree and count."""
    name, tree, count = lines
    return not name.startswith("(") and (tree.startswith("(") or (";" in tree and count.isdigit()))


class _FamilyLines:
    def __init__(self, lines: Lines, path: Path, name: str, line: int) -> None:
        self._lines, self._path, self._name = lines, path, name
        self.line = line

    def next(self) -> str:
        for self.line, text in self._lines:  # noqa: B020
            return text.strip()
        self.fail("the file is cut off before its last entry ends")

    def next_filled(self) -> str:
        while not (text := self.next()):
            pass
        return text

    def fail(self, cause: str) -> NoReturn:
        raise InputError(f"in family {excerpt(self._name)}, {cause}", self._path, self.line)


def _add_entry(draft: Draft, reader: _FamilyLines, leaves: LeafFinder) -> None:
    label = reader.next_filled()
    line = reader.line
    names, _, species = label.rpartition("\t" if "\t" in label else " ")
    ids, species = names.split(), sys.intern(species.strip())
    if not ids:
        reader.fail(f"expected a gene and its species, but found {excerpt(label)}")
    gene_leaves = [leaves.find(gene_id) for gene_id in ids]
    if gene_leaves != ids:
        if species_leaf := leaves.find(species):
            species = species_leaf
        elif all(gene_leaves):
            ids = list(filter(None, gene_leaves))
        else:
            reader.fail(
                f"neither gene {excerpt(ids[gene_leaves.index(None)])} nor species "
                f"{excerpt(species)} is in the tree, {leaves.describe()}"
            )
    sequences = reader.next().split() or [""] * len(ids)
    cleaned = [clean_sequence([letters], draft.path, reader.line) for letters in sequences]
    if len(cleaned) != len(ids):
        reader.fail(f"the entry has {len(ids)} gene ids but {len(cleaned)} sequences")
    for gene_id, sequence in zip(ids, cleaned, strict=True):
        draft.add(Gene(gene_id, species, sequence), line)
