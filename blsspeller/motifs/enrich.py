"""Do sites or regions overlap a track more than they would elsewhere in their own promoters?"""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from blsspeller.corpus import BLANK
from blsspeller.discovery.run import Run
from blsspeller.errors import InputError, SettingsError, check_range
from blsspeller.formats.bed import Intervals, read_bed
from blsspeller.formats.chromosomes import read_aliases
from blsspeller.formats.table import write_table
from blsspeller.motifs.coordinates import Spans, SpeciesMap
from blsspeller.motifs.placement import Grouped, Hits, Ints, Overlap, Territory
from blsspeller.motifs.statistics import q_values

_log = logging.getLogger(__name__)

By = Literal["none", "motif", "name", "both"]

DEFAULT_PLACEMENTS = 1000
MAX_PLACEMENTS = 1_000_000
MAX_COUNTS = 250_000_000
"""Rows times placements: a gigabyte."""

_LEAST_P = 1e-300
_ALL = "all"
_COLUMNS = (
    "motif", "name", "sites", "features", "observed", "expected", "fold", "z", "p_value", "q_value",
)  # fmt: skip


@dataclass(frozen=True, kw_only=True, slots=True)
class Enrichment:
    motif: str | None
    """The name of the sites, or None for all of them."""
    name: str | None
    """The name of the track's features, or None for all of them."""
    sites: int
    features: int
    """Those that reach into a promoter."""
    observed: int
    """The sites that hit a feature."""
    expected: float
    """The mean of that number over all possible placements."""
    z: float | None
    """By the spread of the random placements, unless they all agree."""
    p_value: float
    """The share of placements, the real one among them, with at least as many hits.

    Where no random one has as many, it is an upper bound on that chance, which may be far smaller.
    """
    q_value: float
    """Among the rows of one breakdown."""

    @property
    def fold(self) -> float | None:
        return self.observed / self.expected if self.expected else None


def enrich(
    run: Run | Path | str,
    sites: Intervals | Path | str,
    track: Intervals | Path | str,
    *,
    species: str,
    chromosome_names: Path | str | None = None,
    by: By = "motif",
    overlap: Overlap = "any",
    placements: int = DEFAULT_PLACEMENTS,
    seed: int = 0,
) -> list[Enrichment]:
    """Test the sites or regions of one BED against the features of another.

    The first row is for all sites and all features. The others are `by` the sites' names, the
    features' names or both. A site hits a feature if they share a base ("any"), if it lies wholly
    "inside" it, or if it "covers" all of it. `chromosome_names` is a table that pairs the BEDs'
    names for chromosomes with the run's.
    """
    for option, value, kind in (("--by", by, By), ("--overlap", overlap, Overlap)):
        if value not in get_args(kind):
            choices = ", ".join(get_args(kind))
            raise SettingsError(f"{option} must be one of {choices}, not {value!r}")
    check_range("--placements", placements, 1, MAX_PLACEMENTS)
    check_range("--seed", seed, 0, 2**63)
    run = run if isinstance(run, Run) else Run.open(run)
    promoters = Promoters(run, SpeciesMap(run, species), read_aliases(chromosome_names))
    named_sites = promoters.sites(sites if isinstance(sites, Intervals) else promoters.read(sites))
    features = promoters.features(track if isinstance(track, Intervals) else promoters.read(track))
    pairs = {
        "none": [],
        "motif": [(named_sites, features.pooled())] if len(named_sites.names) > 1 else [],
        "name": [(named_sites.pooled(), features)],
        "both": [(named_sites, features)],
    }[by]
    return [
        row
        for pair in [(named_sites.pooled(), features.pooled()), *pairs]
        for row in promoters.test(*pair, overlap=overlap, placements=placements, seed=seed)
    ]


def write_enrichment(path: Path | str | None, rows: Iterable[Enrichment]) -> None:
    """Write TSV, to stdout if `path` is None."""
    cells = (
        (
            *(row.motif or _ALL, row.name or _ALL, row.sites, row.features, row.observed),
            f"{row.expected:.3f}",
            *("NA" if value is None else f"{value:.3f}" for value in (row.fold, row.z)),
            *(f"{value:.3g}" for value in (row.p_value, row.q_value)),
        )
        for row in rows
    )
    write_table(path, _COLUMNS, cells)


@dataclass(frozen=True)
class Named:
    """The intervals of a BED that concern the promoters, grouped by name."""

    intervals: Grouped
    names: tuple[str | None, ...]

    def pooled(self) -> "Named":
        return Named(replace(self.intervals, groups=np.zeros_like(self.intervals.groups)), (None,))


