"""The figures in the docs of `compare` and `enrich`, from a run on the yeast set.

python -m benchmarks.evidence RUN MOTIFS.meme SITES.bed REGIONS.bed
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from blsspeller.discovery.run import Run
from blsspeller.formats.bed import Intervals, read_bed
from blsspeller.formats.motifs import read_motifs
from blsspeller.motif import Motif
from blsspeller.motifs.compare import compare
from blsspeller.motifs.coordinates import SpeciesMap
from blsspeller.motifs.enrich import Promoters

YEAST = Path("../shared/data/yeast")
FACTORS = ("Reb1", "Abf1", "Cbf1", "Rpn4", "Ume6")
SHUFFLES = 5
SHUFFLED_TRACKS = 100


def calibrate(title: str, motifs: list[Motif], known: list[Motif]) -> None:
    rng = np.random.default_rng(0)
    shuffled = [
        replace(m, probabilities=rng.permutation(m.probabilities)) for m in motifs * SHUFFLES
    ]
    start = time.process_time()
    matches = [m for m in compare(shuffled, known, max_q=1) if m.motif.id != m.known.id]
    seconds = time.process_time() - start
    p = np.array([match.p_value for match in matches])
    shares = ", ".join(f"{(p <= level).mean():.2%} at {level}" for level in (0.05, 0.01, 0.001))
    named = len({match.motif for match in matches if match.q_value <= 0.05}) / len(shuffled)
    print(f"{len(shuffled)} shuffled {title}: {shares}; {named:.1%} named; {seconds:.1f} s")


def shuffled_tracks(track: Intervals) -> Intervals:
    """Copies of a track, each under its own name, with features anywhere on their chromosomes."""
    lengths = np.zeros(len(track.chromosomes), dtype=np.int64)
    np.maximum.at(lengths, track.chromosome_ids, track.ends)
    ids = np.tile(track.chromosome_ids, SHUFFLED_TRACKS)
    starts = np.random.default_rng(0).integers(lengths[ids])
    return replace(
        track,
        names=tuple(map(str, range(SHUFFLED_TRACKS))),
        chromosome_ids=ids,
        starts=starts,
        ends=starts + np.tile(track.ends - track.starts, SHUFFLED_TRACKS),
        name_ids=np.repeat(np.arange(SHUFFLED_TRACKS), len(track)),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("run", "motifs", "sites", "regions"):
        parser.add_argument(name)
    given = parser.parse_args()
    motifs, known = read_motifs(given.motifs), read_motifs(YEAST / "JASPAR2024_CORE_fungi.jaspar")
    calibrate("JASPAR motifs", known, known)
    calibrate("found motifs", motifs, known)

    run = Run.open(given.run)
    species_map = SpeciesMap(run, "Scer")
    promoters = Promoters(run, species_map)
    sites, regions = (promoters.sites(read_bed(path)) for path in (given.sites, given.regions))
    summits, open_dna = (
        read_bed(YEAST / f"{name}.bed") for name in ("chipexo_summits", "nucleosome_depleted")
    )
    start = time.process_time()
    pairs = {(r.motif, r.name): r for r in promoters.test(sites, promoters.features(summits))}
    print(f"{len(sites.intervals)} sites, {len(pairs)} pairs: {time.process_time() - start:.1f} s")
    matches = compare(motifs, known)
    for factor in FACTORS:
        match = min((m for m in matches if m.known.name == factor.upper()), key=lambda m: m.q_value)
        rank = [m for m in matches if m.motif is match.motif].index(match) + 1
        row = pairs[match.motif.id, factor]
        print(
            f"{factor}: {match.motif.id} {match.motif.name}, match {rank}, q {match.q_value:.2g}; "
            f"{row.observed} of {row.sites} sites, {row.expected:.1f} expected, fold {row.fold:.1f}"
        )

    covered = (regions.intervals.ends - regions.intervals.starts).sum()
    print(f"regions cover {covered / species_map.promoters.merged().bases:.1%} of the promoters")
    for track in (summits, open_dna):
        features = promoters.features(track).pooled()
        for kind, tested in (("sites", sites), ("regions", regions)):
            (row,) = promoters.test(tested.pooled(), features)
            print(f"{kind}, {Path(track.source).stem}: fold {row.fold:.2f}, p {row.p_value:.2g}")
        rows = promoters.test(sites.pooled(), promoters.features(shuffled_tracks(track)))
        folds, low = np.array([r.fold for r in rows]), sum(r.p_value <= 0.05 for r in rows)
        print(f"  shuffled: fold {folds.mean():.3f} (sd {folds.std():.3f}), {low} with p <= 0.05")


if __name__ == "__main__":
    main()
