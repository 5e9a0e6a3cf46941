"""Shuffled copies of a corpus, in which no motif is conserved for a reason."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from blsspeller.corpus import BLANK, Corpus, searched_rows
from blsspeller.discovery import _shuffle
from blsspeller.discovery.settings import Mode, Settings
from blsspeller.errors import SettingsError, check_range
from blsspeller.family import GAP, Family

NullKind = Literal["bases", "columns", "genes"]

DEFAULT_ORDER = 1
LIKE_LENGTH = 1.1
"""Genes trade places within classes whose longest is up to this many times their shortest..."""
LEAST_CLASS_SIZE = 50
"""...or that are widened to hold this many, lest orthologs often land in one family again."""

_GAP_CODE = 255


@dataclass(frozen=True)
class Null:
    """A way to shuffle. With a replicate's number it fixes the shuffled copy."""

    kind: NullKind
    order: int | None = None
    """For `bases`: the counts of the words of `order` + 1 letters are kept."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind not in get_args(NullKind):
            raise SettingsError(f"--null must be bases, columns or genes, not {self.kind!r}")
        if self.kind == "bases":
            order = DEFAULT_ORDER if self.order is None else self.order
            check_range("--order", order, 0, _shuffle.MAX_ORDER)
            object.__setattr__(self, "order", order)
        elif self.order in (None, DEFAULT_ORDER):
            object.__setattr__(self, "order", None)
        else:
            raise SettingsError(f"--order is for --null bases, not {self.kind}")
        check_range("--seed", self.seed, 0, 2**64 - 1)

    def __str__(self) -> str:
        order = "" if self.order is None else f", order {self.order}"
        return f"shuffled {self.kind}{order}, seed {self.seed}"

    def check(self, families: Sequence[Family], mode: Mode) -> None:
        """Refuse input that cannot be shuffled this way."""
        if self.kind == "genes" and mode == "ab":
            raise SettingsError(
                "--null genes would break the alignments of an ab run; use columns or bases"
            )
        if self.kind == "columns" and mode == "af" and not _are_aligned(families):
            raise SettingsError("--null columns needs aligned input; use bases or genes")


def shuffled(
    corpus: Corpus, families: Sequence[Family], settings: Settings, null: Null, replicate: int = 1
) -> Corpus:
    """A null copy of `corpus`, which encodes `families` under `settings`.

    It is the codes that are shuffled, so what the run masked stays masked.
    """
    null.check(families, settings.mode)
    entropy = np.random.SeedSequence(null.seed, spawn_key=[replicate])
    seed = int(entropy.generate_state(1, np.uint64)[0])
    if null.kind == "genes":
        species = [gene.species for family in families for gene in family.genes]
        return _trade_genes(corpus, np.unique(species, return_inverse=True)[1], seed)
    if null.order is not None and settings.mode == "af":
        codes = corpus.codes.copy()
        _shuffle.shuffle_stretches(codes, null.order, seed)
        return replace(corpus, codes=codes)

    # A corpus has no gaps in af mode, and cannot tell them from N in ab mode.
    is_letter, row_starts = _alignment_layout(families, settings)
    codes = np.full(len(is_letter), _GAP_CODE, dtype=np.uint8)
    letters = corpus.codes if settings.mode == "af" else corpus.codes[is_letter]
    if null.order is not None:
        _shuffle.shuffle_stretches(letters, null.order, seed)
    codes[is_letter] = letters
    if null.kind == "columns":
        _shuffle.shuffle_columns(codes, row_starts, corpus.family_genes, seed)
    if settings.mode == "af":
        return replace(corpus, codes=codes[codes != _GAP_CODE])
    return replace(corpus, codes=np.minimum(codes, BLANK))


def _are_aligned(families: Sequence[Family]) -> bool:
    """Promoters that were cut to one length are not, so there must also be a gap somewhere."""
    return all(len({len(gene.sequence) for gene in f.genes}) == 1 for f in families) and any(
        GAP in gene.sequence for family in families for gene in family.genes
    )


def _alignment_layout(
    families: Sequence[Family], settings: Settings
) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    """For the rows as ab mode lays them out: which places are no gap, and where each row starts."""
    aligned = replace(settings, mode="ab")
    rows = [row for family in families for row in searched_rows(family, aligned)]
    letters = np.frombuffer(b"\n".join([*rows, b""]), dtype=np.uint8)
    return letters != ord(GAP), np.cumsum([0, *(len(row) + 1 for row in rows)], dtype=np.int64)


def _trade_genes(corpus: Corpus, species: NDArray[np.intp], seed: int) -> Corpus:
    sizes = np.diff(corpus.gene_starts)
    draws = np.random.PCG64(seed).random_raw(len(sizes))  # the one stream that NumPy never changes
    ranked = np.lexsort((sizes, species))
    donors = np.empty_like(ranked)
    for genes in np.split(ranked, np.flatnonzero(np.diff(species[ranked])) + 1):
        for members in _length_classes(genes, sizes[genes]):
            donors[members] = members[np.argsort(draws[members], kind="stable")]
    view, starts = corpus.codes.data, corpus.gene_starts.tolist()
    codes = bytearray()
    for donor in donors.tolist():
        codes += view[starts[donor] : starts[donor + 1]]
    return replace(
        corpus,
        codes=np.frombuffer(codes, dtype=np.uint8),
        gene_starts=np.concatenate([[0], np.cumsum(sizes[donors])]),
    )


def _length_classes(
    genes: NDArray[np.intp], sizes: NDArray[np.int64]
) -> Iterator[NDArray[np.intp]]:
    """Split genes that stand in order of size. Those of one size stay together."""
    start = 0
    while start < len(genes):
        least = sizes[min(start + LEAST_CLASS_SIZE, len(genes)) - 1]
        end = int(np.searchsorted(sizes, max(least, int(sizes[start] * LIKE_LENGTH)), "right"))
        if len(genes) - end < LEAST_CLASS_SIZE:
            end = len(genes)
        yield genes[start:end]
        start = end
