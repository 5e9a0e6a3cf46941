"""The geometry of the page's drawings, which its templates turn into SVG."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from blsspeller.iupac import BASES
from blsspeller.motif import Motif

_LEAST_BITS = 0.02


@dataclass(frozen=True)
class Scale:
    """Maps values from 0 to `top` on to pixels from `start` to `end`."""

    top: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return round(self.start + (self.end - self.start) * float(value) / (self.top or 1), 1)

    def ticks(self, most: int, least_step: float = 0) -> list[float]:
        step = max(round_step(self.top, most), least_step)
        return [round(n * step, 12) for n in range(int(self.top / step + 1e-9) + 1)]

    def rounded_up(self, most: int) -> "Scale":
        """Widened to end on a tick of whole numbers."""
        step = max(round_step(self.top, most), 1)
        return Scale(max(math.ceil(self.top / step), 1) * step, self.start, self.end)


@dataclass(frozen=True)
class Glyph:
    """A letter of a logo, measured in bits down from the top, at 2."""

    base: str
    position: int
    top: float
    height: float


def round_step(span: float, most: int) -> float:
    """The least of 1, 2 or 5 times a power of ten that cuts a span into at most so many steps."""
    least = (span or 1) / most
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * (1 - 1e-9))


def logo_glyphs(motif: Motif) -> Iterator[Glyph]:
    for position, heights in enumerate(motif.probabilities * motif.information[:, None]):
        top = 2.0
        for base in np.argsort(heights, kind="stable"):
            top -= heights[base]
            if heights[base] >= _LEAST_BITS:
                yield Glyph(BASES[base], position, float(top), float(heights[base]))
