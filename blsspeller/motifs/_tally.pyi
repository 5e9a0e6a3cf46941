import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import Corpus

class Vocabulary:
    def __init__(
        self, corpus: Corpus, aligned: bool, letters: int, gap: int = 0, paired: bool = False
    ) -> None: ...
    def profile(self, bins: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def tally(
        self, copies: NDArray[np.uint8], expected: NDArray[np.float64]
    ) -> NDArray[np.float64]: ...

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
def sample_stretches(
    codes: NDArray[np.uint8], start: int, end: int, one_in: int
) -> tuple[NDArray[np.int64], NDArray[np.uint64]]: ...
