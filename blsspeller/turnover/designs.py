"""The usual blocks, and the paper's three models made of them."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import pairwise

from blsspeller.turnover.builder import (
    BORDER,
    Block,
    Element,
    Kind,
    PairHmm,
    Probability,
    State,
    Transition,
)
from blsspeller.turnover.parameters import Indels, Parameters

Design = Callable[[Parameters, Sequence[Element]], PairHmm]
"""Makes a model's pair HMM. Workers must be able to import it."""


def full(parameters: Parameters, elements: Sequence[Element]) -> PairHmm:
    """Sites stand anywhere, and are retained, lost and gained."""
    hmm = PairHmm()
    spacer = hmm.region(background(parameters.indels))
    for element in elements:
        hmm.sites(spacer, element, with_turnover(parameters, element))
    return hmm


def complete_orthology(parameters: Parameters, elements: Sequence[Element]) -> PairHmm:
    """A site is in every species or in none."""
    hmm = PairHmm()
    spacer = hmm.region(background(parameters.indels))
    for element in elements:
        hmm.sites(spacer, element, without_turnover(parameters, element))
    return hmm


def phylo_hmm(parameters: Parameters, elements: Sequence[Element]) -> PairHmm:
    """Complete orthology, on an alignment that was made without regard to sites."""
    hmm = complete_orthology(parameters, elements)
    hmm.sites_guide_alignment = False
    return hmm


DESIGNS: dict[str, Design] = {
    "full": full,
    "complete-orthology": complete_orthology,
    "phylo-hmm": phylo_hmm,
}


def with_turnover(parameters: Parameters, element: Element) -> list[tuple[Block, Probability]]:
    """An element's three blocks, each with the chance of entering it."""
    sites, width = parameters.sites, element.width
    present, absent = element.share * sites.density, element.share * (1 - sites.density)
    return [
        (retention(width), lambda t: present * (1 - sites.lost(t))),
        (loss(width, parameters.indels), lambda t: present * sites.lost(t)),
        (gain(width, parameters.indels), lambda t: absent * sites.gained(t)),
    ]


def without_turnover(parameters: Parameters, element: Element) -> list[tuple[Block, Probability]]:
    return [(retention(element.width), lambda t: element.share * parameters.sites.density)]


def background(indels: Indels) -> Block:
    """Matches, and gaps that are short or long. Parent and child can swap roles."""
    match = State(Kind.MATCH)
    lengths: list[tuple[float, Probability]] = [(1 - indels.long_share, indels.short_extension)]
    if indels.long_share:
        lengths.append((indels.long_share, lambda t: indels.long_extension))
    gaps = {State(kind): length for length in lengths for kind in (Kind.INSERT, Kind.DELETE)}

    def move(source: State, target: State) -> Transition:
        share = gaps[target][0] if target in gaps else 1.0
        extension = gaps[source][1] if source in gaps else None
        return Transition(
            source, target, _affine(indels, source.kind, target.kind, extension, share)
        )

    return Block(
        (match, *gaps),
        tuple(
            move(source, target)
            for source in (BORDER, match, *gaps)
            for target in (match, *gaps)
            if source is target or source.kind != target.kind
        ),
    )


@cache
def retention(width: int) -> Block:
    """The site is on both sides, without a gap."""
    states = [State(Kind.MATCH, column, column) for column in range(1, width + 1)]
    return Block(tuple(states), tuple(Transition(*p) for p in pairwise([BORDER, *states, BORDER])))


def loss(width: int, indels: Indels) -> Block:
    """The parent has the site. What stands for it in the child may have short gaps."""
    return _one_sided(width, indels, Kind.DELETE)


def gain(width: int, indels: Indels) -> Block:
    """The mirror image of `loss`."""
    return _one_sided(width, indels, Kind.INSERT)


@lru_cache(maxsize=128)
def _one_sided(width: int, indels: Indels, alone: Kind) -> Block:
    """`alone` is the kind of state that has a site's column and nothing opposite it."""
    between = Kind(Kind.MATCH - alone)
    kinds = (Kind.MATCH, alone, between)
    move = {(a, b): _affine(indels, a, b, indels.short_extension) for a in kinds for b in kinds}

    def spelling(column: int) -> list[State]:
        parent, child = (column, 0) if alone == Kind.DELETE else (0, column)
        return [State(Kind.MATCH, parent, child), State(alone, parent, child)]

    def first_matches(t: float) -> float:
        return 2 * indels.no_gap(t) / (1 + indels.no_gap(t))

    last = spelling(1)
    states = list(last)
    transitions = [
        Transition(BORDER, last[0], first_matches),
        Transition(BORDER, last[1], lambda t: 1 - first_matches(t)),
    ]
    for column in range(2, width + 1):
        gap, following = State(between), spelling(column)
        transitions += [
            Transition(source, target, move[source.kind, target.kind])
            for source in (*last, gap)
            for target in (gap, *following)
        ]
        states += [gap, *following]
        last = following
    transitions += [Transition(state, BORDER) for state in last]
    return Block(tuple(states), tuple(transitions))


def _affine(
    indels: Indels, source: Kind, target: Kind, extension: Probability | None, share: float = 1.0
) -> Probability:
    """One cell of the affine kernel. `share` is the target's part of the gaps that open."""

    def probability(t: float) -> float:
        no_gap = indels.no_gap(t)
        if extension is None or source == Kind.MATCH:
            return no_gap if target == Kind.MATCH else share * (1 - no_gap) / 2
        if source == target:
            return extension(t)
        return (1 - extension(t)) * (no_gap if target == Kind.MATCH else share * (1 - no_gap))

    return probability
