"""Genes, RNA genes and transposons from a GFF3 or GTF file. Rows may stand in any order."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from pathlib import Path

from blsspeller.errors import InputError
from blsspeller.formats.gff import (
    Row,
    is_gff3,
    parent_ids,
    parse_attributes,
    parse_rows,
    split_values,
)
from blsspeller.formats.text import open_text

Span = tuple[int, int]
"""0-based and half-open."""


class FeatureKind(Enum):
    TRNA = "tRNA"
    STRUCTURAL_RNA = "structural RNA"
    OTHER_RNA = "other RNA"
    REPEAT = "repeat"


@dataclass(frozen=True, slots=True)
class Feature:
    """A repeat, a structural RNA gene, or an exon of any other RNA gene."""

    chromosome: str
    start: int
    end: int
    kind: FeatureKind


@dataclass(frozen=True, slots=True)
class Transcript:
    id: str
    start: int
    end: int
    strand: str
    """"." where it is unknown, or the parts lie on both strands or in separate places."""
    coding: tuple[Span, ...]
    """With the stop codon, in the order of the chromosome."""
    ids: tuple[str, ...]
    """Its own identifiers and its protein's."""
    aliases: tuple[str, ...]
    """Names, symbols and cross-references, which need not be unique."""


@dataclass(frozen=True, slots=True)
class GeneModel:
    """A gene, with those of its transcripts that code for a protein."""

    id: str
    chromosome: str
    spans: tuple[Span, ...]
    """What the gene and its transcripts cover. A reused id gives spans that lie far apart."""
    transcripts: tuple[Transcript, ...]
    ids: tuple[str, ...]
    aliases: tuple[str, ...]
    is_protein_coding: bool
    """False for a pseudogene or a transposon's gene that has CDS rows all the same."""


@dataclass(frozen=True)
class Annotation:
    genes: list[GeneModel]
    features: list[Feature]
    has_cds: bool
    """Without CDS rows, every gene not marked as something else is taken to be coding."""


def read_annotation(path: Path) -> Annotation:
    with open_text(path) as lines:
        rows = _Rows(path, parse_rows(enumerate(lines, 1), path))
    genes, features = [], rows.features
    for gene, transcripts in rows.group_by_gene():
        kind = _kind_of(gene.labels)
        if kind is FeatureKind.REPEAT:
            features += _features(gene, kind)
        coding = [node for node in transcripts if node.coding]
        if not rows.has_cds and not kind and not _is_pseudo(gene):
            coding = [node for node in transcripts if not _kind_of(node.labels)]
        if coding:
            genes.append(_gene_model(gene, transcripts, coding, kind))
        elif kind is not FeatureKind.REPEAT:
            for node in transcripts:
                own_kind = _kind_of(node.labels + gene.labels)
                if own_kind and not (own_kind is FeatureKind.OTHER_RNA and _is_spared(gene, node)):
                    features += _features(node, own_kind)
    if not genes:
        raise InputError("no genes found; this should be a GFF3 or GTF file with CDS rows", path)
    return Annotation(genes, features, rows.has_cds)


_ID_KEYS = ("id", "locus_tag", "protein_id")
_ALIAS_KEYS = (
    "name", "alias", "old_locus_tag", "dbxref", "db_xref", "pacid", "tid", "pid",
    "proteinid", "transcriptid", "orig_protein_id", "orig_transcript_id", "transcript_name",
)  # fmt: skip
_GENE_ALIAS_KEYS = ("gene", "gene_name")
_ALL_ALIAS_KEYS = _ALIAS_KEYS + _GENE_ALIAS_KEYS
_BIOTYPE_KEYS = (
    "biotype", "gene_biotype", "gene_type", "transcript_biotype", "transcript_type", "locus_type",
    "ncrna_class",
)  # fmt: skip

_KIND_PATTERNS = {
    FeatureKind.TRNA: re.compile(r"(^|_)trna"),
    FeatureKind.STRUCTURAL_RNA: re.compile(
        r"(^|_)(r|sn|sno|sca|tm|y_|srp_|vault_?|rnase_\w+_|small_nucle\w+_)rna($|_gene)"
    ),
    FeatureKind.OTHER_RNA: re.compile(
        r"(?<!^m)rna($|_gene|_primary)|^(ribozyme|antisense|processed_transcript|pre_mirna)$"
    ),
    FeatureKind.REPEAT: re.compile(
        r"^(?!.*(insertion_site|polypeptide))"
        r"(.*(transposon|transposable|repeat|mobile_|helitron)"
        r"|ty\d|(.*[_/]|solo|[lr])?(ltr|line|sine|mite|tir)([_/]|$))"
    ),
}
_PART_TYPE = re.compile(r"exon|utr$|^(start|stop)_codon$")
_TRANSCRIPT_TYPE = re.compile(r"rna|transcript$|_segment$|^[vdjc]_gene$|^ribozyme$")

_Role = Enum("_Role", "GENE TRANSCRIPT CDS PART PROTEIN REPEAT OTHER")


