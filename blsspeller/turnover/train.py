"""Fits a model to unlabelled families, by stochastic expectation maximization.

The background is fitted to close pairs of genes, whose paths the pair HMM draws exactly. On a whole
tree the sampler leans a little towards gaps, and round after round would build on that. Sites are
fitted to whole families, since only these show which are real and where they were lost.
"""

import logging
import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from blsspeller.family import Family
from blsspeller.files import as_paths, check_output
from blsspeller.parallel import Executor, Resources, open_executor
from blsspeller.parallel.blas import one_blas_thread
from blsspeller.tree import Tree
from blsspeller.tree_layout import lay_out
from blsspeller.turnover.arrays import batched
from blsspeller.turnover.decode import Problem, bases_of
from blsspeller.turnover.designs import Design, full
from blsspeller.turnover.estimate import estimate_background, estimate_sites
from blsspeller.turnover.history import History
from blsspeller.turnover.inputs import Inputs
from blsspeller.turnover.known import read_known_sites
from blsspeller.turnover.model import Model
from blsspeller.turnover.parameters import Parameters
from blsspeller.turnover.posterior import site_posterior
from blsspeller.turnover.profiles import leaf_profiles
from blsspeller.turnover.sampler import Sampler
from blsspeller.turnover.tally import SPEED_STEPS, Tally
from blsspeller.turnover.tuning import tune

_log = logging.getLogger(__name__)

SAMPLE_BASES = 100_000
"""Families are drawn for fitting until they have this many bases."""

_FIRST_DEPTH = 0.15
"""The first guess at the substitutions from the root to a leaf, whatever the tree's unit."""
_SECONDS_BETWEEN_LINES = 15
"""A short round shows no progress of its own, and there are many."""
_BASES_IN_A_TASK = 8_000


@dataclass(frozen=True)
class _Stage:
    """Rounds of drawing histories and estimating either the sites or the background from them."""

    of_sites: bool
    rounds: int
    fresh_starts: tuple[int, ...] = ()
    """Rounds that align from scratch. The others go on from the histories of the round before."""
    pooled: int = 1
    """So many last rounds are added up, which evens out the noise of sampling."""


_WITHOUT_SITES = (_Stage(False, 36, fresh_starts=(1, 3, 6, 10), pooled=8),)
_WITH_SITES = (
    _Stage(False, 20, fresh_starts=(1, 3, 6, 10)),
    _Stage(True, 4),
    _Stage(False, 20, pooled=8),
    _Stage(True, 7, pooled=3),
)


def train(
    inputs: Path | str | Iterable[Path | str],
    output: Path | str | None,
    *,
    tree: Path | str | None = None,
    factors: Path | str | None = None,
    sites: Path | str | None = None,
    gene_map: Path | str | None = None,
    design: Design = full,
    keep_alignment: bool = False,
    seed: int = 0,
    resources: Resources | None = None,
) -> Parameters:
    """Fit parameters to a sample of the families in `inputs`, and save them as JSON in `output`.

    With known `sites`, those of site calling are then tuned to find them. With `keep_alignment`,
    the given alignments are taken for true. An earlier model is replaced only with
    `resources.force`.
    """
    paths, resources = as_paths(inputs), resources or Resources()
    check_output(output, [*paths, tree, factors, sites, gene_map], replace=resources.force)
    with open_executor(resources) as executor:
        given = Inputs.read(paths, tree, factors, gene_map, keep_alignment, executor)
        known = read_known_sites(sites, given.families, given.factors) if sites else None
        model = fit(
            given.families,
            Model(factors=given.factors, design=design),
            tree=given.tree,
            keep_alignment=keep_alignment,
            seed=seed,
            executor=executor,
        )
        if known:
            model = tune(model, given, known, keep_alignment, seed, executor)
    model.parameters.save(output)
    return model.parameters


@one_blas_thread()
def fit(
    families: Sequence[Family],
    model: Model,
    *,
    tree: Tree | None = None,
    keep_alignment: bool = False,
    seed: int = 0,
    sample_bases: int = SAMPLE_BASES,
    executor: Executor | None = None,
) -> Model:
    """The same factors and design, with parameters that fit. They start from the model's own."""
    executor = executor or open_executor(Resources(jobs=1, quiet=True))
    problems = [
        Problem.of(family, tree, keep_alignment=keep_alignment)
        for family in _sample(families, sample_bases, seed)
    ]
    _log.info("Fitting a model to %s of %s families.", f"{len(problems):,}", f"{len(families):,}")
    depth = statistics.fmean(_depth(problem.tree) for problem in problems)
    model = model.with_parameters(replace(model.parameters, scale=_FIRST_DEPTH / (depth or 1)))
    pairs = [_Chain(pair) for problem in problems for pair in _close_pairs(problem)]
    wholes = [_Chain(problem) for problem in problems if model.factors]
    schedule = _WITH_SITES if model.factors else _WITHOUT_SITES
    rounds, number = sum(stage.rounds for stage in schedule), 0
    last_line = time.monotonic()
    for stage in schedule:
        chains, tally = wholes if stage.of_sites else pairs, Tally()
        for turn in range(stage.rounds if chains else 0):
            number += 1
            if turn <= stage.rounds - stage.pooled:
                tally = Tally()
            if turn in stage.fresh_starts:
                chains[:] = [_Chain(chain.problem) for chain in chains]
            tally.speed_odds[:] = 0  # they hold only around this round's speed
            step = partial(_advance, model, stage.of_sites, (seed, number))
            _run_round(step, chains, tally, executor, f"Fitting, round {number} of {rounds}")
            estimate = estimate_sites if stage.of_sites else estimate_background
            model = model.with_parameters(estimate(model, tally))
            _log.debug("%s", model.parameters)
            if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
                _log.info("Fitting: %d of %d rounds done.", number, rounds)
                last_line = time.monotonic()
    _log.info("%s", _summary(model))
    return model


