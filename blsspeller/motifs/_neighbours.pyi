import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import Corpus

def tally_neighbours(
    corpus: Corpus,
    masks: NDArray[np.uint8],
    flank: int,
    hits: NDArray[np.int64],
    families: NDArray[np.int64],
    genes: NDArray[np.int64],
    groups: NDArray[np.int64],
    copies: NDArray[np.uint8],
    expected: NDArray[np.float64],
) -> NDArray[np.float64]: ...