@lru_cache(maxsize=1024)
def _role_of(row_type: str, source: str) -> _Role:
    if row_type == "cds":
        return _Role.CDS
    if _PART_TYPE.search(row_type):
        return _Role.PART
    if row_type in ("protein", "polypeptide"):
        return _Role.PROTEIN
    if row_type.endswith("gene") and row_type[1:] != "_gene":
        return _Role.GENE
    if _KIND_PATTERNS[FeatureKind.REPEAT].search(row_type) or "repeatmask" in source:
        return _Role.REPEAT
    if (
        _TRANSCRIPT_TYPE.search(row_type)
        and (
            row_type == "mrna" or not row_type.startswith(("rna", "mrna_"))  # such as RNAi_reagent
        )
    ) or _kind_of((row_type,)):
        return _Role.TRANSCRIPT
    return _Role.OTHER


@lru_cache(maxsize=1024)
def _kind_of(labels: tuple[str, ...]) -> FeatureKind | None:
    for kind, pattern in _KIND_PATTERNS.items():
        if any(pattern.search(label) for label in labels):
            return kind
    return None


@dataclass(slots=True)
class _Node:
    """A gene or transcript. Rows may name it before its own row comes, or it may have none."""

    chromosome: str
    id: str
    parent: str = ""
    labels: tuple[str, ...] = ()
    """Its type and biotypes."""
    strand: str = ""
    rows: tuple[Span, ...] = ()
    parts: "array[int]" = field(default_factory=lambda: array("q"))
    """Starts and ends, in turn, of exons and the like."""
    coding: list[Span] = field(default_factory=list)
    stop_codon: tuple[Span, ...] = ()
    """GTF leaves it out of the CDS."""
    ids: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()

    def add_strand(self, strand: str) -> None:
        if strand != self.strand and strand in "+-":
            self.strand = "." if self.strand else strand

    def add_names(self, values: dict[str, str], ids: Iterable[str], aliases: Iterable[str]) -> None:
        self.ids = _with_values(self.ids, values, ids)
        self.aliases = _with_values(self.aliases, values, aliases)

    def spans(self) -> tuple[Span, ...]:
        """Its own rows, or else all that its parts reach."""
        if len(self.rows) > 1:
            return self.rows
        ends = [*self.parts, *(end for span in (*self.rows, *self.coding) for end in span)]
        return ((min(ends), max(ends)),) if ends else ()


def _with_values(
    known: tuple[str, ...], values: dict[str, str], keys: Iterable[str]
) -> tuple[str, ...]:
    found = [name for key in keys if key in values for name in split_values(values[key])]
    return tuple(dict.fromkeys((*known, *found))) if found else known


def _first(values: dict[str, str], *keys: str) -> str:
    for key in keys:
        if key in values and (names := split_values(values[key])):
            return names[0]
    return ""


