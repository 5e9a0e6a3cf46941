"""From the posteriors of several histories to called sites, their groups, gains and losses."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from blsspeller.family import Family
from blsspeller.tree import Tree
from blsspeller.turnover.arrays import Floats, Indexes
from blsspeller.turnover.model import Model
from blsspeller.turnover.posterior import Posterior
from blsspeller.turnover.results import Event, Site, species_below

_LEAST_PROBABILITY = 2e-3

_Window = tuple[int, int, int]
"""A leaf, an element, and its start."""


@dataclass(frozen=True)
class Call:
    """Windows of one factor that overlap by half are rival readings of one site, and are pooled."""

    leaf: int
    element: int
    start: int
    probability: float
    windows: tuple[_Window, ...]


def call_sites(
    model: Model, tree: Tree, posteriors: Sequence[Posterior], threshold: float
) -> list[Call]:
    chances: dict[_Window, float] = defaultdict(float)
    for posterior in posteriors:
        for _, window, chance in _leaf_windows(tree, posterior):
            chances[window] += chance / len(posteriors)
    calls = []
    for window in sorted(chances, key=chances.__getitem__, reverse=True):
        if window not in chances:
            continue
        leaf, element, start = window
        reach = int(model.widths[element]) // 2
        rivals = tuple(
            rival
            for strand in (element, element ^ 1)
            for at in range(start - reach, start + reach + 1)
            if (rival := (leaf, strand, at)) in chances
        )
        probability = min(1.0, sum(chances.pop(rival) for rival in rivals))
        if probability >= threshold:
            calls.append(Call(leaf, element, start, probability, rivals))
    return calls


def describe(
    model: Model,
    family: Family,
    tree: Tree,
    columns: dict[int, Indexes],
    posteriors: Sequence[Posterior],
) -> tuple[tuple[Site, ...], tuple[Event, ...]]:
    """`columns` has each leaf's place in the final alignment."""
    calls = call_sites(model, tree, posteriors, model.parameters.sites.threshold)
    groups = _groups(model, calls, columns)
    arisen, lost = _event_chances(tree, groups, posteriors)
    genes = {gene.id: gene for gene in family.genes}
    sites, events = [], []
    for number, group in enumerate(groups):
        factor = model.elements[group[0].element].factor
        members = [genes[tree.names[call.leaf]] for call in group]
        sharing = len({gene.species for gene in members})
        for call, gene in zip(group, members, strict=True):
            element = model.elements[call.element]
            place = (call.start, call.start + element.width, element.strand)
            sites.append(
                Site(gene.id, gene.species, *place, factor, call.probability, number + 1, sharing)
            )
        leaves = {call.leaf for call in group}
        for kind, node, chance in _events(tree, leaves, arisen[number], lost[number]):
            species = species_below(family, tree, node)
            events.append(Event(number + 1, factor, kind, tree.names[node], species, chance))
    ranks = {gene: rank for rank, gene in enumerate(genes)}
    sites.sort(key=lambda site: (ranks[site.gene], site.start, site.group))
    return tuple(sites), tuple(events)


def _leaf_windows(tree: Tree, posterior: Posterior) -> Iterator[tuple[int, _Window, float]]:
    every_leaf = np.array([*tree.leaves.values()])
    clusters, places = np.nonzero(posterior.present[:, every_leaf] > _LEAST_PROBABILITY)
    leaves = every_leaf[places]
    windows = zip(
        leaves.tolist(),
        posterior.elements[clusters].tolist(),
        posterior.starts[clusters, leaves].tolist(),
        strict=True,
    )
    return zip(
        clusters.tolist(), windows, posterior.present[clusters, leaves].tolist(), strict=True
    )


def _groups(model: Model, calls: Sequence[Call], columns: dict[int, Indexes]) -> list[list[Call]]:
    """A site joins the group of its factor with which it shares at least half of its columns."""

    def columns_of(call: Call) -> list[int]:
        own: list[int] = columns[call.leaf][call.start :][: model.widths[call.element]].tolist()
        return own

    groups: list[list[Call]] = []
    holders: dict[tuple[int, int], int] = {}
    for call in sorted(calls, key=lambda call: -call.probability):
        cells = [(call.element // 2, column) for column in columns_of(call)]
        met = [holders[cell] for cell in cells if cell in holders]
        number = max(met, key=met.count, default=len(groups))
        if 2 * met.count(number) < len(cells) or any(c.leaf == call.leaf for c in groups[number]):
            number = len(groups)
            groups.append([])
        groups[number].append(call)
        for cell in cells:
            holders.setdefault(cell, number)
    return sorted(groups, key=lambda group: (columns_of(group[0])[0], group[0].element))


def _event_chances(
    tree: Tree, groups: Sequence[Sequence[Call]], posteriors: Sequence[Posterior]
) -> tuple[Floats, Floats]:
    """By group and node. A cluster counts for the group that has most of it."""
    group_of = {
        window: number
        for number, group in enumerate(groups)
        for call in group
        for window in call.windows
    }
    arisen, lost = np.zeros((2, len(groups), len(tree.parents)))
    for posterior in posteriors:
        votes: dict[int, list[int]] = defaultdict(list)
        for cluster, window, _ in _leaf_windows(tree, posterior):
            if window in group_of:
                votes[cluster].append(group_of[window])
        for cluster, met in votes.items():
            number = max(sorted(set(met)), key=met.count)
            arisen[number] += posterior.arisen[cluster] / len(posteriors)
            lost[number] += posterior.lost[cluster] / len(posteriors)
    return np.minimum(arisen, 1), np.minimum(lost, 1)


def _events(
    tree: Tree, leaves: set[int], arisen: Floats, lost: Floats
) -> Iterator[tuple[str, int, float]]:
    """The likeliest single origin above all these leaves, and the fewest losses that it needs."""
    having = [int(node in leaves) for node in range(len(tree.parents))]
    for node, parent in enumerate(tree.parents[:-1]):
        having[parent] += having[node]
    above_all = [node for node, count in enumerate(having) if count == len(leaves)]
    origin = max(above_all, key=lambda node: float(arisen[node]))
    if tree.parents[origin] >= 0:
        yield "gain", origin, float(arisen[origin])
    pending = [origin]
    while pending:
        node = pending.pop()
        if having[node]:
            pending += reversed(tree.children[node])
        else:
            yield "loss", node, float(lost[node])
