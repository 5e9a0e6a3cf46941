"""The union of several motifs' families and genes, and the few motifs that cover it."""

import heapq
from dataclasses import dataclass

import numpy as np

from blsspeller.motifs.locate import Located


@dataclass(frozen=True, kw_only=True)
class CoverStep:
    """What one motif adds to the motifs before it. Genes are those of the located species."""

    motif: str
    sites: int
    families: int
    genes: int
    new_families: int
    new_genes: int
    union_families: int
    union_genes: int


def greedy_cover(located: Located) -> list[CoverStep]:
    """Every motif once, each next one being that which adds most families and genes together.

    The motifs that add anything cover the whole union. They are few, but need not be the fewest.
    """
    is_target = located.species_map.has_gene
    members = [(found.families, found.genes[is_target[found.genes]]) for found in located.families]
    covered = np.zeros((2, len(is_target)), dtype=bool)  # there are no more families than genes
    sites = np.bincount(located.motif_ids, minlength=len(members))
    queue = sorted((-len(f) - len(g), number) for number, (f, g) in enumerate(members))
    steps: list[CoverStep] = []
    union = [0, 0]
    while queue:
        _, number = heapq.heappop(queue)
        families, genes = members[number]
        new = [int((~covered[0, families]).sum()), int((~covered[1, genes]).sum())]
        if queue and (-sum(new), number) > queue[0]:  # gains only shrink, so others are bounds
            heapq.heappush(queue, (-sum(new), number))
            continue
        covered[0, families] = covered[1, genes] = True
        union = [union[0] + new[0], union[1] + new[1]]
        steps.append(
            CoverStep(
                motif=located.names[number],
                sites=int(sites[number]),
                families=len(families),
                genes=len(genes),
                new_families=new[0],
                new_genes=new[1],
                union_families=union[0],
                union_genes=union[1],
            )
        )
    return steps
