from blsspeller.turnover.arrays import Indexes
from blsspeller.turnover.model import Branch, Model
from blsspeller.turnover.profiles import Side

class Forward:
    log_odds: float
    def __init__(
        self,
        model: Model,
        branch: Branch,
        parent: Side,
        child: Side,
        low: Indexes,
        high: Indexes,
        *,
        least_weight: float,
    ) -> None: ...
    def draw(self, seed: int) -> Indexes: ...
