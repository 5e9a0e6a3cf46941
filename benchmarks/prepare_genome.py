"""Time `prepare` on a simulated genome, and check every promoter against the planted one.

    python -m benchmarks.prepare_genome [--megabases 2000] [--gzip] [--tmp-dir DIR]

The genome has 20 genes a megabase, each with three transcripts of six exons, a tRNA gene for every
40 genes, and 500 repeats a megabase in a BED file. The files are deleted at the end.
"""

import argparse
import tempfile
import zlib
from pathlib import Path

import numpy as np
from xopen import xopen

from benchmarks.measure import blsspeller

SLOT = 50_040  # one gene's share of the genome, in whole lines
LINE = 60
UPSTREAM = 2000
ANCHOR = 20_000  # of a gene on the + strand; the - strand mirrors it
REPEATS = [(start, start + 400) for start in (*range(0, 12_000, 500), ANCHOR - 1500)]
TRNA = (14_000, 14_072)
LETTERS = np.frombuffer(b"ACGT", dtype=np.uint8)


def simulate(folder, megabases, chromosome_megabases, suffix):
    """Write the inputs, and return each promoter's checksum."""
    rng = np.random.default_rng(0)
    checksums = {}
    with (
        xopen(folder / f"genome.fa{suffix}", "wb", compresslevel=1, threads=0) as genome,
        xopen(folder / f"genes.gff3{suffix}", "w", threads=0) as annotation,
        xopen(folder / f"repeats.bed{suffix}", "w", threads=0) as repeats,
    ):
        for number in range(20 * megabases):
            index, slot = divmod(number, 20 * chromosome_megabases)
            chromosome, strand, name = f"chr{index + 1}", "+-"[number % 2], f"gene{number}"
            if slot == 0:
                genome.write(f">{chromosome}\n".encode())
            codes = rng.integers(0, 4, SLOT, dtype=np.uint8)
            codes[ANCHOR : ANCHOR + 3] = 0, 3, 2
            promoter = LETTERS[codes[ANCHOR - UPSTREAM : ANCHOR]]
            promoter[500:900] = ord("N")
            checksums[name] = zlib.crc32(promoter)
            lines = LETTERS[codes if strand == "+" else 3 - codes[::-1]].reshape(-1, LINE)
            genome.write(np.insert(lines, LINE, ord("\n"), axis=1).tobytes())
            for kind, span, attributes in gene_rows(name, has_trna=number % 40 == 0):
                start, end = placed(span, slot, strand)
                cells = chromosome, "sim", kind, start + 1, end, ".", strand, ".", attributes
                print(*cells, sep="\t", file=annotation)
            for span in REPEATS:
                print(chromosome, *placed(span, slot, strand), sep="\t", file=repeats)
    (folder / "genomes.tsv").write_text(
        "species\tgenome\tannotation\trepeats\n"
        f"Sim\tgenome.fa{suffix}\tgenes.gff3{suffix}\trepeats.bed{suffix}\n"
    )
    rows = (f"OG_{name}\t{name}_P0\n" for name in checksums)
    (folder / "Orthogroups.tsv").write_text("Orthogroup\tSim\n" + "".join(rows))
    return checksums


def gene_rows(name, has_trna):
    whole = ANCHOR - 200, ANCHOR + 5300
    yield "gene", whole, f"ID={name};biotype=protein_coding"
    for isoform in range(3):
        transcript, protein = f"{name}_T{isoform}", f"{name}_P{isoform}"
        yield "mRNA", whole, f"ID={transcript};Parent={name}"
        for start in range(ANCHOR, ANCHOR + 6000, 1000):
            yield "exon", (start - 200, start + 300), f"Parent={transcript}"
            yield "CDS", (start, start + 300), f"Parent={transcript};protein_id={protein}"
    if has_trna:
        yield "tRNA", TRNA, f"ID={name}_tRNA"


def placed(span, slot, strand):
    start, end = span if strand == "+" else (SLOT - span[1], SLOT - span[0])
    return slot * SLOT + start, slot * SLOT + end


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabases", type=int, default=2000)
    parser.add_argument("--chromosome-megabases", type=int, default=300)
    parser.add_argument("--gzip", action="store_true", help="compress the inputs")
    parser.add_argument("--tmp-dir", help="where to write about a byte a base")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.tmp_dir) as name:
        folder = Path(name)
        expected = simulate(
            folder, options.megabases, options.chromosome_megabases, ".gz" * options.gzip
        )
        output = folder / "families.fa.gz"
        command = ["prepare", folder / "genomes.tsv", "-q"]
        command += ["--orthogroups", folder / "Orthogroups.tsv", "--min-species", "1", "-o", output]
        cost = blsspeller(*command)
        with xopen(output, "rb") as file:
            found = [zlib.crc32(line.strip()) for line in file if not line.startswith(b">")]
    right = sum(a == b for a, b in zip(found, expected.values(), strict=True))
    print(
        f"{options.megabases:,} Mb: {right:,} of {len(expected):,} promoters right; "
        f"{cost.wall_seconds:.1f} s, {cost.cpu_seconds:.1f} CPU s, {cost.peak_memory / 1e6:.0f} MB"
    )


if __name__ == "__main__":
    main()
