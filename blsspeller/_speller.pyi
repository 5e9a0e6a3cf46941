from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from blsspeller._bls import Scorers
from blsspeller.discovery.groups import Groups
from blsspeller.discovery.pages import Pages
from blsspeller.discovery.patterns import Key, Plan
from blsspeller.discovery.search import Wanted
from blsspeller.discovery.strands import Strands

_Suffixes = NDArray[np.uint64]

def most_lanes() -> int: ...

class Recorder: ...

class TallyRecorder(Recorder):
    def __init__(
        self,
        pages: Pages,
        groups: Groups,
        wanted: Wanted,
        windows: NDArray[np.int32],
        bins: NDArray[np.uint32],
        write: Callable[[NDArray[np.uint64], NDArray[np.int32], NDArray[np.uint32]], None],
        spill_rows: int,
        sheet_bytes: int,
    ) -> None: ...
    def finish(self) -> None: ...

class CensusRecorder(Recorder):
    def __init__(
        self,
        pages: Pages,
        groups: Groups,
        wanted: Wanted,
        needed: NDArray[np.int32],
        passed: NDArray[np.int64],
        sheet_bytes: int,
    ) -> None: ...

class Speller:
    @property
    def families(self) -> int: ...
    def __init__(self, strands: Strands, scorers: Scorers, plan: Plan, capacity: int) -> None: ...
    def gather(self, key: Key, family: int) -> tuple[_Suffixes, int]: ...
    def split(self, suffixes: _Suffixes, depth: int, offset: int) -> list[_Suffixes]: ...
    def select(self, suffixes: _Suffixes, depth: int, key: Key) -> _Suffixes: ...
    def count(
        self,
        suffixes: _Suffixes,
        frame: list[int],
        lanes: NDArray[np.int64],
        totals: NDArray[np.uint32],
    ) -> None: ...
    def record(
        self, recorder: Recorder, frame: int, key: Key, totals: NDArray[np.uint32]
    ) -> None: ...
    def walk(self, recorder: Recorder, shape: int, key: Key, suffixes: _Suffixes) -> None: ...
