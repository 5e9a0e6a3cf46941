"""A model ready for use: parameters, factors and a design, and their numbers on any branch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from blsspeller.motif import Motif
from blsspeller.turnover.arrays import Floats, indexes
from blsspeller.turnover.builder import Element, Kind
from blsspeller.turnover.designs import Design, full
from blsspeller.turnover.layout import Layout
from blsspeller.turnover.parameters import Parameters
from blsspeller.turnover.substitution import Classes, gtr

PSEUDOCOUNT = 0.1
_MOST_SITES = 100
"""A matrix from more sites counts as one from so many, or one odd letter would veto a site."""

_STRETCH_WIDTH = 8
_STRETCH_SPEED = 0.25
"""Of a conserved stretch, which is a site of no factor: slow, gapless, and of any letters."""

_CACHED_BYTES = 32 << 20


@dataclass(frozen=True, eq=False)
class Branch:
    """A model's numbers at one branch length."""

    length: float
    edges: Floats
    """The probability of each edge of the layout."""
    entries: Floats
    """The probability of entering each site block."""
    matrices: Floats
    """See `Classes.matrices`."""
    no_gap: float
    """The chance that a background match follows another."""
    retention: Floats
    """By element: the chance that a site stays, over that of as many gapless background columns."""
    loss: Floats
    gain: Floats
    """By element: the chance that a site starts at a background position of the parent."""


class Model:
    """The elements are each factor's two strands. One more row of each table by element is the
    conserved stretch, which competes with them when sites are called."""

    def __init__(
        self,
        parameters: Parameters | None = None,
        factors: Sequence[Motif] = (),
        design: Design = full,
    ) -> None:
        self.parameters = parameters = parameters or Parameters()
        self.factors, self.design = tuple(factors), design
        self.frequencies = np.array(parameters.frequencies) / sum(parameters.frequencies)
        self.elements = _elements(self.factors, parameters)

        self.widths = indexes([*(element.width for element in self.elements), _STRETCH_WIDTH])
        self.first_classes = indexes(1 + np.cumsum(self.widths) - self.widths)
        stretch = np.tile(self.frequencies, (_STRETCH_WIDTH, 1))
        columns = np.vstack([*(element.columns for element in self.elements), stretch])
        speeds = np.ones(len(columns))
        speeds[-_STRETCH_WIDTH:] = _STRETCH_SPEED
        background = gtr(self.frequencies, parameters.exchange_rates)
        self.classes = Classes(background, self.frequencies, columns, speeds)

        self.hmm = design(parameters, self.elements)
        self.layout = Layout(self.hmm, self.first_classes.tolist())
        self.priors = self._by_element(self.layout.probabilities(0.0)[1], Kind.MATCH)
        """By element: the chance that a site starts at a background position of the root."""
        self.priors[-1] = parameters.sites.conserved_density
        branch_bytes = 8 * len(self.layout.sources) + 3 * self.classes.rates.nbytes
        self.branch = lru_cache(maxsize=min(1024, _CACHED_BYTES // branch_bytes))(self._branch)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.parameters, self.factors, self.design)

    def with_parameters(self, parameters: Parameters) -> "Model":
        return Model(parameters, self.factors, self.design)

    def _branch(self, length: float) -> Branch:
        """The numbers at a length in the tree's own unit."""
        t = length * self.parameters.scale
        edges, entries = self.layout.probabilities(t)
        retained, lost, gained = (
            self._by_element(entries, sides) for sides in (Kind.MATCH, Kind.DELETE, Kind.INSERT)
        )
        loss = np.divide(lost, retained + lost, out=np.zeros_like(lost), where=lost > 0)
        loss[-1] = loss.max()
        gained[-1] = self.priors[-1] * loss[-1]
        no_gap = self._no_gap(t)
        retention = (1 - loss) / np.maximum(no_gap**self.widths, 1e-12)
        return Branch(t, edges, entries, self.classes.matrices(t), no_gap, retention, loss, gained)

    def _no_gap(self, t: float) -> float:
        moves = [
            move
            for move in self.hmm.regions[0].block.transitions
            if move.source.kind == move.target.kind == Kind.MATCH
        ]
        return sum(move.probability(t) for move in moves if move.source is moves[0].source)

    def _by_element(self, entries: Floats, sides: Kind) -> Floats:
        return self.layout.per_element(entries, sides, len(self.widths))


def _elements(factors: Sequence[Motif], parameters: Parameters) -> tuple[Element, ...]:
    named = parameters.sites.shares
    usual = sum(named.values()) / len(named) if named else 1.0
    shares = [named.get(factor.id, usual) for factor in factors]
    elements: list[Element] = []
    for factor, share in zip(factors, shares, strict=True):
        counts = factor.probabilities * min(factor.site_count, _MOST_SITES) + PSEUDOCOUNT
        columns = counts / counts.sum(axis=1, keepdims=True)
        for strand, spelled in (("+", columns), ("-", columns[::-1, ::-1])):
            elements.append(
                Element(len(elements), factor.id, strand, spelled, share / sum(shares) / 2)
            )
    return tuple(elements)
