"""Picks motifs one by one: the best seed is refined, and its sites are erased before the next."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

from blsspeller.corpus import BLANK
from blsspeller.iupac import canonical
from blsspeller.motifs import labels
from blsspeller.motifs.evidence import Evidence, Matches, Tallies
from blsspeller.motifs.expectation import Expectation, Scores
from blsspeller.motifs.patterns import (
    ALLOWS,
    ANY,
    FAINT_LETTERS,
    INFORMATION,
    LEAST_INFORMATION,
    MAX_WIDTH,
    Floats,
    information,
    masks_of,
    to_word,
)
from blsspeller.motifs.seeds import Seeds
from blsspeller.motifs.variants import Profile

_SEED_SLACK = 10.0
"""How far a seed's log E-value may lie above the limit, since refining lowers it."""
_CLEAR_MARGIN = 5.0
"""How far below the limit a seed's log E-value lies if its motif is clear."""
_PATIENCE = 40
"""A queue of seeds is left after so many seeds in a row that refine to nothing significant."""
_KEPT_SIGNIFICANCE = 0.5
"""The share of its best margin below the limit that a word must keep in ab mode. There, chance
matches do little to stop a word from growing vague enough to cover two motifs."""
_REACH = 3
"""Further beyond its ends, a word may gain only an exact base."""
_QUICK_TALLY_ERROR = 2.0
_MOVES_SEEN = 80
_MOVES_TRIED = 4
"""The best moves by the quick tally of all neighbours are measured in full."""
_FLANK_NATS = 5.7
"""A G-test at p = 0.01."""
_FLANK_NATS_PER_SITE = 0.07
"""A tenth of a bit."""
_MOST_OUTSIDE = 0.2
"""Of a column, for bases outside the consensus. More is likely to be another motif's sites."""
_SELF_EVIDENT = 9.0
"""With so many bases of information, even a match with one mismatch is rarely chance."""


@dataclass(frozen=True)
class Candidate:
    matches: Matches
    tally: Tallies
    scores: Scores

    @property
    def word(self) -> str:
        return self.matches.word

    @property
    def log_evalue(self) -> float:
        return float(self.scores.log_evalues[0])

    @property
    def length(self) -> float:
        return float(self.scores.lengths[0])


@dataclass(frozen=True, kw_only=True)
class Finding:
    word: str
    counts: Floats
    """A row a letter, and a column for each of ACGT."""
    observed: float
    expected: float
    z: float
    log_evalue: float
    label: labels.Label


