"""Finds the gene that an id in the orthogroups stands for."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from blsspeller.formats.annotation import GeneModel, Transcript

_TYPE_PREFIX = re.compile(r"(gene|rna|mrna|transcript|cds|protein)[:-]", re.IGNORECASE)
_FOLDED_TYPE_PREFIX = re.compile(r"^(gene|rna|mrna|transcript|cds|protein|pac)[_-]")
_SUFFIX = re.compile(r"(\.v\d+(\.\d+)*|\.\d+|[._-](p\d*|pep|protein))$", re.IGNORECASE)
_REWRITTEN_BY_ORTHOFINDER = re.compile(r"[:,()]")

_Target = tuple[int, Transcript | None]
"""A gene's place in the annotation, and its transcript if the name is that of one."""
_Names = dict[str, list[_Target]]


@dataclass(frozen=True, slots=True)
class Match:
    gene: int
    transcripts: tuple[Transcript, ...]
    """Those that the id may stand for: all, if it is the gene's own."""


class IdIndex:
    """One species' ids. Looser forms are tried, and indexed, only when stricter ones fail."""

    def __init__(self, genes: Sequence[GeneModel], species_names: Iterable[str]) -> None:
        self._genes = genes
        self._prefixes = [_fold(name) + mark for name in species_names for mark in "_|.-"]

    def find(self, name: str) -> list[Match]:
        """The genes that fit the name best. More than one means that it is ambiguous."""
        named: dict[int, list[Transcript]] = defaultdict(list)
        for gene, transcript in next(filter(None, self._lookups(name)), []):
            named[gene] += [transcript] if transcript else self._genes[gene].transcripts
        return [Match(gene, tuple(transcripts)) for gene, transcripts in named.items()]

    def _lookups(self, name: str) -> Iterator[list[_Target] | None]:
        yield self._ids.get(name)
        yield self._aliases.get(name)
        folded = _fold(name)
        forms = [folded, *(folded[len(p) :] for p in self._prefixes if folded.startswith(p))]
        forms += [_FOLDED_TYPE_PREFIX.sub("", form) for form in forms]
        for form in forms:
            yield self._folded.get(form)
        for form in forms:
            yield self._versionless.get(form)
        # Never strip both sides, or model.15 would match model.16.
        for form in forms:
            yield self._folded.get(_SUFFIX.sub("", form))
        if "|" in folded:
            words = (word for word in folded.split("|") if not word.isdigit())
            yield [target for word in words for target in self._folded.get(word, [])]

    @cached_property
    def _ids(self) -> _Names:
        return self._index(lambda item: _with_bare_forms(item.ids))

    @cached_property
    def _aliases(self) -> _Names:
        return self._index(
            lambda item: [*item.aliases, *(alias.partition(":")[2] for alias in item.aliases)]
        )

    @cached_property
    def _folded(self) -> _Names:
        return _rekeyed(self._aliases, _fold) | _rekeyed(self._ids, _fold)

    @cached_property
    def _versionless(self) -> _Names:
        return _rekeyed(self._folded, lambda name: _SUFFIX.sub("", name))

    def _index(self, names_of: Callable[[GeneModel | Transcript], Iterable[str]]) -> _Names:
        index: _Names = defaultdict(list)
        for place, gene in enumerate(self._genes):
            for transcript in (None, *gene.transcripts):
                for name in filter(None, names_of(transcript or gene)):
                    index[name].append((place, transcript))
        return index


def _with_bare_forms(ids: tuple[str, ...]) -> list[str]:
    return [*ids, *(name[found.end() :] for name in ids if (found := _TYPE_PREFIX.match(name)))]


def _fold(name: str) -> str:
    return _REWRITTEN_BY_ORTHOFINDER.sub("_", name).casefold()


def _rekeyed(index: _Names, new_name: Callable[[str], str]) -> _Names:
    rekeyed: _Names = defaultdict(list)
    for name, targets in index.items():
        rekeyed[new_name(name)] += targets
    return rekeyed
