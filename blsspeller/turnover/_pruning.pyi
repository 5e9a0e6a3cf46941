from collections.abc import Sequence

from blsspeller.turnover.arrays import Floats
from blsspeller.turnover.model import Model
from blsspeller.turnover.profiles import Neighbour

class Profile:
    vectors: Floats
    length: int
    window_count: int

def scan(model: Model, vectors: Floats, log_cutoffs: Floats) -> Profile: ...
def combine(
    model: Model, sides: Sequence[Neighbour], log_cutoffs: Floats, *, gains: bool
) -> Profile: ...
