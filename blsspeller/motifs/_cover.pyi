import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import Corpus

MAX_POSITIONS: int

class Index:
    def __init__(
        self, corpus: Corpus, aligned: bool, is_target: NDArray[np.uint8], first: int, end: int
    ) -> None: ...
    def mark(self, words: NDArray[np.uint64], min_bls: float, marks: NDArray[np.uint8]) -> None: ...
