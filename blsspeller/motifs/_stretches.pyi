import numpy as np
from numpy.typing import NDArray

def sample_stretches(
    codes: NDArray[np.uint8], start: int, end: int, one_in: int
) -> tuple[NDArray[np.int64], NDArray[np.uint64]]: ...
