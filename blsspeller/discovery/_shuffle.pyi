import numpy as np
from numpy.typing import NDArray

MAX_ORDER: int

def shuffle_stretches(codes: NDArray[np.uint8], order: int, seed: int) -> None: ...
def shuffle_columns(
    codes: NDArray[np.uint8],
    gene_starts: NDArray[np.int64],
    family_genes: NDArray[np.int64],
    seed: int,
) -> None: ...
