"""Aligns many families into a folder, in batches that survive an interruption."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from blsspeller.errors import SettingsError
from blsspeller.family import Family
from blsspeller.files import as_paths
from blsspeller.formats.families import families_checksum
from blsspeller.parallel import Executor, Resources, open_executor
from blsspeller.shards import Shards
from blsspeller.tree import Tree
from blsspeller.turnover.arrays import batched
from blsspeller.turnover.decode import DEFAULT_SAMPLES, align_family, bases_of
from blsspeller.turnover.designs import Design, full
from blsspeller.turnover.inputs import Inputs
from blsspeller.turnover.model import Model
from blsspeller.turnover.parameters import Parameters
from blsspeller.turnover.results import ALIGNMENT, EVENTS, MODEL, SITES, as_text, write_files
from blsspeller.workspace import Workspace

_log = logging.getLogger(__name__)

MAX_SAMPLES = 1000
_LEAST_BATCHES, _MOST_BATCH_BASES = 64, 100_000


@dataclass(frozen=True)
class _Job:
    model: Model
    tree: Tree | None
    keep_alignment: bool
    samples: int
    seed: int
    shards: Shards


def align(
    inputs: Path | str | Iterable[Path | str],
    output: Path | str,
    *,
    tree: Path | str | None = None,
    factors: Path | str | None = None,
    model: Path | str | Parameters | None = None,
    gene_map: Path | str | None = None,
    design: Design = full,
    keep_alignment: bool = False,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
    resources: Resources | None = None,
) -> None:
    """Align the families of `inputs` into the folder `output`, with their sites and events.

    Without a `model`, one is fitted to a sample of the families. `align_family` explains the other
    options. A call that was interrupted goes on from its checkpoints when it is repeated.
    """
    if not 1 <= samples <= MAX_SAMPLES:
        raise SettingsError(f"--samples must be from 1 to {MAX_SAMPLES}, not {samples}")
    if keep_alignment and not factors:
        raise SettingsError("--keep-alignment needs --factors, or there is nothing to do")
    paths, resources = as_paths(inputs), resources or Resources()
    model_file = None if isinstance(model, Parameters) else model
    Workspace.check(output, resources, [*paths, tree, factors, model_file, gene_map])
    parameters = Parameters.load(model_file) if model_file else None
    if isinstance(model, Parameters):
        parameters = model
    with open_executor(resources) as executor:
        given = Inputs.read(paths, tree, factors, gene_map, keep_alignment, executor)
        fingerprint = {
            "input": families_checksum(given.families, given.tree),
            "factors": _factors_checksum(given),
            "model": parameters and parameters.to_json(),
            "design": getattr(design, "__qualname__", repr(design)),
            "keep_alignment": keep_alignment,
            "samples": samples,
            "seed": seed,
        }
        with Workspace(output, fingerprint, resources) as work:
            executor.require_shared(work.shards.folder)
            if not parameters:
                parameters = _fitted(given, design, keep_alignment, seed, work.shards, executor)
            ready = Model(parameters, given.factors, design)
            job = _Job(ready, given.tree, keep_alignment, samples, seed, work.shards)
            batches = {
                f"families-{span.start}": given.families[span]
                for span in _batches([*map(bases_of, given.families)])
            }
            tasks = [task for task in batches.items() if not work.shards.has(task[0])]
            weights = [sum(map(bases_of, families)) for _, families in tasks]
            for _ in executor.map(partial(_run, job), tasks, label="Aligning", weights=weights):
                pass
            lines = write_files(work.staging, (_load(work.shards, name) for name in batches))
            parameters.save(work.staging / MODEL)
            work.commit(last=ALIGNMENT)
    found = f", with {lines[SITES]:,} sites and {lines[EVENTS]:,} gains and losses"
    _log.info(
        "Wrote %s families to %s%s.", f"{len(given.families):,}", output, found * bool(factors)
    )


def _fitted(
    given: Inputs, design: Design, keep: bool, seed: int, shards: Shards, executor: Executor
) -> Parameters:
    from blsspeller.turnover.train import fit  # SciPy is slow to import

    if not shards.has(MODEL):
        start = Model(factors=given.factors, design=design)
        fitted = fit(
            given.families,
            start,
            tree=given.tree,
            keep_alignment=keep,
            seed=seed,
            executor=executor,
        )
        _save(shards, MODEL, {MODEL: fitted.parameters.to_json()})
    return Parameters.from_json(_load(shards, MODEL)[MODEL])


def _batches(sizes: Sequence[int]) -> list[slice]:
    """They depend on the input alone, so a run can go on with any number of workers."""
    return batched(sizes, min(sum(sizes) // _LEAST_BATCHES, _MOST_BATCH_BASES))


def _run(job: _Job, task: tuple[str, Sequence[Family]]) -> None:
    name, families = task
    decode = partial(
        align_family,
        model=job.model,
        tree=job.tree,
        keep_alignment=job.keep_alignment,
        samples=job.samples,
        seed=job.seed,
    )
    _save(job.shards, name, as_text(map(decode, families)))


def _save(shards: Shards, name: str, texts: dict[str, str]) -> None:
    shards.save(name, {key: np.frombuffer(text.encode(), np.uint8) for key, text in texts.items()})


def _load(shards: Shards, name: str) -> dict[str, str]:
    return {key: array.tobytes().decode() for key, array in shards.load(name).items()}


def _factors_checksum(given: Inputs) -> str:
    described = [(f.id, f.site_count, f.probabilities.tolist()) for f in given.factors]
    return f"sha256:{hashlib.sha256(repr(described).encode()).hexdigest()}"