class Promoters:
    """The promoters of one species, as the ground on which sites and features meet."""

    def __init__(
        self, run: Run, species_map: SpeciesMap, aliases: Mapping[str, str] | None = None
    ) -> None:
        self._map = species_map
        own = {name: number for number, name in enumerate(species_map.chromosomes)}
        pairs = aliases.items() if aliases else ()
        self._numbers = {alias: own[name] for alias, name in pairs if name in own} | own
        self._territory = Territory(species_map.promoters, _searched_stretches(run, species_map))

    def read(self, path: Path | str) -> Intervals:
        return read_bed(path, self._numbers)

    def sites(self, bed: Intervals) -> Named:
        laid = self._lay(bed)
        held = self._territory.holds(laid)
        where = f"the searched bases of the run's {self._map.species} promoters"
        if not held.any():
            raise InputError(f"no row lies within {where}", bed.source)
        if left_out := len(bed) - int(held.sum()):
            message = "%s: left out %s of %s rows, which are not wholly within %s"
            _log.warning(message, bed.source, f"{left_out:,}", f"{len(bed):,}", where)
        return _named(laid.take(held), bed.names)

    def features(self, bed: Intervals) -> Named:
        laid = self._lay(bed)
        if not (touching := self._territory.touches(laid)).any():
            raise InputError(f"no row reaches the run's {self._map.species} promoters", bed.source)
        if left_out := len(bed) - len(laid):
            _log.log(
                logging.WARNING if left_out > len(laid) else logging.INFO,
                "%s: left out %s of %s rows, on chromosomes (%s) that are not the run's (%s)",
                *(bed.source, f"{left_out:,}", f"{len(bed):,}"),
                _sample(sorted(set(bed.chromosomes) - set(self._numbers))),
                _sample(self._map.chromosomes),
            )
        return _named(laid.take(touching), bed.names)

    def test(
        self,
        sites: Named,
        features: Named,
        *,
        overlap: Overlap = "any",
        placements: int = DEFAULT_PLACEMENTS,
        seed: int = 0,
    ) -> list[Enrichment]:
        """A row for each pair of a name of sites and a name of features."""
        if len(sites.names) * len(features.names) * placements > MAX_COUNTS:
            raise SettingsError(
                f"{len(sites.names):,} names of sites by {len(features.names):,} of features by "
                f"{placements:,} placements is above the limit of {MAX_COUNTS:,}; "
                "choose another --by, or fewer --placements"
            )
        hits = self._territory.count_hits(
            sites.intervals, features.intervals, overlap=overlap, placements=placements, seed=seed
        )
        return _rows(hits, sites, features)

    def _lay(self, bed: Intervals) -> Grouped:
        """The rows that are on the run's chromosomes. An empty interval stands for one base."""
        if not len(bed):
            raise InputError("the file holds no interval", bed.source)
        numbers = [self._numbers.get(name, -1) for name in bed.chromosomes]
        ids = np.array(numbers)[bed.chromosome_ids]
        if (ids < 0).all():
            raise InputError(
                f"none of its chromosomes ({_sample(bed.chromosomes)}) is one of the run's for "
                f"{self._map.species} ({_sample(self._map.chromosomes)}); "
                "if only the names differ, pair them with --chromosome-names",
                bed.source,
            )
        spans = Spans(ids, bed.starts, np.maximum(bed.ends, bed.starts + 1))
        return self._territory.lay(spans, bed.name_ids).take(ids >= 0)


def _searched_stretches(run: Run, species_map: SpeciesMap) -> Spans:
    """The runs of ACGT in a species. They join again across an alignment's gaps when merged."""
    corpus = run.corpus
    edges = np.flatnonzero(np.diff(corpus.codes != BLANK, prepend=False))
    starts, ends = edges[::2], edges[1::2]
    genes = corpus.gene_starts.searchsorted(starts, "right") - 1
    own = species_map.has_gene[genes]
    offsets = starts - corpus.gene_starts[genes]
    return species_map.place(genes[own], offsets[own], (ends - starts)[own])


def _named(intervals: Grouped, names: Sequence[str]) -> Named:
    used, groups = np.unique(intervals.groups, return_inverse=True)
    present = [names[index] for index in used]
    order = sorted(range(len(present)), key=lambda group: _natural_key(present[group]))
    regrouped = replace(intervals, groups=np.argsort(order)[groups])
    return Named(regrouped, tuple(present[group] for group in order))


def _natural_key(name: str) -> str:
    """Puts M2 before M10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name)


def _rows(hits: Hits, sites: Named, features: Named) -> list[Enrichment]:
    observed = hits.observed.ravel()
    placed = hits.placed.reshape(len(observed), -1)
    as_many: Ints = np.array([(row >= n).sum() for row, n in zip(placed, observed, strict=True)])
    p = (as_many + 1) / (placed.shape[1] + 1)
    bounds = np.exp(hits.log_tail_bounds().ravel()).clip(min=_LEAST_P)
    p = np.where(as_many == 0, np.minimum(p, bounds), p)
    q = q_values(p)
    site_counts, feature_counts = (np.bincount(x.intervals.groups) for x in (sites, features))
    rows = []
    for cell, (row, column) in enumerate(np.ndindex(hits.observed.shape)):
        expected, spread = float(hits.expected[row, column]), float(placed[cell].std())
        enrichment = Enrichment(
            motif=sites.names[row],
            name=features.names[column],
            sites=int(site_counts[row]),
            features=int(feature_counts[column]),
            observed=int(observed[cell]),
            expected=expected,
            z=(int(observed[cell]) - expected) / spread if spread else None,
            p_value=float(p[cell]),
            q_value=float(q[cell]),
        )
        rows.append(enrichment)
    return rows


def _sample(names: Sequence[str], size: int = 5) -> str:
    more = f" and {len(names) - size:,} more" if len(names) > size else ""
    return ", ".join(names[:size]) + more
