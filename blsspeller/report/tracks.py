"""The enrichment of motifs' sites for the user's tracks."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from blsspeller.formats.bed import Intervals
from blsspeller.motifs.enrich import Enrichment, Named, Promoters

MOST_NAMES = 500
"""A track with more names than this names its peaks, not their factors, and is not broken down."""

_NAMES_SHOWN = 3
_MAX_P = 0.001
_LEAST_HITS = 5


@dataclass(frozen=True)
class Track:
    label: str
    rows: int
    features: Named


@dataclass(frozen=True)
class TrackEvidence:
    track: Track
    overall: Enrichment | None
    """None if no motif has a site."""
    by_motif: dict[str | None, Enrichment]
    by_name: dict[str | None, list[Enrichment]]
    """For each motif, the track's names that stand out, best first."""


def prepare_tracks(beds: list[Intervals], promoters: Promoters) -> list[Track]:
    names = [Path(bed.source).name for bed in beds]
    return [
        Track(
            name.removesuffix(".gz").removesuffix(".bed") if names.count(name) == 1 else bed.source,
            len(bed),
            promoters.features(bed),
        )
        for name, bed in zip(names, beds, strict=True)
    ]


def track_evidence(track: Track, sites: Named | None, promoters: Promoters) -> TrackEvidence:
    if sites is None:
        return TrackEvidence(track, None, {}, {})
    (overall,) = promoters.test(sites.pooled(), track.features.pooled())
    by_motif = {row.motif: row for row in promoters.test(sites, track.features.pooled())}
    by_name: dict[str | None, list[Enrichment]] = defaultdict(list)
    if 1 < len(track.features.names) <= MOST_NAMES:
        pairs = promoters.test(sites, track.features)
        notable = (row for row in pairs if row.p_value <= _MAX_P and row.observed >= _LEAST_HITS)
        for row in sorted(notable, key=lambda row: (row.p_value, -row.observed)):
            if len(by_name[row.motif]) < _NAMES_SHOWN:
                by_name[row.motif].append(row)
    return TrackEvidence(track, overall, by_motif, dict(by_name))
