import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import Corpus

PADDING: int
WIDTH_LIMIT: int

def match_word(
    planes: NDArray[np.uint64], masks: NDArray[np.uint8], near: bool = False
) -> NDArray[np.int64]: ...
def match_matrix(
    codes: NDArray[np.uint8], losses: NDArray[np.float64], allowance: float
) -> NDArray[np.int64]: ...
def score_hits(
    corpus: Corpus, hits: NDArray[np.int64], aligned: bool
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.uint64], NDArray[np.float64]]: ...
