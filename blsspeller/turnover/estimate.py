"""The parameters that explain a tally best. Weak priors keep them sane on little data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from blsspeller.turnover.arrays import Floats
from blsspeller.turnover.model import Model
from blsspeller.turnover.parameters import MAX_DENSITY, Indels, Parameters, Sites
from blsspeller.turnover.substitution import Classes, gtr
from blsspeller.turnover.tally import SPEED_STEPS, Tally

_PRIOR_SPREAD = 3.0
"""Of the log or logit of a number, around its default."""
_PRIOR_SITES = 1.0
"""Is added to the counts of sites, stretches and losses."""
_PRIOR_SHARE = 4.0
"""Sites for each factor. With fewer, one that a small sample happens to lack is never called."""
_SPEED_SPREAD = 0.5


def estimate_background(model: Model, tally: Tally) -> Parameters:
    parameters = _substitutions(model.parameters, tally)
    return replace(parameters, indels=_indels(parameters, tally))


def estimate_sites(model: Model, tally: Tally) -> Parameters:
    return replace(model.parameters, sites=_sites(model, model.parameters.scale, tally))


def _substitutions(parameters: Parameters, tally: Tally) -> Parameters:
    lengths, pairs = np.array([*tally.pairs]), np.array([*tally.pairs.values()])
    letters = pairs.sum(axis=(0, 1)) + pairs.sum(axis=(0, 2)) + 4
    frequencies = letters / letters.sum()

    def log_likelihood(logs: Floats) -> float:
        rates = gtr(frequencies, np.exp(logs[1:]))
        classes = Classes(rates, frequencies, np.empty((0, 4)), np.empty(0))
        matrices = classes.background_matrices(lengths * np.exp(logs[0]))
        return float((pairs * np.log(np.maximum(matrices, 1e-300))).sum())

    start = np.log([parameters.scale, *parameters.exchange_rates])
    usual = np.log([parameters.scale, *Parameters().exchange_rates])
    scale, *rates = np.exp(_maximize(log_likelihood, start, usual)).tolist()
    return replace(
        parameters, scale=scale, frequencies=(*frequencies.tolist(),), exchange_rates=(*rates,)
    )


def _indels(parameters: Parameters, tally: Tally) -> Indels:
    """Whether a gap was short or long is summed out."""
    times = np.array([*tally.moves]) * parameters.scale
    stayed, opened, closed, switched = np.array([*tally.moves.values()]).T
    gap_times, sizes = np.array([*tally.gaps]).reshape(-1, 2).T
    gap_times, counts = gap_times * parameters.scale, np.array([*tally.gaps.values()])

    def log_likelihood(free: Floats) -> float:
        rate, growth = np.exp(free[:2])
        extension, share, long = expit(free[2:])
        log_end = np.log1p(-extension) - growth * gap_times
        short = np.log1p(-share) + log_end + (sizes - 1) * np.log(-np.expm1(log_end))
        lengths = np.logaddexp(short, np.log(share * (1 - long)) + (sizes - 1) * np.log(long))
        openings = (opened + switched) @ np.log(-np.expm1(-rate * times))
        return float(counts @ lengths + openings - rate * (stayed + closed) @ times)

    def free(indels: Indels) -> Floats:
        chances = np.clip(
            [indels.extension, indels.long_share, indels.long_extension], 1e-6, 1 - 1e-6
        )
        return np.concatenate([np.log([indels.rate, max(indels.growth, 1e-6)]), logit(chances)])

    best = _maximize(log_likelihood, free(parameters.indels), free(Indels()))
    rate, growth = np.exp(best[:2]).tolist()
    extension, share, long = expit(best[2:]).tolist()
    return Indels(
        rate=rate, growth=growth, extension=extension, long_share=share, long_extension=long
    )


def _sites(model: Model, scale: float, tally: Tally) -> Sites:
    usual, total = Sites(), sum(tally.sites.values())
    counts = {factor.id: tally.sites[factor.id] + _PRIOR_SHARE for factor in model.factors}
    steps = max(tally.positions, 0) + total + _PRIOR_SITES / usual.density
    density = min((total + _PRIOR_SITES) / steps, 0.99 * MAX_DENSITY)
    exposure = tally.exposure * scale + _PRIOR_SITES / usual.turnover
    return replace(
        model.parameters.sites,
        density=density,
        speed=_speed(model.parameters.sites.speed, tally.speed_odds),
        shares={factor: count / sum(counts.values()) for factor, count in counts.items()},
        turnover=float((tally.losses + _PRIOR_SITES) / exposure),
        conserved_density=float(min((tally.stretches + _PRIOR_SITES) / steps, 0.5)),
    )


def _speed(speed: float, log_odds: Floats) -> float:
    """The top of the parabola through the speeds that were tried, or the better end."""
    logs = np.log(speed) + np.array(SPEED_STEPS)
    if not np.isfinite(log_odds).all():
        return speed
    curve = np.polyfit(logs, log_odds - (logs / _SPEED_SPREAD) ** 2 / 2, 2)
    between = np.linspace(logs[0], logs[-1], 61)
    return float(np.exp(between[np.polyval(curve, between).argmax()]))


def _maximize(log_likelihood: Callable[[Floats], float], start: Floats, usual: Floats) -> Floats:
    def cost(free: Floats) -> float:
        return float((((free - usual) / _PRIOR_SPREAD) ** 2).sum() / 2 - log_likelihood(free))

    bounds = [(centre - 10, centre + 10) for centre in usual.tolist()]
    start = np.clip(start, usual - 10, usual + 10)
    best: Floats = minimize(cost, start, method="L-BFGS-B", bounds=bounds).x
    return best
