"""How letters change: GTR in the background, and Halpern-Bruno in the columns of a site."""

from collections.abc import Sequence

import numpy as np

from blsspeller.turnover.arrays import Floats

RETAINED, LOST, GAINED = range(3)
"""A column's fate on a branch: the first axis of `Classes.matrices`."""


def gtr(frequencies: Floats, exchange_rates: Sequence[float] | Floats) -> Floats:
    """The rate matrix, scaled to one substitution in a unit of time."""
    exchange = np.zeros((4, 4))
    exchange[np.triu_indices(4, 1)] = exchange_rates
    rates = (exchange + exchange.T) * frequencies
    return _with_diagonal(rates / (frequencies @ rates).sum())


def halpern_bruno(background: Floats, frequencies: Floats, columns: Floats) -> Floats:
    """A rate matrix for each column: mutation as in the background, then fixation by fitness."""
    fitness = np.log(columns / frequencies)
    advantage = fitness[:, None, :] - fitness[:, :, None]
    return _with_diagonal(background / _mean_exp(-advantage))


class Classes:
    """The background, which is class 0, and site columns, which follow it in the order given."""

    def __init__(
        self, background: Floats, frequencies: Floats, columns: Floats, speeds: Floats
    ) -> None:
        self.equilibria: Floats = np.vstack([frequencies, columns])
        self.rates = halpern_bruno(background, frequencies, self.equilibria)
        self.rates[1:] *= speeds[:, None, None]
        root = np.sqrt(self.equilibria)  # reversible, so this makes each matrix symmetric
        self._values, vectors = np.linalg.eigh(self.rates * root[:, :, None] / root[:, None, :])
        self._left = vectors / root[:, :, None]
        self._right = vectors.transpose(0, 2, 1) * root[:, None, :]

    def matrices(self, t: float) -> Floats:
        """P(child's letter | parent's letter), by fate and class.

        A column that is lost or gained changes class once, at any moment of the branch alike.
        """
        every, background = slice(None), slice(1)
        retained = (self._left * np.exp(self._values * t)[:, None, :]) @ self._right
        lost, gained = self._switching(every, background, t), self._switching(background, every, t)
        return np.maximum(np.stack([retained, lost, gained]), 0)

    def background_matrices(self, times: Floats) -> Floats:
        decays = np.exp(times[:, None, None] * self._values[0])
        matrices: Floats = (self._left[0] * decays) @ self._right[0]
        return matrices

    def _switching(self, before: slice, after: slice, t: float) -> Floats:
        first, second = self._values[before, :, None] * t, self._values[after, None, :] * t
        mean = np.exp(np.maximum(first, second)) * _mean_exp(-np.abs(first - second))
        middle = (self._right[before] @ self._left[after]) * mean
        matrices: Floats = self._left[before] @ middle @ self._right[after]
        return matrices


def _mean_exp(x: Floats) -> Floats:
    """The mean of exp between 0 and x."""
    mean: Floats = np.divide(np.expm1(x), x, out=np.ones_like(x), where=x != 0)
    return mean


def _with_diagonal(rates: Floats) -> Floats:
    rates = rates * (1 - np.eye(4))
    balanced: Floats = rates - np.eye(4) * rates.sum(axis=-1, keepdims=True)
    return balanced
