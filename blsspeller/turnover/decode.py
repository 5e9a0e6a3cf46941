"""Aligns one family, and finds its sites."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from blsspeller.errors import InputError
from blsspeller.family import GAP, Family
from blsspeller.tree import Tree
from blsspeller.turnover.arrays import Indexes, indexes
from blsspeller.turnover.calling import describe
from blsspeller.turnover.consensus import consensus
from blsspeller.turnover.guide import gene_tree
from blsspeller.turnover.history import History, columns_of, gapped_rows
from blsspeller.turnover.model import Model
from blsspeller.turnover.posterior import site_posterior
from blsspeller.turnover.profiles import leaf_profiles
from blsspeller.turnover.results import AlignedFamily
from blsspeller.turnover.sampler import Sampler

DEFAULT_SAMPLES = 8
MAX_LENGTH = 100_000
MAX_GENES = 256

_SAMPLES_IN_A_CHAIN = 8
"""A down-pass moves an alignment only a little, so fresh starts are what undoes a large mistake."""
_BURN_IN = 1


@dataclass(frozen=True)
class Problem:
    """A family as the sampler takes it. Genes without a base have no leaf."""

    tree: Tree
    sequences: tuple[str, ...]
    """Of the leaves, without gaps."""
    given: tuple[Indexes, ...] | None
    """Their columns, if the alignment is to be kept."""

    @classmethod
    def of(cls, family: Family, tree: Tree | None, *, keep_alignment: bool = False) -> "Problem":
        check_family(family, tree)
        tree = family.tree or tree
        assert tree is not None
        genes = [replace(gene, sequence=gene.sequence.replace(GAP, "")) for gene in family.genes]
        genes = [gene for gene in genes if gene.sequence] or genes[:1]
        guide = gene_tree(family, genes, tree)
        rows = {gene.id: gene.sequence for gene in family.genes}
        sequences = tuple(rows[leaf].replace(GAP, "") for leaf in guide.leaves)
        given = None
        if keep_alignment:
            given = tuple(columns_of(rows[leaf]) for leaf in guide.leaves)
        elif len(genes) == 1:
            given = (columns_of(sequences[0]),)
        return cls(guide, sequences, given)

    def random(self, *seeds: int) -> np.random.Generator:
        """It depends on the family's letters alone, and not on what else is aligned or where."""
        return np.random.default_rng([zlib.crc32("".join(self.sequences).upper().encode()), *seeds])

    def histories(self, model: Model, samples: int, seed: int) -> Iterator[History]:
        if self.given:
            yield History.by_dollo(self.tree, self.given)
            return
        sampler = Sampler(model, self.tree, self.sequences, self.random(seed))
        for sample in range(samples):
            if sample % _SAMPLES_IN_A_CHAIN == 0:
                sampler.up_pass()
                for _ in range(_BURN_IN):
                    sampler.down_pass()
            sampler.down_pass()
            yield sampler.history()


def bases_of(family: Family) -> int:
    return sum(len(gene.sequence) - gene.sequence.count(GAP) for gene in family.genes)


def check_family(family: Family, tree: Tree | None) -> None:
    if not (family.tree or tree):
        raise InputError(f"the family {family.name} has no tree; give one with --tree")
    if len(family.genes) > MAX_GENES:
        raise InputError(
            f"the family {family.name} has {len(family.genes)} genes; the limit is {MAX_GENES}"
        )
    for gene in family.genes:
        if (length := len(gene.sequence) - gene.sequence.count(GAP)) > MAX_LENGTH:
            raise InputError(f"{gene.id} has {length:,} bases; the limit is {MAX_LENGTH:,}")


def align_family(
    family: Family,
    model: Model,
    *,
    tree: Tree | None = None,
    keep_alignment: bool = False,
    samples: int = DEFAULT_SAMPLES,
    seed: int = 0,
) -> AlignedFamily:
    """Align a family on its own tree or else on `tree`, and call the sites of the model's factors.

    The alignment is the consensus of so many `samples`, and sites have their mean probability. With
    `keep_alignment` the family's rows, which must be of one length, stay as they are.
    """
    problem = Problem.of(family, tree, keep_alignment=keep_alignment)
    guide, leaves = problem.tree, problem.tree.leaves.values()
    profiles = leaf_profiles(model, problem.sequences, model.log_cutoffs)
    sampled, posteriors = [], []
    for history in problem.histories(model, samples, seed):
        columns = history.columns()
        sampled.append([columns[leaf] for leaf in leaves])
        if model.elements:
            posteriors.append(site_posterior(model, history, profiles, columns))
    final = problem.given or consensus(guide, sampled)
    if not keep_alignment:
        family = _spread(family, guide, problem.sequences, final)
    sites, events = describe(
        model, family, guide, dict(zip(leaves, final, strict=True)), posteriors
    )
    return AlignedFamily(family, guide, sites, events)


def _spread(
    family: Family, guide: Tree, sequences: Sequence[str], columns: Sequence[Indexes]
) -> Family:
    *rows, empty = gapped_rows([*sequences, ""], [*columns, indexes([])])
    row_of = dict(zip(guide.leaves, rows, strict=True))
    return replace(
        family, genes=tuple(replace(g, sequence=row_of.get(g.id, empty)) for g in family.genes)
    )
