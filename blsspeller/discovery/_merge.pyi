import numpy as np
from numpy.typing import NDArray

FAILS: int

def order_by_group(
    groups: NDArray[np.int32], group_count: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
def fill_medians(
    families: NDArray[np.unsignedinteger],
    words: NDArray[np.uint64],
    groups: NDArray[np.int32],
    populations: NDArray[np.int64],
    listed: NDArray[np.uint8],
    complements: NDArray[np.uint8],
    doubled: NDArray[np.int32],
) -> None: ...
def excesses(
    families: NDArray[np.unsignedinteger],
    groups: NDArray[np.int32],
    needed: NDArray[np.uint32],
    doubled: NDArray[np.int32],
) -> NDArray[np.int32]: ...
