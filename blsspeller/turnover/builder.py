"""Composes a pair HMM from states, blocks and transitions that depend on the branch length.

A *region* is a block of background states in which a path may stay for any length. A *site block*
spells one element, and leads from a region to the same or another one. Regions thus act as the
states of a grammar of sites. `designs.py` has the usual blocks and models.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from blsspeller.errors import SettingsError
from blsspeller.turnover.arrays import Floats

Probability = Callable[[float], float]
"""A function of the branch length, in substitutions at a background position."""


def certain(t: float) -> float:
    return 1.0


class Kind(IntEnum):
    """What a state emits: bit 0 is a residue of the parent, and bit 1 one of the child."""

    SILENT = 0
    DELETE = 1
    INSERT = 2
    MATCH = 3


@dataclass(frozen=True, eq=False)
class State:
    """`parent` and `child` are the site's column, from 1, or 0 for a background residue."""

    kind: Kind
    parent: int = 0
    child: int = 0

    @property
    def column(self) -> int:
        return max(self.parent, self.child)


BORDER = State(Kind.SILENT)
"""As a transition's source, the way into a block; as its target, the way out."""


@dataclass(frozen=True)
class Transition:
    source: State
    target: State
    probability: Probability = certain


@dataclass(frozen=True, eq=False)
class Block:
    """States and their transitions. Those that leave any one state must sum to 1.

    In a site block, list states after those that can come before them. Every way through must
    spell the columns one by one, from its first state to its last, on the same side or on both.
    """

    states: tuple[State, ...]
    transitions: tuple[Transition, ...]

    @cached_property
    def site_sides(self) -> Kind:
        """Where the site is: MATCH for both sides, DELETE for the parent, INSERT for the child."""
        states = self.states
        return Kind(any(s.parent for s in states) | any(s.child for s in states) << 1)

    @cached_property
    def steps(self) -> dict[State, int]:
        """How many of the site's columns have been spelled after each state."""
        steps = {BORDER: 0}
        arrivals: dict[State, list[State]] = {state: [] for state in (*self.states, BORDER)}
        for transition in self.transitions:
            arrivals[transition.target].append(transition.source)
        for state in self.states:
            sides = bool(state.parent) | bool(state.child) << 1
            sources = [s for s in arrivals[state] if s is not state or state.column]
            reached = {steps.get(source, -2) + bool(state.column) for source in sources}
            step = max(reached, default=0)
            if (
                len(reached) != 1
                or step < 1
                or sides != state.kind & self.site_sides
                or (self.site_sides == Kind.MATCH != state.kind)
                or {state.parent, state.child} - {0, step}
            ):
                raise SettingsError(f"{state} is out of turn: a site's columns must come in order")
            steps[state] = step
        if {steps[source] for source in arrivals[BORDER] if source.column} != {step} or not all(
            source.column for source in arrivals[BORDER]
        ):
            raise SettingsError("a site block must be left from its last column, and only there")
        return steps


@dataclass(frozen=True, eq=False)
class Element:
    """A factor on one strand."""

    index: int
    factor: str
    strand: str
    columns: Floats = field(repr=False)
    share: float
    """Of all sites. The shares of a model's elements sum to 1."""

    @property
    def width(self) -> int:
        return len(self.columns)


@dataclass(frozen=True, eq=False)
class Region:
    index: int
    block: Block


@dataclass(frozen=True)
class Link:
    """A way out of every state of `source`, through a site, and into `target`."""

    source: Region
    element: Element
    block: Block
    probability: Probability
    target: Region


class PairHmm:
    """A model under construction. Paths start in its first region.

    A region's own transitions share what its sites and its end leave of the probability. Without
    `sites_guide_alignment`, sites are only looked for once the background has aligned the genes.
    """

    def __init__(self, *, sites_guide_alignment: bool = True) -> None:
        self.sites_guide_alignment = sites_guide_alignment
        self.regions: list[Region] = []
        self.links: list[Link] = []
        self.endings: dict[Region, float] = {}

    def region(self, block: Block, *, may_end: bool = True) -> Region:
        """Add a stretch of background. A path must end in a region that `may_end`."""
        if block.site_sides or any(t.target is BORDER for t in block.transitions):
            raise SettingsError("a region has only background states, and no way out of its own")
        region = Region(len(self.regions), block)
        self.regions.append(region)
        self.endings[region] = _END if may_end else 0.0
        return region

    def sites(
        self,
        source: Region,
        element: Element,
        blocks: Iterable[tuple[Block, Probability]],
        *,
        then: Region | None = None,
    ) -> None:
        """Let `source` enter each block with its probability, and go on in the region `then`."""
        for block, probability in blocks:
            if max(block.steps.values()) != element.width:
                raise SettingsError(f"a block for {element.factor} needs {element.width} columns")
            self.links.append(Link(source, element, block, probability, then or source))


_END = 1e-5
