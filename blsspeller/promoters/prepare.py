"""From genomes, annotations and orthogroups to a file of promoter families."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

from blsspeller.errors import BlsspellerError, InputError, SettingsError
from blsspeller.family import Family, Gene
from blsspeller.files import StrPath, check_output, open_output
from blsspeller.formats.annotation import Span
from blsspeller.formats.fasta import write_families
from blsspeller.formats.newick import read_tree
from blsspeller.formats.orthogroups import read_orthogroups
from blsspeller.formats.table import write_table
from blsspeller.formats.text import excerpt
from blsspeller.parallel import Resources, open_executor
from blsspeller.parallel.executor import INTERPRETER_MEMORY
from blsspeller.promoters.copies import CopyFinder
from blsspeller.promoters.extract import Extract, Promoter, Task, extract_promoters
from blsspeller.promoters.losses import Loss, Reason, Report, SpeciesReport
from blsspeller.promoters.settings import PromoterSettings
from blsspeller.promoters.sources import Source, match_species, read_sources, sample
from blsspeller.promoters.spans import masked

logger = logging.getLogger(__name__)

_LOWER_CASE = ascii_lowercase.encode()
_NOTABLY_SOFT_MASKED = 0.2
_MEMORY_PER_GENE = 12_000
"""Bytes, as measured for genes of three transcripts with six exons each."""


def prepare(
    genomes: StrPath,
    *,
    orthogroups: StrPath,
    output: StrPath,
    tree: StrPath | None = None,
    losses: StrPath | None = None,
    settings: PromoterSettings | None = None,
    resources: Resources | None = None,
) -> Report:
    """Cut the promoters of each orthogroup from the genomes, and write them as tagged FASTA.

    `genomes` is a table with the columns species, genome and annotation. With a `tree`, every
    species must be one of its leaves, and is written as it is spelled there. `losses` names a table
    to write, of each id that gave no promoter. The report is also logged. Earlier files are
    replaced only with `resources.force`.
    """
    settings, resources = settings or PromoterSettings(), resources or Resources()
    # A cluster's workers have working directories of their own.
    sources = read_sources(Path(genomes).absolute() if resources.scheduler else Path(genomes))
    if settings.min_species > len(sources):
        raise SettingsError(
            f"--min-species is {settings.min_species}, but {genomes} lists only {len(sources)}"
        )
    inputs = [genomes, orthogroups, tree, *(file for source in sources for file in source.files)]
    for path in (output, losses):
        check_output(path, inputs, replace=resources.force)
    if losses is not None and Path(losses).resolve() == Path(output).resolve():
        raise SettingsError("--losses and --output name the same file")
    families, tasks = _plan(sources, Path(orthogroups), Path(tree) if tree else None, settings)

    assembly = _Assembly(tasks, _extract_all(tasks, resources), settings)
    with open_output(output) as stream:
        write_families(assembly.families(families), stream)
        report = assembly.report()
        logger.info("\n".join(report.lines()))
        if losses is not None:
            _write_losses(report, losses)
        _check_result(report, settings)
    return report


def _plan(
    sources: Sequence[Source], path: Path, tree: Path | None, settings: PromoterSettings
) -> tuple[Sequence[str], list[Task]]:
    """The families' names, and a task for each species."""
    species = [source.species for source in sources]
    names = match_species(species, read_tree(tree).leaves, tree) if tree else species
    orthogroups = read_orthogroups(path)
    columns = match_species(species, orthogroups.members, path)
    if unused := [name for name in orthogroups.members if name not in columns]:
        logger.info(f"Leaving out species that the genomes table lacks: {sample(unused)}.")
    tasks = []
    for source, name, column in zip(sources, names, columns, strict=True):
        if not orthogroups.members[column]:
            raise InputError(f"there are no genes of {excerpt(column)}", path)
        if name != source.species:
            logger.info(f"Naming {source.species} as the tree does: {name}.")
        tasks.append(Task(source, name, column, orthogroups.members[column], path, settings))
    return orthogroups.families, tasks


