"""The simulator's walk against a dense solution over all states, with the same random numbers."""

import numpy as np
import pytest

from blsspeller.motif import Motif
from blsspeller.turnover import _evolve
from blsspeller.turnover.builder import Kind
from blsspeller.turnover.designs import complete_orthology, full
from blsspeller.turnover.model import Model
from blsspeller.turnover.parameters import Indels, Parameters, Sites
from tests.test_align import in_order


def splitmix(state):
    while True:
        bits = state = (state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield ((bits ^ bits >> 31) >> 11) / 2**53


def plain_path(layout, edges, classes, seed):
    states, steps = len(layout.kinds), layout.kinds & Kind.DELETE
    moves = np.zeros((states, states))
    np.add.at(moves, (layout.sources, layout.targets), edges)
    closure = np.linalg.inv(np.eye(states) - moves * (steps == 0))
    ahead, finish = np.zeros((len(classes) + 1, states)), closure @ layout.endings
    ahead[-1] = finish * (steps == 0)
    for i in reversed(range(len(classes))):
        spelling = finish * steps * ((classes[i] < 0) | (layout.parent_classes == classes[i]))
        finish = closure @ moves @ spelling
        ahead[i] = spelling + finish * (steps == 0)
    uniform, path, i = splitmix(seed), [0], 0
    while True:
        total, chosen = layout.endings[path[-1]] * (i == len(classes)), None
        for edge in np.flatnonzero(layout.sources == path[-1]):
            weight = edges[edge] * ahead[i, layout.targets[edge]]
            total += weight
            if weight > 0 and (total == weight or next(uniform) * total < weight):
                chosen = layout.targets[edge]
        if chosen is None:
            return path[1:]
        path.append(chosen)
        i += steps[chosen]


@pytest.mark.parametrize("design", [full, complete_orthology, in_order])
@pytest.mark.parametrize("seed", range(3))
def test_paths_are_those_of_the_plain_walk(design, seed):
    parameters = Parameters(indels=Indels(rate=0.4), sites=Sites(density=0.1, turnover=2.0))
    model = Model(parameters, [Motif.from_word("TGAC"), Motif.from_word("CCA")], design)
    layout, classes = model.layout, np.full(60, -1, dtype=np.int32)
    for length in (0.0, 0.5):
        edges = model.branch(length).edges
        path = _evolve.draw_path(layout, edges, classes, seed)
        assert path.tolist() == plain_path(layout, edges, classes, seed)
        classes = layout.parent_classes[path[layout.kinds[path] & Kind.DELETE > 0]]
