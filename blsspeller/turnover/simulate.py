"""Evolves families along a tree under a model, keeping the true alignment, sites and events."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np

from blsspeller.errors import BlsspellerError, SettingsError
from blsspeller.family import MAX_FAMILIES, Family, Gene
from blsspeller.formats.newick import read_tree
from blsspeller.formats.query import read_as_matrices
from blsspeller.iupac import BASES
from blsspeller.parallel import Resources
from blsspeller.tree import Tree
from blsspeller.turnover import _evolve
from blsspeller.turnover.arrays import ABSENT, Floats, Indexes, indexes
from blsspeller.turnover.builder import Kind
from blsspeller.turnover.designs import Design, full
from blsspeller.turnover.history import History, gapped_rows
from blsspeller.turnover.model import Model
from blsspeller.turnover.parameters import Parameters
from blsspeller.turnover.results import (
    ALIGNMENT,
    MODEL,
    AlignedFamily,
    Event,
    Site,
    as_text,
    species_below,
    with_node_names,
    write_files,
)
from blsspeller.turnover.substitution import GAINED, LOST, RETAINED
from blsspeller.workspace import Workspace

_log = logging.getLogger(__name__)

MAX_LENGTH = 100_000
_MAX_TABLE_CELLS = 1 << 28
_ANY_CLASS = -1


@dataclass(frozen=True)
class _Sequence:
    letters: Indexes
    classes: Indexes
    origins: Indexes
    groups: dict[int, int]
    """Each site's group, by its start."""


def simulate(
    tree: Path | str,
    output: Path | str,
    *,
    factors: Path | str | None = None,
    model: Path | str | None = None,
    design: Design = full,
    families: int = 10,
    length: int = 500,
    seed: int = 0,
    force: bool = False,
) -> None:
    """Write simulated families to the folder `output`, in the files that `align` writes.

    `length` is that of the root's sequence. Without a `model`, `Parameters()` is used.
    """
    resources = Resources(force=force)
    Workspace.check(output, resources, [tree, factors, model])
    parameters = Parameters.load(model) if model else Parameters()
    results = simulate_families(
        read_tree(tree),
        Model(parameters, read_as_matrices(factors) if factors else (), design),
        families=families,
        length=length,
        seed=seed,
    )
    with Workspace(output, {"command": "simulate"}, resources) as workspace:
        write_files(workspace.staging, (as_text([result]) for result in results))
        parameters.save(workspace.staging / MODEL)
        workspace.commit(last=ALIGNMENT)
    _log.info("Wrote %s simulated families to %s.", f"{families:,}", output)


