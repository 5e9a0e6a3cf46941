"""How `cluster` does on simulated families: planted motifs found, and motifs in neutral ones.

python -m benchmarks.motif_recovery [--seed N] [CASE...]

`once` counts the planted motifs that are listed exactly once, and `others` the listed motifs that
are like none of them. `oracle` counts those whose true consensus is significant if it is simply
given to the statistic, which tells a weak motif from a failure of the search.
"""

import argparse
import math
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from blsspeller.discovery.settings import Settings
from blsspeller.motifs.cluster import DEFAULT_MAX_EVALUE, cluster, prepare_search
from blsspeller.motifs.patterns import to_word
from blsspeller.parallel import Resources
from tests.motif_input import (
    coalescent_tree,
    make_run,
    neutral_families,
    planted_families,
    random_motifs,
    times_found,
)

CASES = (  # species, substitutions a site from root to leaf, families, promoter length
    (4, 0.15, 1500, 500),
    (4, 0.5, 600, 1500),
    (12, 0.3, 480, 400),
    (2, 0.2, 1200, 500),
    (30, 0.15, 240, 300),
    (5, 0.03, 720, 500),
)
MOTIFS = 12
SITES_EACH = 100


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("cases", type=int, nargs="*", help="rows of CASES, from 0; default: all")
    options = parser.parse_args()
    print("species\tdepth\tfamilies\tlength\tmode\tfound\tonce\toracle\tothers\tneutral")
    for number in options.cases or range(len(CASES)):
        seed, case = options.seed * len(CASES) + number, CASES[number]
        species, depth, families, length = case
        tree, motifs = coalescent_tree(seed, species, depth), random_motifs(seed, MOTIFS)
        planted = planted_families(seed, tree, motifs, families, length, SITES_EACH)
        neutral = neutral_families(seed, tree, families, length)
        for mode in ("af", "ab"):
            with temporary_run(planted, tree, mode) as run:
                counts, others = times_found(motifs, clustered(run))
                found = (counts > 0).sum(), (counts == 1).sum(), oracle(run, motifs), others
            with temporary_run(neutral, tree, mode) as run:
                print(*case, mode, *found, len(clustered(run)), sep="\t", flush=True)


@contextmanager
def temporary_run(families, tree, mode):
    with tempfile.TemporaryDirectory() as folder:
        yield make_run(Path(folder), families, tree, Settings(mode=mode))


def clustered(run):
    return [found.motif for found in cluster(run, resources=Resources(quiet=True)).motifs]


def oracle(run, motifs):
    with ThreadPoolExecutor(1) as threads:
        search = prepare_search(run, threads)
    words = (to_word((motif.probabilities > 0.2) @ [1, 2, 4, 8]) for motif in motifs)
    return sum(search.measure(word).log_evalue <= math.log(DEFAULT_MAX_EVALUE) for word in words)


if __name__ == "__main__":
    main()
