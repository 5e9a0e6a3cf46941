from blsspeller.turnover.arrays import Indexes

def chain_seeds(rows: Indexes, columns: Indexes, length: int) -> Indexes: ...
def join_columns(
    left: tuple[Indexes, Indexes],
    right: tuple[Indexes, Indexes],
    sampled: Indexes,
    threshold: float,
) -> Indexes: ...