def simulate_families(
    tree: Tree, model: Model, *, families: int = 10, length: int = 500, seed: int = 0
) -> Iterator[AlignedFamily]:
    """Families F1, F2... with one gene for each leaf. Each depends only on `seed` and its number.

    For example, with sites of one word at about one in 200 positions:

        model = Model(Parameters(sites=Sites(density=0.005)), [Motif.from_word("TGACTCAT")])
        families = [result.family for result in simulate_families(tree, model, families=100)]
    """
    if not 1 <= families <= MAX_FAMILIES:
        raise SettingsError(f"--families must be from 1 to {MAX_FAMILIES:,}, not {families}")
    longest = min(MAX_LENGTH, _MAX_TABLE_CELLS // len(model.layout.kinds))
    if not 1 <= length <= longest:
        raise SettingsError(f"--length must be from 1 to {longest:,} here, not {length}")
    if seed < 0:
        raise SettingsError(f"--seed must be at least 0, not {seed}")
    return (
        _Evolution(model, np.random.default_rng([seed, number])).run(f"F{number}", tree, length)
        for number in range(1, families + 1)
    )


class _Evolution:
    def __init__(self, model: Model, random: np.random.Generator) -> None:
        self._model, self._random = model, random
        self._elements = dict(zip(model.first_classes.tolist(), model.elements, strict=False))
        self._new_group = count(1)

    def run(self, name: str, tree: Tree, length: int) -> AlignedFamily:
        root = len(tree.parents) - 1
        nodes = {root: self._root(length)}
        for node in reversed(range(root)):
            nodes[node] = self._child(nodes[tree.parents[node]], tree.lengths[node])
        history = History(tree, tuple(nodes[node].origins for node in range(root + 1)))
        columns, leaves = history.columns(), tree.leaves.values()
        alphabet = np.frombuffer(BASES.encode(), dtype=np.uint8)
        rows = gapped_rows(
            [alphabet[nodes[leaf].letters].tobytes().decode() for leaf in leaves],
            [columns[leaf] for leaf in leaves],
        )
        ids = tuple("_".join([name, *species.split()]) for species in tree.names)
        genes = (
            Gene(ids[leaf], tree.names[leaf], row) for leaf, row in zip(leaves, rows, strict=True)
        )
        result = AlignedFamily(
            Family(name, tuple(genes)), with_node_names(replace(tree, names=ids))
        )
        return replace(
            result,
            sites=tuple(self._sites(result, nodes)),
            events=tuple(self._events(result, nodes)),
        )

    def _root(self, length: int) -> _Sequence:
        layout = self._model.layout
        path = self._path(np.full(length, _ANY_CLASS, dtype=np.int32), 0.0)
        classes = layout.parent_classes[path[layout.kinds[path] & Kind.DELETE > 0]]
        letters = self._letters(self._model.classes.equilibria[classes])
        groups = {start: next(self._new_group) for start in self._starts(classes)}
        return _Sequence(letters, classes, np.full(length, ABSENT, dtype=np.int32), groups)

    def _child(self, parent: _Sequence, length: float) -> _Sequence:
        layout = self._model.layout
        path = self._path(parent.classes, length)
        in_parent, in_child = (layout.kinds[path] & side > 0 for side in (Kind.DELETE, Kind.INSERT))
        origins = indexes(np.where(in_parent, in_parent.cumsum() - 1, ABSENT)[in_child])
        before, classes = (
            layout.parent_classes[path[in_child]],
            layout.child_classes[path[in_child]],
        )
        chances, inherited = self._model.classes.equilibria[classes], origins != ABSENT
        fates = np.select([before == classes, classes == 0], [RETAINED, LOST], GAINED)
        chances[inherited] = self._model.branch(length).matrices[
            fates[inherited], (before | classes)[inherited], parent.letters[origins[inherited]]
        ]
        groups = {
            start: parent.groups[origins[start]] if before[start] else next(self._new_group)
            for start in self._starts(classes)
        }
        return _Sequence(self._letters(chances), classes, origins, groups)

    def _path(self, classes: Indexes, length: float) -> Indexes:
        seed = int(self._random.integers(1 << 63))
        path = _evolve.draw_path(
            self._model.layout, self._model.branch(length).edges, classes, seed
        )
        if path is None:
            raise BlsspellerError(f"the model cannot spell a sequence of {len(classes)} bases")
        return path

    def _letters(self, chances: Floats) -> Indexes:
        draws = self._random.random((len(chances), 1))
        return indexes((draws >= chances.cumsum(axis=1)[:, :-1]).sum(axis=1))

    def _starts(self, classes: Indexes) -> list[int]:
        return [int(at) for at in np.flatnonzero(classes) if classes[at] in self._elements]

    def _sites(self, result: AlignedFamily, nodes: dict[int, _Sequence]) -> Iterator[Site]:
        leaves = [nodes[leaf] for leaf in result.tree.leaves.values()]
        sharing = Counter(group for leaf in leaves for group in leaf.groups.values())
        for gene, leaf in zip(result.family.genes, leaves, strict=True):
            for start, group in leaf.groups.items():
                element = self._elements[leaf.classes[start]]
                place = (start, start + element.width, element.strand)
                yield Site(
                    gene.id, gene.species, *place, element.factor, 1.0, group, sharing[group]
                )

    def _events(self, result: AlignedFamily, nodes: dict[int, _Sequence]) -> Iterator[Event]:
        tree = result.tree
        for node, up in enumerate(tree.parents[:-1]):
            child, parent = nodes[node], nodes[up]
            for event, having, lacking in (("gain", child, parent), ("loss", parent, child)):
                kept = set(lacking.groups.values())
                for start, group in having.groups.items():
                    if group not in kept:
                        factor = self._elements[having.classes[start]].factor
                        species = species_below(result.family, tree, node)
                        yield Event(group, factor, event, tree.names[node], species, 1.0)
