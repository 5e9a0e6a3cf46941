"""Gather all that the page shows."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from blsspeller.discovery.fdr import stored_fdr_tables
from blsspeller.discovery.fdr_table import FdrTable
from blsspeller.discovery.run import Run
from blsspeller.errors import SettingsError
from blsspeller.family import Gene
from blsspeller.formats.bed import Intervals, read_bed
from blsspeller.formats.chromosomes import read_aliases
from blsspeller.formats.query import read_as_matrices
from blsspeller.motifs.cluster import ClusteredMotif, cluster
from blsspeller.motifs.compare import Match, compare
from blsspeller.motifs.coordinates import SpeciesMap
from blsspeller.motifs.enrich import Named, Promoters
from blsspeller.motifs.locate import locate
from blsspeller.motifs.sites import SiteFinder
from blsspeller.parallel import Resources
from blsspeller.report.curves import Curve, score_curves
from blsspeller.report.targets import TargetFinder, Targets, family_tree
from blsspeller.report.tracks import TrackEvidence, prepare_tracks, track_evidence
from blsspeller.tree import Tree

_log = logging.getLogger(__name__)

_MATCHES_SHOWN = 4
_WEAKEST_Q = 0.25


@dataclass(frozen=True, kw_only=True)
class MotifEvidence:
    found: ClusteredMotif
    curve: Curve
    targets: Targets | None
    matches: tuple[Match, ...]


@dataclass(frozen=True, kw_only=True)
class Evidence:
    run: Run
    species: str
    tree: Tree
    tree_family: str | None
    """The family whose tree stands in, if the run has no species tree."""
    genes_by_leaf: Counter[str]
    motifs: tuple[MotifEvidence, ...]
    known_name: str | None
    known_count: int
    tracks: tuple[TrackEvidence, ...]
    fdr_tables: tuple[FdrTable, ...]


def gather(
    run: Run,
    *,
    species: str | None,
    known: Path | str | None,
    tracks: Sequence[Path | str],
    chromosome_names: Path | str | None,
    top: int,
    resources: Resources,
) -> Evidence:
    """The user's files are read and checked against the run before the long steps start."""
    collection = [] if known is None else read_as_matrices(known)
    chromosomes = {_chromosome(gene) for family in run.families for gene in family.genes}
    beds = [read_bed(path, chromosomes) for path in tracks]
    aliases = read_aliases(chromosome_names)
    species = _default_species(run, beds, aliases) if species is None else species
    species_map = SpeciesMap(run, species)
    promoters = Promoters(run, species_map, aliases)
    prepared = prepare_tracks(beds, promoters)
    fdr_tables = stored_fdr_tables(run)

    found = cluster(run, top=top, resources=resources).motifs
    _log.info("Gathering each motif's evidence in %s.", species_map.species)
    matches = defaultdict(list)
    matrices = [one.motif for one in found]
    for match in compare(matrices, collection, max_q=_WEAKEST_Q, top=_MATCHES_SHOWN):
        matches[match.motif].append(match)
    finder = SiteFinder(run.corpus, run.settings.mode)
    curves = score_curves(run, finder, [one.consensus for one in found], resources)
    target_finder = TargetFinder(run, species_map)
    motifs = tuple(
        MotifEvidence(
            found=one,
            curve=curve,
            targets=target_finder.find(finder.find(one.motif, min_bls=run.settings.bls[0])),
            matches=tuple(matches[one.motif]),
        )
        for one, curve in zip(found, curves, strict=True)
    )
    sites = _sites(run, species_map.species, found, promoters, resources) if prepared else None
    tree, tree_family = _tree(run)
    return Evidence(
        run=run,
        species=species_map.species,
        tree=tree,
        tree_family=tree_family,
        genes_by_leaf=Counter(gene.species for family in run.families for gene in family.genes),
        motifs=motifs,
        known_name=None if known is None else Path(known).name,
        known_count=len(collection),
        tracks=tuple(track_evidence(track, sites, promoters) for track in prepared),
        fdr_tables=tuple(fdr_tables),
    )


def _default_species(run: Run, beds: Sequence[Intervals], aliases: Mapping[str, str]) -> str:
    """The one that has the tracks' chromosomes, or without tracks the one in most families."""
    if not beds:
        present = (dict.fromkeys(gene.species for gene in family.genes) for family in run.families)
        return Counter(name for names in present for name in names).most_common(1)[0][0]
    named = {name for bed in beds for name in bed.chromosomes}
    named |= {aliases[name] for name in named if name in aliases}
    genes = (gene for family in run.families for gene in family.genes)
    fitting = {gene.species for gene in genes if _chromosome(gene) in named}
    if len(fitting) > 1:
        raise SettingsError(
            f"the tracks' chromosomes could be those of {', '.join(sorted(fitting))}; "
            "say which with --species, and for a species with other names add --chromosome-names"
        )
    return fitting.pop() if fitting else _default_species(run, (), {})


def _chromosome(gene: Gene) -> str:
    return gene.location.chromosome if gene.location else gene.id


def _sites(
    run: Run,
    species: str,
    found: Sequence[ClusteredMotif],
    promoters: Promoters,
    resources: Resources,
) -> Named | None:
    located = locate(run, species=species, motifs=[one.motif for one in found], resources=resources)
    bed = Intervals(
        chromosomes=located.species_map.chromosomes,
        names=located.names,
        chromosome_ids=located.spans.chromosome_ids,
        starts=located.spans.starts,
        ends=located.spans.ends,
        name_ids=located.motif_ids,
    )
    return promoters.sites(bed) if len(bed) else None


def _tree(run: Run) -> tuple[Tree, str | None]:
    if run.tree and (species := set(run.totals.species).intersection(run.tree.leaves)):
        return run.tree.pruned(species), None

    def rank(number: int) -> tuple[int, int]:
        genes = run.families[number].genes
        return len({gene.species for gene in genes}), -len(genes)

    family = run.families[max(range(len(run.families)), key=rank)]
    return family_tree(run, family), family.name
