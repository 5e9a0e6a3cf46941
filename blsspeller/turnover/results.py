"""What `align` and `simulate` give for a family, and the files that hold it."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, fields
from pathlib import Path

from blsspeller.family import Family
from blsspeller.formats.fasta import write_families
from blsspeller.formats.newick import format_tree
from blsspeller.tree import Tree

ALIGNMENT, SITES, EVENTS, TREES, MODEL = (
    "aligned.fa", "sites.tsv", "events.tsv", "trees.tsv", "model.json"
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Site:
    """A binding site in one gene: 0-based and half-open, in the ungapped sequence."""

    gene: str
    species: str
    start: int
    end: int
    strand: str
    factor: str
    probability: float
    group: int
    """Sites of a family with the same number descend from one site."""
    shared_by: int
    """How many species have a site of the group."""


@dataclass(frozen=True, slots=True)
class Event:
    group: int
    factor: str
    event: str
    """Either "gain" or "loss"."""
    branch: str
    """The name, in the family's tree, of the node at the branch's lower end."""
    species: str
    """Those below the branch, parted by commas."""
    probability: float


@dataclass(frozen=True)
class AlignedFamily:
    family: Family
    """With gapped sequences."""
    tree: Tree
    """Its leaves are the genes, and every node has a name."""
    sites: tuple[Site, ...] = ()
    events: tuple[Event, ...] = ()


def species_below(family: Family, tree: Tree, node: int) -> str:
    species_of = {gene.id: gene.species for gene in family.genes}
    species: dict[str, None] = {}
    pending = [node]
    while pending:
        node = pending.pop()
        pending += reversed(tree.children[node])
        if not tree.children[node]:
            species[species_of[tree.names[node]]] = None
    return ",".join(species)


def with_node_names(tree: Tree) -> Tree:
    """Name the inner nodes N0, N1... from the root down, as OrthoFinder does."""
    prefix = "N"
    while any(name.removeprefix(prefix).isdecimal() for name in tree.leaves if name[:1] == "N"):
        prefix += "_"
    names = list(tree.names)
    inner = [node for node, children in enumerate(tree.children) if children]
    for number, node in enumerate(reversed(inner)):
        names[node] = f"{prefix}{number}"
    return Tree(tree.parents, tree.lengths, tuple(names))


_SITE_COLUMNS = tuple(field.name for field in fields(Site))
_EVENT_COLUMNS = tuple(field.name for field in fields(Event))
_HEADERS = {SITES: _SITE_COLUMNS, EVENTS: _EVENT_COLUMNS, TREES: ("tree",)}


def as_text(results: Iterable[AlignedFamily]) -> dict[str, str]:
    """What these families add to each file."""
    streams = {name: io.StringIO() for name in (ALIGNMENT, *_HEADERS)}
    tables = {
        name: csv.writer(streams[name], "excel-tab", lineterminator="\n") for name in _HEADERS
    }
    for result in results:
        name = result.family.name
        write_families([result.family], streams[ALIGNMENT])
        tables[SITES].writerows([name, *_cells(site, _SITE_COLUMNS)] for site in result.sites)
        tables[EVENTS].writerows([name, *_cells(event, _EVENT_COLUMNS)] for event in result.events)
        tables[TREES].writerow([name, format_tree(result.tree)])
    return {name: stream.getvalue() for name, stream in streams.items()}


def write_files(folder: Path, parts: Iterable[dict[str, str]]) -> Counter[str]:
    """Join what `as_text` gave. Returns the number of lines in each file, without its header."""
    lines: Counter[str] = Counter()
    with ExitStack() as stack:
        files = {
            name: stack.enter_context((folder / name).open("w", encoding="utf-8"))
            for name in (ALIGNMENT, *_HEADERS)
        }
        for name, columns in _HEADERS.items():
            files[name].write("\t".join(("family", *columns)) + "\n")
        for part in parts:
            for name, text in part.items():
                files[name].write(text)
                lines[name] += text.count("\n")
    return lines


def _cells(record: Site | Event, columns: tuple[str, ...]) -> list[object]:
    values = (getattr(record, column) for column in columns)
    return [f"{value:.3f}" if isinstance(value, float) else value for value in values]