@dataclass(frozen=True)
class _Chain:
    problem: Problem
    history: History | None = None


_Task = tuple[int, Sequence[_Chain]]
_Step = Callable[[_Task], tuple[list[_Chain], Tally]]


def _run_round(
    step: _Step, chains: list[_Chain], tally: Tally, executor: Executor, label: str
) -> None:
    sizes = [sum(map(len, chain.problem.sequences)) for chain in chains]
    tasks = [(span.start, chains[span]) for span in batched(sizes, _BASES_IN_A_TASK)]
    done = {first: result for (first, _), result in executor.map(step, tasks, label=label)}
    for first in sorted(done):  # sums of floats depend on their order
        advanced, counts = done[first]
        chains[first : first + len(advanced)] = advanced
        tally.merge(counts)


def _advance(
    model: Model, of_sites: bool, seeds: tuple[int, int], task: _Task
) -> tuple[list[_Chain], Tally]:
    advanced, tally = [], Tally()
    for chain in task[1]:
        problem = chain.problem
        if problem.given:
            history = History.by_dollo(problem.tree, problem.given)
            if not of_sites:
                tally.add_pair(model, sum(problem.tree.lengths), problem.sequences, problem.given)
        else:
            sampler = Sampler(model, problem.tree, problem.sequences, problem.random(*seeds))
            if chain.history:
                sampler.resume(chain.history)
            else:
                sampler.up_pass()
            sampler.down_pass(None if of_sites else partial(tally.add_path, model))
            history = sampler.history()
        if of_sites:
            leaves = leaf_profiles(model, problem.sequences, model.log_cutoffs)
            columns = history.columns()
            trials = [site_posterior(m, history, leaves, columns) for m in _at_speed_steps(model)]
            posterior = trials[SPEED_STEPS.index(0)]
            tally.add_sites(model, problem.tree, len(history.origins[-1]), posterior)
            tally.speed_odds += [trial.log_odds for trial in trials]
        advanced.append(_Chain(problem, history))
    return advanced, tally


@lru_cache(maxsize=1)
def _at_speed_steps(model: Model) -> list[Model]:
    sites = model.parameters.sites
    varied = (replace(sites, speed=sites.speed * math.exp(step)) for step in SPEED_STEPS)
    return [
        model if each == sites else model.with_parameters(replace(model.parameters, sites=each))
        for each in varied
    ]


def _close_pairs(problem: Problem) -> Iterator[Problem]:
    """The closest two genes across each fork of the tree, for the closer half of the forks."""
    tree = problem.tree
    nearest: list[tuple[float, int]] = []
    pairs = []
    for node, children in enumerate(tree.children):
        below = [(nearest[c][0] + tree.lengths[c], nearest[c][1]) for c in children]
        nearest.append(min(below, default=(0.0, node)))
        if below:
            pairs.append((below[0][0] + below[1][0], below[0][1], below[1][1]))
    ranks = {leaf: rank for rank, leaf in enumerate(tree.leaves.values())}
    for _, *leaves in sorted(pairs)[: (len(pairs) + 1) // 2]:
        yield Problem(
            tree.pruned({tree.names[leaf] for leaf in leaves}),
            tuple(problem.sequences[ranks[leaf]] for leaf in leaves),
            problem.given and tuple(problem.given[ranks[leaf]] for leaf in leaves),
        )


def _sample(families: Sequence[Family], bases: int, seed: int) -> list[Family]:
    """At random, but lone genes last, since they say nothing about evolution."""
    by_name = sorted(families, key=lambda family: family.name)
    shuffled = [by_name[i] for i in np.random.default_rng(seed).permutation(len(by_name))]
    sample = []
    for family in sorted(shuffled, key=lambda family: len(family.genes) < 2):
        sample.append(family)
        bases -= bases_of(family)
        if bases <= 0:
            break
    return sample


def _depth(tree: Tree) -> float:
    depths = lay_out(tree).x
    return statistics.fmean(depths[leaf] for leaf in tree.leaves.values())


def _summary(model: Model) -> str:
    parameters = model.parameters
    parts = [
        f"{parameters.scale:.3g} substitutions for each unit of the tree",
        f"{parameters.indels.rate:.3g} gaps for each substitution",
    ]
    if model.factors:
        parts.append(f"{1000 * parameters.sites.density:.3g} sites in 1,000 bases")
        parts.append(f"turnover {parameters.sites.turnover:.3g}")
    return f"Fitted: {', '.join(parts)}."
