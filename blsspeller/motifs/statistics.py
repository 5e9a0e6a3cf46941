"""Statistics that are too small to be worth the second that scipy.stats takes to import."""

import numpy as np
from numpy.typing import NDArray


def q_values(p_values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Benjamini and Hochberg's adjusted p-values, in the order given."""
    worst_first = np.argsort(-p_values)
    ranks = np.arange(len(p_values), 0, -1)
    q = np.empty(len(p_values))
    q[worst_first] = np.minimum.accumulate(p_values[worst_first] * len(p_values) / ranks)
    return q
