"""From a run to a short list of distinct motifs, best first."""

import json
import logging
import math
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from blsspeller import __version__
from blsspeller.corpus import BLANK
from blsspeller.discovery.run import Run
from blsspeller.discovery.selection import check_top, top_motifs
from blsspeller.errors import SettingsError
from blsspeller.files import StrPath, open_output
from blsspeller.motif import Motif
from blsspeller.motifs.baseline import Baseline
from blsspeller.motifs.coordinates import SpeciesMap
from blsspeller.motifs.copies import count_copies
from blsspeller.motifs.evidence import Evidence
from blsspeller.motifs.expectation import Expectation
from blsspeller.motifs.labels import Label
from blsspeller.motifs.search import Finding, Search
from blsspeller.motifs.sites import SiteFinder
from blsspeller.parallel import Resources
from blsspeller.parallel.blas import one_blas_thread
from blsspeller.parallel.executor import affordable_jobs
from blsspeller.parallel.progress import Progress

_log = logging.getLogger(__name__)

DEFAULT_TOP = 100
DEFAULT_MAX_EVALUE = 0.05
CACHE = "clusters.json"

_CACHE_VERSION = 2
_KEPT_WORD_SEEDS = 1000
_MOST_LABELLED = 1000
"""Unmasked transposons could otherwise keep the search going for hours."""


@dataclass(frozen=True, kw_only=True)
class ClusteredMotif:
    motif: Motif
    """Its id is M1, M2 and so on, and its name is the consensus."""
    consensus: str
    """The IUPAC word, at most 20 letters long, whose matches are the motif's sites."""
    families: int
    """F: the families in which the consensus is conserved at the run's lowest threshold."""
    sites: int
    """Its sites in those families, in all species. One in a shared promoter counts once."""
    conservation: float
    """The mean of BLS ** 4 over the families that have the consensus in any species."""
    expected: float
    """What the word's composition and abundance, and those families, predict for that mean."""
    z: float
    log10_evalue: float
    label: Label


@dataclass(frozen=True, kw_only=True)
class Clustering:
    motifs: tuple[ClusteredMotif, ...]
    """Best first, and labelled ones last."""
    background: tuple[float, ...]
    """The shares of A, C, G and T on both strands."""


def cluster(
    run: Run | StrPath,
    *,
    top: int = DEFAULT_TOP,
    max_evalue: float = DEFAULT_MAX_EVALUE,
    resources: Resources | None = None,
) -> Clustering:
    """Find the motifs that are more conserved than their composition and abundance explain.

    There may be none. The result is kept in the run folder, and a later call reuses it unless
    `resources.force` is set.
    """
    check_top(top)
    if not 0 < max_evalue < math.inf:
        raise SettingsError(f"--max-evalue must be a number above 0, not {max_evalue:g}")
    run = run if isinstance(run, Run) else Run.open(Path(run))
    resources = resources or Resources()
    wanted = max(top, DEFAULT_TOP)  # so that a shorter list is the head of the default one
    key = {
        "format_version": _CACHE_VERSION,
        "blsspeller_version": __version__,
        "input_checksum": run.input_checksum,
        "parameters": repr((run.settings, run.words)),
        "top": wanted,
        "max_evalue": max_evalue,
    }
    result = None if resources.force else _load(run.path / CACHE, key)
    if result is None:
        result = _summarize(run, _search(run, wanted, max_evalue, resources), wanted)
        _store(run.path / CACHE, key, result)
    return replace(result, motifs=result.motifs[:top])


def prepare_search(run: Run, threads: Executor) -> Search:
    """Measure the run's ordinary words, against which any other can then be scored."""
    corpus, mode = run.corpus, run.settings.mode
    baseline = Baseline.measure(corpus, mode == "ab", threads)
    evidence = Evidence(corpus, mode, baseline, count_copies(run.families, corpus))
    return Search(evidence, Expectation.fit(evidence, threads))


@one_blas_thread()
def _search(run: Run, wanted: int, max_evalue: float, resources: Resources) -> list[Finding]:
    findings: list[Finding] = []
    with ThreadPoolExecutor(affordable_jobs(resources)) as threads:
        with Progress("Measuring ordinary words", 2, quiet=resources.quiet) as progress:
            kept_words = top_motifs(run, _KEPT_WORD_SEEDS).motifs
            progress.advance()
            search = prepare_search(run, threads)
            progress.advance()
        with Progress("Choosing motifs", None, quiet=resources.quiet) as progress:
            for finding in search.findings(kept_words, max_evalue, threads):
                findings.append(finding)
                progress.advance()
                labelled = sum(bool(finding.label) for finding in findings)
                if len(findings) - labelled >= wanted or labelled >= _MOST_LABELLED:
                    break
    if sum(bool(finding.label) for finding in findings) >= _MOST_LABELLED:
        _log.warning(
            "The search stopped after %d repeats, so weak motifs may be missing. Mask repeats "
            "in the input.",
            _MOST_LABELLED,
        )
    return findings


def _summarize(run: Run, findings: list[Finding], wanted: int) -> Clustering:
    finder = SiteFinder(run.corpus, run.settings.mode)
    ranked = sorted(findings, key=lambda finding: (bool(finding.label), finding.log_evalue))
    ranked = ranked[:wanted]
    found = [finder.find(finding.word, min_bls=run.settings.bls[0]) for finding in ranked]
    site_counts = np.zeros(len(found), dtype=np.int64)
    for species in run.totals.species if found else ():
        species_map = SpeciesMap(run, species)
        site_counts += [len(species_map.distinct_rows(sites)) for sites in found]
    motifs: list[ClusteredMotif] = []
    for finding, sites, site_count in zip(ranked, found, site_counts.tolist(), strict=True):
        motif = Motif.from_counts(f"M{len(motifs) + 1}", finding.counts, name=finding.word)
        motifs.append(
            ClusteredMotif(
                motif=replace(motif, site_count=site_count),
                consensus=finding.word,
                families=len(sites.family_scores()[0]),
                sites=site_count,
                conservation=finding.observed,
                expected=finding.expected,
                z=finding.z,
                log10_evalue=finding.log_evalue / math.log(10),
                label=finding.label,
            )
        )
    bases = np.bitwise_count(finder.planes).sum(axis=1) + 1.0
    background = (bases + bases[::-1]) / (2 * bases.sum())
    return Clustering(motifs=tuple(motifs), background=tuple(background[:BLANK].tolist()))


def _store(path: Path, key: dict[str, object], result: Clustering) -> None:
    try:
        with open_output(path) as file:
            json.dump({**key, **asdict(result)}, file, default=np.ndarray.tolist)
    except OSError as error:
        _log.warning("The motifs cannot be kept in %s for later use: %s", path, error.strerror)


def _load(path: Path, key: dict[str, object]) -> Clustering | None:
    """The stored result, if it is whole and answers the same question."""
    try:
        stored = json.loads(path.read_bytes())
        if any(stored[name] != value for name, value in key.items()):
            return None
        motifs = []
        for fields in stored["motifs"]:
            matrix = fields["motif"] | {"probabilities": np.array(fields["motif"]["probabilities"])}
            motifs.append(ClusteredMotif(**fields | {"motif": Motif(**matrix)}))
        return Clustering(motifs=tuple(motifs), background=tuple(stored["background"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None
