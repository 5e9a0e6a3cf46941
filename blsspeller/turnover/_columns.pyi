from collections.abc import Sequence

from blsspeller.turnover.arrays import Floats, Indexes
from blsspeller.turnover.model import Branch

def pair_up(
    positions: Indexes, lengths: Sequence[int], lost_twice: float, seed: int
) -> Indexes: ...
def optional_runs(
    columns: Indexes, branches: Sequence[Branch], seed: int
) -> tuple[Indexes, Floats, Floats]: ...
