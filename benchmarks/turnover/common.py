"""What the turnover benchmarks share."""

from benchmarks.generate import DATA

SHARED = DATA.parent
FLY = DATA / "fly" / "simulated"
