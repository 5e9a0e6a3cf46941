from blsspeller.turnover.arrays import Floats, Indexes
from blsspeller.turnover.layout import Layout

def draw_path(layout: Layout, edges: Floats, classes: Indexes, seed: int) -> Indexes | None: ...
