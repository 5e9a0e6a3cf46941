import numpy as np
from numpy.typing import NDArray

def spans(
    tree_branches: NDArray[np.int64],
    branch_leaves: NDArray[np.uint64],
    branch_lengths: NDArray[np.float64],
    trees: NDArray[np.int32],
    leaf_sets: NDArray[np.uint64],
) -> NDArray[np.float64]: ...

class Scorers:
    def __init__(
        self,
        tree_branches: NDArray[np.int64],
        branch_leaves: NDArray[np.uint64],
        branch_lengths: NDArray[np.float64],
        trees: NDArray[np.int32],
        divisors: NDArray[np.float64],
        fractions: NDArray[np.float64],
    ) -> None: ...
