"""A model ready for use: parameters, factors and a design, and their numbers on any branch."""

import math
import pickle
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
from blsspeller.turnover.substitution import RETAINED, Classes, gtr

PSEUDOCOUNT = 0.1
_MOST_SITES = 100
"""A matrix from more sites counts as one from so many, or one odd letter would veto a site."""

_STRETCH_WIDTH = 8
_STRETCH_SPEED = 0.25
"""Of a conserved stretch, which is a site of no factor: slow, gapless, and of any letters."""

_LEAST_CHANCE = 3e-4
"""A window is followed up if one sequence alone makes it this likely to be a site..."""
_LEAST_SCORE = -1.0
"""...and has these log odds under the element's matrix."""

_TABULATED_GAPS = 48
_NEVER = 1e-200
_CACHED_BYTES = 32 << 20


@dataclass(frozen=True, eq=False)
class Branch:
    """A model's numbers at one branch length."""

    edges: Floats
    """The probability of each edge of the layout."""
    entries: Floats
    """The probability of entering each site block."""
    exits: Floats
    region_transitions: Floats
    matrices: Floats
    """See `Classes.matrices`."""
    joint: Floats
    """The probability of each pair of letters in a background match."""
    log_fates: Floats
    """By fate and element: the log chance that a site is retained, or lost, or that one is gained
    at a position. Retention is against that of as many background columns without a gap."""
    log_no_gap: float
    """The log chance that a background match follows another."""
    log_gaps: Floats
    """By length: the log chance of a gap of one kind between two matches."""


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
        self.widest = int(self.widths.max())
        self.first_classes = indexes(1 + np.cumsum(self.widths) - self.widths)
        stretch = np.tile(self.frequencies, (_STRETCH_WIDTH, 1))
        columns = np.vstack([*(element.columns for element in self.elements), stretch])
        speeds = np.full(len(columns), float(parameters.sites.speed))
        speeds[-_STRETCH_WIDTH:] = _STRETCH_SPEED
        background = gtr(self.frequencies, parameters.exchange_rates)
        self.classes = Classes(background, self.frequencies, columns, speeds)

        self.hmm = design(parameters, self.elements)
        self.layout = Layout(self.hmm, self.first_classes.tolist())
        self.root_entries = self.layout.probabilities(0.0)[1]
        self.priors = self._by_element(self.root_entries, Kind.MATCH)
        """By element: the chance that a site starts at a background position of the root."""
        self.priors[-1] = parameters.sites.conserved_density
        self.log_priors = _log(self.priors)
        self.log_cutoffs = np.maximum(math.log(_LEAST_CHANCE) - self.log_priors[:-1], _LEAST_SCORE)
        """By element: the log odds below which a window is not followed up."""
        branch_bytes = 8 * len(self.layout.sources) + 3 * self.classes.rates.nbytes
        self.branch = lru_cache(maxsize=min(1024, _CACHED_BYTES // branch_bytes))(self._branch)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (pickle.dumps((self.parameters, self.factors, self.design)),)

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
        transitions, matrices = self.layout.region_transitions(edges), self.classes.matrices(t)
        log_no_gap, log_gaps = self._gaps(t)
        log_fates = _log(np.array([1 - loss, loss, gained]))
        log_fates[RETAINED] -= self.widths * log_no_gap
        return Branch(
            edges=edges,
            entries=entries,
            exits=self.layout.exits(edges),
            region_transitions=transitions,
            matrices=matrices,
            joint=self.frequencies[:, None] * matrices[RETAINED, 0],
            log_fates=log_fates,
            log_no_gap=log_no_gap,
            log_gaps=log_gaps,
        )

    def _gaps(self, t: float) -> tuple[float, Floats]:
        """From the first region's own transitions, around its first match state."""
        block = self.hmm.regions[0].block
        chance = {(move.source, move.target): move.probability(t) for move in block.transitions}
        match = next(state for state in block.states if state.kind == Kind.MATCH)
        gaps = [state for state in block.states if state.kind == Kind.DELETE]
        going_on = np.array([[chance.get((a, b), 0.0) for b in gaps] for a in gaps])
        opening = np.array([chance.get((match, gap), 0.0) for gap in gaps])
        closing = np.array([chance.get((gap, match), 0.0) for gap in gaps])
        by_length = [1.0]
        for _ in range(_TABULATED_GAPS):
            by_length.append(opening @ closing)
            opening = opening @ going_on
        no_gap = max(chance.get((match, match), 0.0), _NEVER)
        return math.log(no_gap), np.log(np.maximum(by_length, _NEVER) / no_gap)

    def _by_element(self, entries: Floats, sides: Kind) -> Floats:
        return self.layout.per_element(entries, sides, len(self.widths))


@lru_cache(maxsize=1)
def _rebuilt(recipe: bytes) -> Model:
    """A worker gets the same model with task after task, and builds it once."""
    return Model(*pickle.loads(recipe))


def _log(values: Floats) -> Floats:
    logs: Floats = np.log(values, out=np.full_like(values, -np.inf), where=values > 0)
    return logs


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
