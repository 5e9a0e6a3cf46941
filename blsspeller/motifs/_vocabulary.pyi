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
