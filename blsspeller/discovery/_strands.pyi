import numpy as np
from numpy.typing import NDArray

def pack(
    codes: NDArray[np.uint8],
    gene_starts: NDArray[np.int64],
    genes: NDArray[np.int64],
    strand_starts: NDArray[np.int64],
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]: ...