def _extract_all(tasks: Sequence[Task], resources: Resources) -> list[Extract]:
    sizes = {task.name: sum(file.stat().st_size for file in task.source.files) for task in tasks}
    largest_first = sorted(tasks, key=lambda task: -sizes[task.name])
    weights = [sizes[task.name] + 1 for task in largest_first]
    need = INTERPRETER_MEMORY + _MEMORY_PER_GENE * max(len(task.members) for task in tasks)
    jobs = min(resources.jobs, len(tasks), max(1, resources.memory // need - 1))
    with open_executor(replace(resources, jobs=jobs)) as executor:
        done = executor.map(
            extract_promoters, largest_first, label="Cutting promoters", weights=weights
        )
        extracts = {task.name: extract for task, extract in done}
    return [extracts[task.name] for task in tasks]


class _Assembly:
    """Puts the species' promoters together as families, masks them, and keeps count."""

    def __init__(
        self, tasks: Sequence[Task], extracts: Sequence[Extract], settings: PromoterSettings
    ) -> None:
        self._settings = settings
        self._reports = {extract.report.species: extract.report for extract in extracts}
        self._copies = CopyFinder(rna for extract in extracts for rna in extract.structural_rnas)
        self._listed_species = Counter(
            family for task in tasks for family in {family for family, _ in task.members}
        )
        self._promoters = defaultdict(list)
        for extract in extracts:
            for promoter in extract.promoters:
                self._promoters[promoter.family].append(promoter)
        self._written = 0
        self._dropped: Counter[Reason] = Counter()

    def families(self, names: Sequence[str]) -> Iterator[Family]:
        for name in names:
            promoters = self._promoters.get(name, [])
            copies: list[list[Span]] = [[] for _ in promoters]
            if self._settings.mask_copies:
                copies = self._copies.copies_in(promoters)
            kept = []
            for promoter, spans in zip(promoters, copies, strict=True):
                annotated = masked(promoter.gene.sequence, promoter.masks)
                letters = masked(annotated, spans)
                if letters.strip("Nn"):
                    kept.append((promoter, letters, letters != annotated))
                else:
                    self._lose(promoter, Reason.ALL_MASKED)
            least = self._settings.min_species
            if len({promoter.gene.species for promoter, _, _ in kept}) >= least:
                self._written += 1
                yield Family(name, tuple(self._keep(*entry) for entry in kept))
                continue
            reason = Reason.FEW_LISTED if self._listed_species[name] < least else Reason.FEW_LEFT
            self._dropped[reason] += 1
            for promoter, _, _ in kept:
                self._lose(promoter, reason)

    def report(self) -> Report:
        species = list(self._reports.values())
        return Report(species, self._settings.min_species, self._written, self._dropped)

    def _lose(self, promoter: Promoter, reason: Reason) -> None:
        loss = Loss(promoter.family, promoter.gene.id, reason)
        self._reports[promoter.gene.species].losses.append(loss)

    def _keep(self, promoter: Promoter, letters: str, has_copy: bool) -> Gene:
        gene = promoter.gene
        report = self._reports[gene.species]
        report.written += 1
        report.clipped_at_gene += promoter.clipped_at_gene
        report.clipped_at_end += promoter.clipped_at_end
        report.bases += len(letters)
        report.soft_masked_bases += len(letters) - len(
            letters.encode().translate(None, _LOWER_CASE)
        )
        if letters != gene.sequence:
            report.masked += 1
            report.masked_as_copy += has_copy
            report.masked_bases += letters.count("N") - gene.sequence.count("N")
        return Gene(gene.id, gene.species, letters, gene.location)


def _check_result(report: Report, settings: PromoterSettings) -> None:
    """Warn of what would mislead discovery, and refuse a result that lacks a species."""
    for species in report.species:
        for warning in species.warnings():
            logger.warning(warning)
    if empty := [species for species in report.species if not species.written]:
        raise BlsspellerError(f"{_why_empty(empty)}, so nothing was written")
    if not settings.keep_features and not any(species.trna_genes for species in report.species):
        logger.warning(
            "No annotation has tRNA genes. Unless a repeats file lists them, they stay in the "
            "promoters, and their conserved boxes may rank among the motifs."
        )
    soft = [
        s.species for s in report.species if s.soft_masked_bases > _NOTABLY_SOFT_MASKED * s.bases
    ]
    if soft:
        logger.info(
            f"Much of {sample(soft)} is in lower case, which `discover` searches unless it is "
            "given --mask-lowercase."
        )


def _why_empty(empty: Sequence[SpeciesReport]) -> str:
    """The species to blame is one that lost its own promoters, not just their families."""
    tallies = [(Counter(loss.reason for loss in report.losses), report) for report in empty]
    tally, report = min(tallies, key=lambda pair: pair[0][Reason.FEW_LEFT])
    reason, count = tally.most_common(1)[0]
    return (
        f"no promoter of {report.species} is left (for {count:,} of its {report.listed:,} ids, "
        f"{reason.value})"
    )


def _write_losses(report: Report, path: StrPath) -> None:
    rows = (
        (species.species, loss.family, loss.id, loss.reason.value)
        for species in report.species
        for loss in species.losses
    )
    write_table(Path(path), ("species", "family", "id", "reason"), rows)
