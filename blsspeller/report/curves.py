"""F, its background and C at each threshold, for the consensus words of motifs."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import TOLERANCE
from blsspeller.discovery.pipeline import score_words, start_search
from blsspeller.discovery.run import Run
from blsspeller.discovery.settings import Settings
from blsspeller.iupac import ALPHABETS, BASES, canonical, degeneracy
from blsspeller.motifs.sites import SiteFinder
from blsspeller.parallel import Resources, open_executor
from blsspeller.parallel.progress import Progress
from blsspeller.shards import Shards

SAMPLED_PERMUTATIONS = 51


@dataclass(frozen=True)
class Curve:
    """A value for each of the run's thresholds."""

    families: NDArray[np.int64]
    backgrounds: NDArray[np.float64]
    sampled: bool
    """Whether the backgrounds come from a sample of the word's permutations. F is always exact."""

    @property
    def confidences(self) -> NDArray[np.float64]:
        return np.maximum(self.families - self.backgrounds, 0) / np.maximum(self.families, 1)


def score_curves(
    run: Run, finder: SiteFinder, words: Sequence[str], resources: Resources
) -> list[Curve]:
    """Words such as the run searched get its exact background. Others would take far too long."""
    curves = _exact_curves(run, [w for w in words if _was_searched(w, run.settings)], resources)
    others = [word for word in words if canonical(word) not in curves]
    with (
        Progress("Sampling backgrounds", len(others), quiet=resources.quiet) as progress,
        ThreadPoolExecutor(resources.jobs) as threads,
    ):
        sampled = threads.map(partial(_sampled_curve, run, finder), others)
        for word, curve in zip(others, sampled, strict=True):
            curves[canonical(word)] = curve
            progress.advance()
    return [curves[canonical(word)] for word in words]


def _was_searched(word: str, settings: Settings) -> bool:
    return (
        len(word) <= settings.max_length
        and degeneracy(word) <= settings.max_degenerate
        and set(word) <= set(BASES + ALPHABETS[settings.alphabet])
    )


def _exact_curves(run: Run, words: Sequence[str], resources: Resources) -> dict[str, Curve]:
    if not words:
        return {}
    # A cluster's workers see the run's folder, but not this machine's temporary one.
    place = resources.ensure_tmp_dir() or (run.path if resources.scheduler else None)
    with (
        tempfile.TemporaryDirectory(prefix=".blsspeller-", dir=place) as folder,
        open_executor(resources) as executor,
    ):
        search = start_search(run.corpus, run.settings, Shards(Path(folder).resolve()), executor)
        batch = score_words(search, words, executor)
    scores = zip(batch.motifs, batch.families.T.astype(np.int64), batch.backgrounds.T, strict=True)
    return {word: Curve(f, background, sampled=False) for word, f, background in scores}


def _sampled_curve(run: Run, finder: SiteFinder, word: str) -> Curve:
    thresholds = np.array(run.settings.bls) / 100 - TOLERANCE

    def families(letters: str) -> NDArray[np.int64]:
        _, scores = finder.find(letters, min_bls=run.settings.bls[0]).family_scores()
        return np.array([np.count_nonzero(scores >= least) for least in thresholds])

    rng = np.random.default_rng(0)
    permutations = ("".join(rng.permutation(list(word))) for _ in range(SAMPLED_PERMUTATIONS))
    backgrounds = np.median([families(letters) for letters in permutations], axis=0)
    return Curve(families(word), backgrounds, sampled=True)
