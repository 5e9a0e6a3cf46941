"""Tunes site calling to find known sites."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from blsspeller.parallel import Executor
from blsspeller.turnover.arrays import Floats
from blsspeller.turnover.calling import call_sites
from blsspeller.turnover.decode import Problem
from blsspeller.turnover.history import History
from blsspeller.turnover.inputs import Inputs
from blsspeller.turnover.known import Known, KnownSite
from blsspeller.turnover.model import Model
from blsspeller.turnover.parameters import MAX_DENSITY, Sites
from blsspeller.turnover.posterior import site_posterior
from blsspeller.turnover.profiles import leaf_profiles

_log = logging.getLogger(__name__)

_SAMPLES = 4
_MOST_FAMILIES = 200
_THRESHOLDS = (0.4, 0.5, 0.3, 0.6, 0.2, 0.7, 0.1, 0.8, 0.05, 0.9)
"""In the order of preference, among those that do equally well."""
_CEILINGS = {
    "density": 0.99 * MAX_DENSITY,
    "turnover": 100.0,
    "conserved_density": 0.5,
    "overlap": 1.0,
}
_STEP = 2.5
_MOST_STEPS = 3


@dataclass(frozen=True)
class _Labelled:
    problem: Problem
    known: Mapping[str, Sequence[KnownSite]]
    histories: tuple[History, ...] = ()


def tune(
    model: Model, given: Inputs, known: Known, keep_alignment: bool, seed: int, executor: Executor
) -> Model:
    """Climb to the best site F, on alignments that are sampled once. Only genes that have a known
    site are scored, since nothing says that the others were looked at."""
    cases = [
        _Labelled(Problem.of(family, given.tree, keep_alignment=keep_alignment), known[family.name])
        for family in given.families
        if family.name in known
    ][:_MOST_FAMILIES]
    sampled = executor.map(partial(_with_histories, model, seed), cases, label="Aligning")
    cases = [case for _, case in sampled]

    def scores(sites: Sites) -> Floats:
        trial = model.with_parameters(replace(model.parameters, sites=sites))
        counted = executor.map(partial(_count_hits, trial), cases, label="Tuning")
        found, real, right, called = np.sum([counts for _, counts in counted], axis=0)
        f: Floats = 2 * found * right / np.maximum(found * called + right * real, 1)
        return f

    best = model.parameters.sites
    best_scores = first_scores = scores(best)
    for name, ceiling in _CEILINGS.items():
        for factor in (_STEP, 1 / _STEP):
            for _ in range(_MOST_STEPS):
                trial = replace(best, **{name: min(getattr(best, name) * factor, ceiling)})
                if (trial_scores := scores(trial)).max() <= best_scores.max():
                    break
                best, best_scores = trial, trial_scores
    _log.info(
        "Tuned: site F on the known sites goes from %.3f to %.3f.",
        first_scores[0],
        best_scores.max(),
    )
    best = replace(best, threshold=_THRESHOLDS[best_scores.argmax()])
    return model.with_parameters(replace(model.parameters, sites=best))


def _with_histories(model: Model, seed: int, case: _Labelled) -> _Labelled:
    return replace(case, histories=tuple(case.problem.histories(model, _SAMPLES, seed)))


def _count_hits(model: Model, case: _Labelled) -> Floats:
    """By threshold: known sites that are found, all known ones, calls that are right, all calls."""
    tree = case.problem.tree
    leaves = leaf_profiles(model, case.problem.sequences, model.log_cutoffs)
    posteriors = [site_posterior(model, each, leaves, each.columns()) for each in case.histories]
    calls = call_sites(model, tree, posteriors, min(_THRESHOLDS))
    counts = np.zeros((4, len(_THRESHOLDS)))
    for gene, known in case.known.items():
        own = [call for call in calls if tree.names[call.leaf] == gene]
        agreeing = np.zeros((len(own), len(known)), dtype=bool)
        for row, call in zip(agreeing, own, strict=True):
            element = model.elements[call.element]
            site = KnownSite(element.factor, call.start, call.start + element.width)
            row[:] = [site.agrees_with(other) for other in known]
        for column, threshold in zip(counts.T, _THRESHOLDS, strict=True):
            hits = agreeing[[call.probability >= threshold for call in own] or slice(0)]
            column += hits.any(axis=0).sum(), len(known), hits.any(axis=1).sum(), len(hits)
    return counts