class Search:
    def __init__(self, evidence: Evidence, expectation: Expectation) -> None:
        self._evidence, self._expectation = evidence, expectation
        self._listed: list[Profile] = []
        self._variants: list[Profile] = []

    def findings(
        self, kept_words: Sequence[str], max_evalue: float, threads: Executor
    ) -> Iterator[Finding]:
        """Distinct motifs, roughly best first."""
        limit = math.log(max_evalue)
        plain = Seeds(self._evidence, self._expectation, limit + _SEED_SLACK, threads)
        plain.add_plain(kept_words)
        yield from self._grow(plain, limit - _CLEAR_MARGIN, limit)
        # Any sooner, loose words would all be spellings of the clear motifs. Any later, a loose
        # motif would have lost sites to its own spellings.
        loose = Seeds(self._evidence, self._expectation, limit + 2 * _SEED_SLACK, threads)
        loose.add_loose()
        yield from self._grow(loose, math.inf, limit)
        yield from self._grow(plain, math.inf, limit)

    def _grow(self, seeds: Seeds, worst_seed: float, limit: float) -> Iterator[Finding]:
        dead_ends: set[str] = set()
        failures = 0
        while failures < _PATIENCE and (seed := seeds.pop(worst_seed)):
            best = self._refine(self.measure(seed), limit, dead_ends)
            if best is None:
                continue
            if best.log_evalue > limit or best.scores.z[0] <= 0:
                failures += 1
                continue
            failures = 0
            dead_ends.clear()
            sites = self._conserved(best.matches, best)
            label = labels.label_of(self._evidence, sites)
            profile = self._profile(best, sites)
            is_new = self._is_new(profile)
            if not label:
                (self._listed if is_new else self._variants).append(profile)
            if is_new:
                yield self._describe(best, sites, label)
            self._explain_away(best, sites, label)
            if best.word != seed:  # refining may have led away to another motif
                seeds.add([seed])

    def measure(self, word: str) -> Candidate:
        matches = self._evidence.matches(word)
        tally = self._evidence.tally(matches, information(word))
        tally = self._evidence.tally(matches, float(self._expectation.score(tally).lengths[0]))
        return Candidate(matches, tally, self._expectation.score(tally))

    def _refine(self, current: Candidate, limit: float, dead_ends: set[str]) -> Candidate | None:
        """Change one letter at a time while that helps. None on a path already taken."""
        bar = limit
        while canonical(current.word) not in dead_ends:
            dead_ends.add(canonical(current.word))
            if self._evidence.finder.aligned:
                bar = min(bar, limit + _KEPT_SIGNIFICANCE * (current.log_evalue - limit))
            better = self._improve(current, bar)
            if better is None:
                return current
            current = better
        return None

    def _improve(self, current: Candidate, limit: float) -> Candidate | None:
        """A word first seeks significance, and then the best fit that keeps it.

        Fit alone leads weak words towards vague ones, which gain from any bias of the model.
        """

        def merit(scores: Scores) -> Floats:
            if current.log_evalue > limit:
                return -scores.log_evalues
            return np.where(scores.log_evalues <= limit, scores.fit, -np.inf)

        least = merit(current.scores)[0]
        flank = MAX_WIDTH - len(current.word)
        moves = self._evidence.neighbours(current.word, current.length, flank)
        column, mask = np.divmod(np.arange(len(moves.patterns)), ANY)
        is_near = (flank - _REACH <= column) & (column < flank + len(current.word) + _REACH)
        is_specific = INFORMATION[moves.patterns].sum(axis=1) >= LEAST_INFORMATION
        moves = moves.take(is_specific & (is_near | (INFORMATION[mask + 1] == 1)))
        merits = merit(self._expectation.score(moves))
        order = np.argsort(-merits, kind="stable")
        order = order[merits[order] > least - _QUICK_TALLY_ERROR][:_MOVES_SEEN]
        words = dict.fromkeys(to_word(row).strip(FAINT_LETTERS) for row in moves.patterns[order])
        for word in [word for word in words if word != current.word][:_MOVES_TRIED]:
            moved = self.measure(word)
            if merit(moved.scores)[0] > least and moved.scores.z[0] > 0:
                return moved
        return None

    def _conserved(self, matches: Matches, candidate: Candidate) -> Matches:
        """The matches whose BLS is at least the root of the candidate's expected outcome."""
        expected = min(float(candidate.scores.expected[0]), float(matches.outcomes.max()))
        return matches.take(matches.bls**2 >= expected)

    def _explain_away(self, candidate: Candidate, sites: Matches, label: labels.Label) -> None:
        evidence = self._evidence
        if information(candidate.word) >= _SELF_EVIDENT:
            sites = self._conserved(evidence.matches(candidate.word, near=True), candidate)
        evidence.erase(sites, labels.FLANK if label == "shared flanks" else 0)

    def _profile(self, candidate: Candidate, sites: Matches) -> Profile:
        has_word = np.zeros(self._evidence.corpus.family_count, dtype=bool)
        has_word[candidate.matches.families] = True
        outcomes = np.zeros(len(has_word))
        np.maximum.at(outcomes, sites.families, sites.outcomes)
        before, after = self._flank_counts(candidate, sites)
        core = self._base_counts(sites, np.arange(len(candidate.word)))
        return Profile(np.vstack([before, core, after]), sites, has_word, outcomes)

    def _is_new(self, profile: Profile) -> bool:
        unerased = self._evidence.unerased_matches(profile.sites.word)
        return not any(profile.is_variant_of(earlier) for earlier in self._listed) and not any(
            profile.is_remnant_of(earlier, unerased) for earlier in self._listed + self._variants
        )

    def _describe(self, candidate: Candidate, sites: Matches, label: labels.Label) -> Finding:
        before, after = self._flank_counts(candidate, sites)
        return Finding(
            word="N" * len(before) + candidate.word + "N" * len(after),
            counts=np.vstack([before, self._counts(candidate, sites), after]),
            observed=float(candidate.tally.observed[0]),
            expected=float(candidate.scores.expected[0]),
            z=float(candidate.scores.z[0]),
            log_evalue=candidate.log_evalue,
            label=label,
        )

    def _base_counts(self, sites: Matches, columns: NDArray[np.int64]) -> Floats:
        bases = self._evidence.bases(sites, columns)
        return np.tensordot(sites.votes, bases[..., None] == np.arange(BLANK), axes=1)

    def _flank_counts(self, candidate: Candidate, sites: Matches) -> tuple[Floats, Floats]:
        """The columns on each side that favour a base, though too weakly for a letter."""
        width = len(candidate.word)
        steps = np.arange(labels.FLANK)
        sides = [self._base_counts(sites, columns) for columns in (-1 - steps, width + steps)]
        around = np.sum(sides, axis=(0, 1)) + 1
        kept = []
        for counts in sides:
            totals = counts.sum(axis=1, keepdims=True)
            nats = rel_entr(counts, totals * around / around.sum()).sum(axis=1)
            favours = nats > np.maximum(_FLANK_NATS, _FLANK_NATS_PER_SITE * totals[:, 0])
            kept.append(counts[: min(int(np.argmin(favours)), MAX_WIDTH - width)])
            width += len(kept[-1])
        return kept[0][::-1], kept[1]

    def _counts(self, candidate: Candidate, sites: Matches) -> Floats:
        """The bases of the conserved sites, in which each family has its outcome as its say.

        A base outside the consensus gets the excess conservation that allowing it would add,
        less one standard error.
        """
        masks = masks_of(candidate.word)
        counts = self._base_counts(sites, np.arange(len(masks)))

        variants = self._evidence.neighbours(candidate.word, candidate.length, 0)
        singles = np.add.outer(ANY * np.arange(len(masks)), (1 << np.arange(BLANK)) - 1)
        variants = variants.take(singles.ravel())
        expected = self._expectation.score(variants).expected
        excess = variants.families * (variants.observed - expected)
        excess -= np.sqrt(variants.families * self._evidence.baseline.variance(expected))
        own = candidate.tally.families * (candidate.tally.observed - candidate.scores.expected)
        outside = np.maximum(excess, 0).reshape(-1, BLANK) * (1 - ALLOWS[masks])
        outside *= counts[0].sum() / max(float(own[0]), 1e-9)
        most = _MOST_OUTSIDE / (1 - _MOST_OUTSIDE) * counts[0].sum()
        counts += outside * most / np.maximum(outside.sum(axis=1, keepdims=True), most)
        return counts
