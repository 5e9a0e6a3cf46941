"""The pair HMM and the site model written plainly, for small cases."""

from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np

from blsspeller.turnover.builder import Kind
from blsspeller.turnover.substitution import GAINED, LOST, RETAINED


def emission(model, branch, state, x, y):
    """The odds of a state's letters against the background. x and y are vectors, or None."""
    layout, equilibria = model.layout, model.classes.equilibria
    ours, theirs = layout.parent_classes[state], layout.child_classes[state]
    if y is None:
        return equilibria[ours] @ x
    if x is None:
        return equilibria[theirs] @ y
    fate = RETAINED if ours == theirs else LOST if ours else GAINED
    return (equilibria[ours] * x) @ branch.matrices[fate, ours or theirs] @ y


def dense_forward(model, branch, parent, child, *, barred=None):
    """Every state in every cell. Paths that emit `barred`, a state at a cell, are left out."""
    layout = model.layout
    arrivals = defaultdict(list)
    for source, target, chance in zip(layout.sources, layout.targets, branch.edges, strict=True):
        arrivals[target].append((source, chance))

    @cache
    def forward(i, j, state):
        kind = layout.kinds[state]
        down, across = bool(kind & Kind.DELETE), bool(kind & Kind.INSERT)
        if i < down or j < across or (i, j, state) == barred:
            return 0.0
        total = sum(forward(i - down, j - across, s) * chance for s, chance in arrivals[state])
        if kind == Kind.SILENT:
            return total + (i == j == state == 0)
        x, y = parent[i - 1] if down else None, child[j - 1] if across else None
        return total and total * emission(model, branch, state, x, y)

    ends = np.flatnonzero(layout.endings)
    return sum(forward(len(parent), len(child), state) * layout.endings[state] for state in ends)


def site_odds(model, tree, leaves, element):
    """For gapless leaves as long as the element: the odds of a site anywhere against none, and the
    share of these in which each node has it. Sums over every set of nodes with one origin."""
    first, root = model.first_classes[element], len(tree.parents) - 1
    vectors = dict(zip(tree.leaves.values(), leaves, strict=True))

    def below(node, has, k):
        result = vectors[node][k] if node in vectors else np.ones(4)
        for child in tree.children[node]:
            fate = RETAINED if has[node] == has[child] else LOST if has[node] else GAINED
            class_ = first + k if has[node] or has[child] else 0
            matrix = model.branch(tree.lengths[child]).matrices[fate, class_]
            result = result * (matrix @ below(child, has, k))
        return result

    def weight(has):
        total = model.priors[element] if has[root] else 1.0
        for node, parent in enumerate(tree.parents[:-1]):
            if has[node] or has[parent]:
                fate = RETAINED if has[node] and has[parent] else LOST if has[parent] else GAINED
                total *= np.exp(model.branch(tree.lengths[node]).log_fates[fate, element])
        for k in range(model.widths[element]):
            total *= model.classes.equilibria[first + k if has[root] else 0] @ below(root, has, k)
        return total

    stories = [
        has
        for has in product((0, 1), repeat=root + 1)
        if sum(has[n] and (n == root or not has[tree.parents[n]]) for n in range(root + 1)) == 1
    ]
    weights = np.array([weight(has) for has in stories]) / weight([0] * (root + 1))
    return weights.sum(), weights @ np.array(stories) / weights.sum()
