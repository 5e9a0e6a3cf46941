"""Small genomes and annotations for the tests of `prepare`."""

import random

from blsspeller.formats.families import read_families
from blsspeller.formats.newick import parse_tree
from blsspeller.parallel import Resources
from blsspeller.promoters.prepare import prepare
from blsspeller.promoters.settings import PromoterSettings


def dna(length, seed=0, letters="ACGT"):
    return "".join(random.Random(seed).choices(letters, k=length))


def planted(sequence, start, piece):
    return sequence[:start] + piece + sequence[start + len(piece) :]


def opposite(sequence):
    return sequence[::-1].translate(str.maketrans("ACGTRYKMBVacgt", "TGCAYRMKVBtgca"))


def row(kind, start, end, attributes, strand="+", chromosome="chr1"):
    """A GFF row, from a 0-based and half-open span."""
    return f"{chromosome}\ttest\t{kind}\t{start + 1}\t{end}\t.\t{strand}\t.\t{attributes}\n"


def gene(name, start, end, strand="+", coding=None, chromosome="chr1"):
    """A gene with the transcript `name`.t and the protein `name`_protein."""
    rows = [
        row("gene", start, end, f"ID={name}", strand, chromosome),
        row("mRNA", start, end, f"ID={name}.t;Parent={name}", strand, chromosome),
    ]
    for span in coding or [(start, end)]:
        attributes = f"Parent={name}.t;protein_id={name}_protein"
        rows.append(row("CDS", *span, attributes, strand, chromosome))
    return "".join(rows)


class Project:
    """A folder of inputs, a species at a time."""

    def __init__(self, folder):
        self.folder = folder
        self.table, self.orthogroups = folder / "genomes.tsv", folder / "orthogroups.tsv"
        self.output = folder / "families.fa"
        self.table.write_text("species\tgenome\tannotation\trepeats\tchromosome_names\n")
        self.orthogroups.write_text("family\tspecies\tgene\n")
        self.species = []

    def add(self, species, genome, annotation, ids, repeats=None, names=None):
        """The nth of `ids` goes into family Fn."""
        fasta = genome if genome.startswith(">") else f">chr1\n{genome}\n"
        files = {"fa": fasta, "gff": annotation, "rep": repeats, "names": names}
        cells = [f"{species}.{suffix}" if text else "" for suffix, text in files.items()]
        for name, text in zip(cells, files.values(), strict=True):
            if text:
                (self.folder / name).write_text(text)
        with self.table.open("a") as table, self.orthogroups.open("a") as orthogroups:
            table.write("\t".join([species, *cells]) + "\n")
            orthogroups.writelines(f"F{n}\t{species}\t{name}\n" for n, name in enumerate(ids))
        self.species.append(species)
        return self

    def run(self, jobs=1, tree=None, force=True, **settings):
        """Each written gene, by its id. The report is left in `self.report`."""
        self.report = prepare(
            self.table,
            orthogroups=self.orthogroups,
            output=self.output,
            tree=tree,
            settings=PromoterSettings(**{"upstream": 100, "min_species": 1, **settings}),
            resources=Resources(jobs=jobs, quiet=True, force=force),
        )
        leaves = [report.species for report in self.report.species]
        star = parse_tree(f"({','.join(f'{leaf}:1' for leaf in [*leaves, 'other'])});")
        self.families = read_families(self.output, tree=star)
        return {gene.id: gene for family in self.families for gene in family.genes}

    def losses(self):
        return {loss.id: loss.reason for s in self.report.species for loss in s.losses}
