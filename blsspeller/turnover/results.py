"""What `align` and `simulate` give for a family, and the files that hold it."""

import io
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TypeVar, get_type_hints

from blsspeller.errors import InputError, SettingsError
from blsspeller.family import Family
from blsspeller.formats.families import read_families
from blsspeller.formats.fasta import stated_species, write_families
from blsspeller.formats.newick import format_tree, parse_tree
from blsspeller.formats.table import as_given, read_table, write_rows
from blsspeller.formats.text import open_text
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


_Record = TypeVar("_Record", Site, Event)
_SITE_COLUMNS = tuple(field.name for field in fields(Site))
_EVENT_COLUMNS = tuple(field.name for field in fields(Event))
_HEADERS = {SITES: _SITE_COLUMNS, EVENTS: _EVENT_COLUMNS, TREES: ("tree",)}


def as_text(results: Iterable[AlignedFamily]) -> dict[str, str]:
    """What these families add to each file."""
    streams = {name: io.StringIO() for name in (ALIGNMENT, *_HEADERS)}
    for result in results:
        name = result.family.name
        write_families([result.family], streams[ALIGNMENT])
        write_rows(streams[SITES], ([name, *_cells(s, _SITE_COLUMNS)] for s in result.sites))
        write_rows(streams[EVENTS], ([name, *_cells(e, _EVENT_COLUMNS)] for e in result.events))
        write_rows(streams[TREES], [[name, format_tree(result.tree)]])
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


def read_result(folder: Path, name: str | None = None) -> AlignedFamily:
    """One family of a result folder. The name may be left out if there is no other."""
    if not (folder / ALIGNMENT).is_file():
        raise InputError("this is no finished result of align or simulate", folder)
    trees = {
        as_given(row.cells[0]): row for row in read_table(folder / TREES, "family", "tree").rows
    }
    if name is None and len(trees) == 1:
        (name,) = trees
    if name not in trees:
        cause = f"has no family {name}" if name else f"has {len(trees):,} families"
        raise SettingsError(f"{folder} {cause}; name one with --family, such as {min(trees)}")
    with open_text(folder / ALIGNMENT) as text:
        species = sorted(stated_species(enumerate(text, 1), folder / ALIGNMENT))
    star = Tree((*(len(species) for _ in species), -1), (1.0,) * (len(species) + 1), (*species, ""))
    families = read_families(folder / ALIGNMENT, tree=star, aligned=True)
    family = next((family for family in families if family.name == name), None)
    if family is None:
        raise InputError(f"the family {name} is missing", folder / ALIGNMENT)
    return AlignedFamily(
        family,
        parse_tree(trees[name].cells[1], folder / TREES, trees[name].line),
        _read_records(folder / SITES, Site, name),
        _read_records(folder / EVENTS, Event, name),
    )


def _read_records(path: Path, kind: type[_Record], family: str) -> tuple[_Record, ...]:
    types = get_type_hints(kind)
    table = read_table(path, "family", *types)
    key, places = table.column("family"), {name: table.column(name) for name in types}
    records = []
    for row in table.rows:
        if as_given(row.cells[key]) == family:
            try:
                cells = {name: as_given(row.cells[at]) for name, at in places.items()}
                records.append(kind(**{name: types[name](cell) for name, cell in cells.items()}))
            except ValueError as error:
                raise InputError(str(error), path, row.line) from None
    return tuple(records)