class _Rows:
    """Rows linked by chromosome and id. GTF lets a gene and its transcript share an id."""

    def __init__(self, path: Path, rows: Iterable[Row]) -> None:
        self.path = path
        self.genes: dict[tuple[str, str], _Node] = {}
        self.transcripts: dict[tuple[str, str], _Node] = {}
        self.proteins: dict[tuple[str, str], dict[str, str]] = {}
        self.features: list[Feature] = []
        self.has_cds = False
        for row in rows:
            _, chromosome, source, row_type, start, end, _, attributes = row
            role = _role_of(row_type, source)
            if role is _Role.PART or role is _Role.CDS:
                self._add_part(row, role is _Role.CDS)
            elif role is _Role.GENE or role is _Role.TRANSCRIPT:
                self._add_whole(row, role is _Role.GENE)
            elif role is _Role.REPEAT:
                self.features.append(Feature(chromosome, start, end, FeatureKind.REPEAT))
            elif role is _Role.PROTEIN:
                values = parse_attributes(attributes)
                self.proteins[chromosome, _first(values, "id")] = values

    def _add_whole(self, row: Row, is_gene: bool) -> None:
        line, chromosome, _, row_type, start, end, strand, attributes = row
        values = parse_attributes(attributes)
        own_key = "gene_id" if is_gene else "transcript_id"
        bare_id = "" if values else attributes.strip(" .;")  # as AUGUSTUS writes them
        keys = ("id", own_key, "locus_tag", "name") if is_gff3(attributes) else (own_key,)
        name = _first(values, *keys) or bare_id or f"line {line}"
        node = _node(self.genes if is_gene else self.transcripts, chromosome, name)
        if (start, end) not in node.rows:
            node.rows += ((start, end),)
        node.add_strand(strand)
        node.add_names(values, (own_key, *_ID_KEYS), _ALL_ALIAS_KEYS if is_gene else _ALIAS_KEYS)
        node.labels = (row_type, *_biotypes(values))
        if not is_gene:
            self._link(node, values)

    def _add_part(self, row: Row, is_cds: bool) -> None:
        line, chromosome, _, row_type, start, end, strand, attributes = row
        gff3 = is_gff3(attributes)
        parents = parent_ids(attributes, gff3)
        aliases: Iterable[str] = _ALIAS_KEYS
        if is_cds and not parents:  # it stands for its gene, as in bacteria
            keys = ("id", "transcript_id", "gene_id", "locus_tag", "protein_id", "name")
            parents = (_first(parse_attributes(attributes), *keys),)
            if not parents[0]:
                raise InputError("this CDS has no Parent, ID or transcript_id", self.path, line)
            aliases = _ALL_ALIAS_KEYS
        for parent in parents:
            node = _node(self.transcripts, chromosome, parent)
            if (is_cds and not node.coding) or not (gff3 or node.labels):
                values = parse_attributes(attributes)
                node.add_names(values, _ID_KEYS, aliases)
                node.labels = node.labels or ("transcript", *_biotypes(values))
                if not gff3:
                    self._link(node, values)
            if strand != node.strand:
                node.add_strand(strand)
            if is_cds:
                self.has_cds = True
                node.coding.append((start, end))
            else:
                node.parts.extend((start, end))
                if row_type == "stop_codon":
                    node.stop_codon += ((start, end),)

    def _link(self, transcript: _Node, values: dict[str, str]) -> None:
        transcript.parent = transcript.parent or _first(values, "parent", "gene_id", "geneid")
        if transcript.parent:
            gene = _node(self.genes, transcript.chromosome, transcript.parent)
            if not gene.labels:
                gene.add_names(values, ("locus_tag",), _GENE_ALIAS_KEYS)
                gene.labels = ("gene", *_biotypes(values, ("gene_biotype", "gene_type")))

    def group_by_gene(self) -> Iterator[tuple[_Node, list[_Node]]]:
        """A transcript with no gene is its own gene, and the other way round."""
        for (chromosome, _), values in self.proteins.items():
            if made_from := self.transcripts.get((chromosome, _first(values, "derives_from"))):
                made_from.add_names(values, _ID_KEYS, _ALIAS_KEYS)
        children = defaultdict(list)
        for key, node in self.transcripts.items():
            if key in self.proteins and not node.rows:
                continue  # TAIR makes each CDS a child of the protein too
            gene_key = (node.chromosome, node.parent or node.id)
            if gene_key not in self.genes:
                yield node, [node]
                continue
            children[gene_key].append(node)
        for key, gene in self.genes.items():
            transcripts = children.get(key, [gene])
            if len(transcripts) == 1 and not transcripts[0].rows and len(gene.rows) == 1:
                transcripts[0].rows = gene.rows
            yield gene, transcripts


def _node(nodes: dict[tuple[str, str], _Node], chromosome: str, name: str) -> _Node:
    node = nodes.get((chromosome, name))
    if node is None:
        node = nodes[chromosome, name] = _Node(chromosome, name, ids=(name,))
    return node


def _biotypes(values: dict[str, str], keys: Iterable[str] = _BIOTYPE_KEYS) -> list[str]:
    labels = [values[key].strip().lower() for key in keys if key in values]
    return [*labels, "pseudogene"] if values.get("pseudo") == "true" else labels


def _is_pseudo(node: _Node) -> bool:
    return any("pseudogen" in label for label in node.labels)


def _is_spared(gene: _Node, transcript: _Node) -> bool:
    """An antisense RNA runs across another gene by definition, and often across its promoter."""
    labels = gene.labels + transcript.labels
    return _is_pseudo(gene) or any("antisense" in label for label in labels)


def _features(node: _Node, kind: FeatureKind) -> list[Feature]:
    spans: Iterable[Span] = node.spans()
    if kind is FeatureKind.OTHER_RNA and node.parts:  # its introns may hold whole genes
        spans = zip(node.parts[::2], node.parts[1::2], strict=True)
    return [Feature(node.chromosome, start, end, kind) for start, end in spans]


def _gene_model(
    gene: _Node, transcripts: list[_Node], coding: list[_Node], kind: FeatureKind | None
) -> GeneModel:
    spans = {span for node in (gene, *transcripts) for span in node.spans()}
    return GeneModel(
        id=gene.id,
        chromosome=gene.chromosome,
        spans=tuple(sorted(spans)),
        transcripts=tuple(_transcript(node, gene) for node in coding),
        ids=gene.ids,
        aliases=gene.aliases,
        is_protein_coding=kind is not FeatureKind.REPEAT and not _is_pseudo(gene),
    )


def _transcript(node: _Node, gene: _Node) -> Transcript:
    spans = node.spans()
    return Transcript(
        id=node.id,
        start=min(start for start, _ in spans),
        end=max(end for _, end in spans),
        strand=(node.strand or gene.strand or ".") if len(spans) == 1 else ".",
        coding=_joined([*node.coding, *node.stop_codon]),
        ids=node.ids,
        aliases=node.aliases,
    )


def _joined(spans: list[Span]) -> tuple[Span, ...]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return tuple(joined)
