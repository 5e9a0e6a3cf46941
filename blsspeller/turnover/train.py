"""Fits a model to unlabelled families, by stochastic expectation maximization."""

import logging
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from blsspeller.family import Family
from blsspeller.files import as_paths, check_output
from blsspeller.parallel import Executor, Resources, open_executor
from blsspeller.tree import Tree
from blsspeller.tree_layout import lay_out
from blsspeller.turnover.arrays import batched
from blsspeller.turnover.decode import Problem, bases_of
from blsspeller.turnover.designs import Design, full
from blsspeller.turnover.estimate import estimate
from blsspeller.turnover.history import History
from blsspeller.turnover.inputs import Inputs
from blsspeller.turnover.model import Model
from blsspeller.turnover.parameters import Parameters
from blsspeller.turnover.posterior import site_posterior
from blsspeller.turnover.profiles import leaf_profiles
from blsspeller.turnover.sampler import Sampler
from blsspeller.turnover.tally import Tally
from blsspeller.turnover.tuning import read_known_sites, tune

_log = logging.getLogger(__name__)

SAMPLE_BASES = 100_000
"""Families are drawn for fitting until they have this many bases."""

_ROUNDS = 30
_FRESH_STARTS = (0, 1, 2, 4, 7, 11)
"""Rounds that align from scratch. The others go on from the histories of the round before."""
_AVERAGED = 8
"""The result is estimated from this many last rounds, which evens out the noise of sampling."""
_FIRST_DEPTH = 0.15
"""The first guess at the substitutions from the root to a leaf, whatever the tree's unit."""
_BASES_IN_A_TASK = 8_000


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
    the given alignments are taken for true.
    """
    paths = as_paths(inputs)
    check_output(output, [*paths, tree, factors, sites, gene_map])
    with open_executor(resources or Resources()) as executor:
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
    chains = [_Chain(problem) for problem in problems]
    spans = batched([sum(map(len, problem.sequences)) for problem in problems], _BASES_IN_A_TASK)
    tally = Tally()
    for number in range(_ROUNDS):
        if number <= _ROUNDS - _AVERAGED:
            tally = Tally()
        if number in _FRESH_STARTS:
            chains = [_Chain(chain.problem) for chain in chains]
        tasks = [(span.start, chains[span]) for span in spans]
        label = f"Fitting, round {number + 1} of {_ROUNDS}"
        step = partial(_advance, model, (seed, number))
        done = {at: result for (at, _), result in executor.map(step, tasks, label=label)}
        for at in sorted(done):  # sums of floats depend on their order
            histories, counts = done[at]
            for place, history in enumerate(histories, at):
                chains[place] = _Chain(chains[place].problem, history)
            tally.merge(counts)
        model = model.with_parameters(estimate(model, tally))
        _log.debug("%s", model.parameters)
    _log.info("%s", _summary(model))
    return model


@dataclass(frozen=True)
class _Chain:
    problem: Problem
    history: History | None = None


def _advance(
    model: Model, seeds: tuple[int, int], task: tuple[int, Sequence[_Chain]]
) -> tuple[list[History], Tally]:
    histories, tally = [], Tally()
    for chain in task[1]:
        problem = chain.problem
        history = History.by_dollo(problem.tree, problem.given) if problem.given else chain.history
        if len(problem.sequences) > 1:
            sampler = Sampler(model, problem.tree, problem.sequences, problem.random(*seeds))
            if history:
                sampler.resume(history)
            else:
                sampler.up_pass()
            observe = partial(tally.add_path, model)
            if problem.given:
                sampler.review(observe)
            else:
                sampler.down_pass(observe)
                history = sampler.history()
        assert history is not None
        if model.elements:
            leaves = leaf_profiles(model, problem.sequences, model.log_cutoffs)
            posterior = site_posterior(model, history, leaves, history.columns())
            tally.add_sites(model, problem.tree, len(history.origins[-1]), posterior)
        histories.append(history)
    return histories, tally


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
