"""What `discover` tells its user."""

import logging
import shlex

import numpy as np

from blsspeller.corpus import TOLERANCE, Corpus
from blsspeller.discovery.confidence import families_needed
from blsspeller.discovery.estimate import Estimate
from blsspeller.discovery.run import MANIFEST, Run, Totals
from blsspeller.discovery.settings import Settings, threshold_label
from blsspeller.discovery.table import MotifBatch
from blsspeller.family import MAX_LEAVES
from blsspeller.parallel import format_size

_log = logging.getLogger(__name__)

_NAMES_SHOWN = 5
_RANKING = "The best by F less background:"


def log_input(totals: Totals, corpus: Corpus, settings: Settings) -> None:
    _log.info(
        "Read %s: %s genes of %d species, %s bases.",
        *(
            _families(totals.families),
            f"{totals.genes:,}",
            len(totals.species),
            f"{totals.bases:,}",
        ),
    )
    if totals.one_leaf_families:
        _log.info("%s have one leaf, and conserve nothing.", f"{totals.one_leaf_families:,}")
    if skipped := totals.skipped_families:
        _log.warning(
            "Skipped %s whose trees have over %d leaves: %s%s",
            _families(len(skipped)),
            MAX_LEAVES,
            ", ".join(skipped[:_NAMES_SHOWN]),
            f" and more, listed in {MANIFEST}." if len(skipped) > _NAMES_SHOWN else ".",
        )
    needs = [
        f"{threshold_label(percent)}% needs {leaves or 'more than there are'}"
        for percent, leaves in zip(settings.bls, _fewest_leaves(corpus, settings), strict=True)
    ]
    _log.info("Species that must share a word, at the least: %s.", ", ".join(needs))


def describe_estimate(estimate: Estimate) -> str:
    return (
        f"Estimate: {_duration(estimate.seconds)} on {estimate.jobs} "
        f"{'job' if estimate.jobs == 1 else 'jobs'}, {'about' if estimate.sampled else 'at most'} "
        f"{_rounded(estimate.motifs):,} motifs, "
        f"{format_size(estimate.memory)} of memory, {format_size(estimate.result_bytes)} of disk "
        f"and {format_size(estimate.temporary_bytes)} more meanwhile."
    )


def describe_result(run: Run, best: MotifBatch) -> str:
    settings, totals, folder = run.settings, run.totals, shlex.quote(str(run.path))
    rule = f"F >= {settings.min_families} and C >= {settings.min_confidence:g}"
    if not totals.motifs:
        return (
            f"No motif has {rule} in {_families(totals.families)}, so {folder} holds none. "
            "A lower --min-families or --min-confidence keeps more."
        )
    lines = [
        f"Scored {totals.motifs:,} motifs in {folder}. {_RANKING}"
        if run.words
        else f"Kept {totals.motifs:,} motifs with {rule} in {folder}. {_RANKING}",
        f"  {'motif':<16} {'T':>5} {'F':>8} {'background':>11} {'C':>5}",
    ]
    excess = best.families - best.backgrounds
    if not run.words:
        needed = families_needed(
            2 * best.backgrounds, settings.min_families, settings.min_confidence
        )
        excess[best.families < needed] = -np.inf
    for row, (motif, t) in enumerate(zip(best.motifs, excess.argmax(axis=0), strict=True)):
        lines.append(
            f"  {motif:<16} {threshold_label(settings.bls[t]):>4}% {best.families[t, row]:>8} "
            f"{best.backgrounds[t, row]:>11g} {best.confidences[t, row]:>5.2f}"
        )
    following = f"filter {folder}" if run.words else f"report {folder} -o report.html"
    return "\n".join([*lines, f"Next: blsspeller {following}"])


def _fewest_leaves(corpus: Corpus, settings: Settings) -> list[int | None]:
    """In the fullest family. The farthest pair, and then always the farthest leaf, is optimal."""
    present = corpus.family_leaves()
    family = int(np.bitwise_count(present).argmax())
    bits = np.uint64(1) << np.arange(MAX_LEAVES, dtype=np.uint64)
    bits = bits[bits & present[family] != 0]
    choices, best = (bits[:, None] | bits).ravel(), []
    for _ in bits[1:]:
        scores = corpus.bls(np.full(len(choices), family), choices)
        best.append(scores.max())
        choices = choices[scores.argmax()] | bits
    reached = np.searchsorted(best, np.array(settings.bls) / 100 - TOLERANCE)
    return [int(steps) + 2 if steps < len(best) else None for steps in reached]


def _families(count: int) -> str:
    return "1 family" if count == 1 else f"{count:,} families"


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{_rounded(seconds / size):,} {unit}"
    return f"{max(round(seconds), 2)} seconds"


def _rounded(number: float) -> int:
    return round(float(f"{number:.2g}"))
