"""Writes the example set beside this script: simulated promoters with five planted motifs."""

from dataclasses import replace
from pathlib import Path

from blsspeller.family import GAP
from blsspeller.files import open_output
from blsspeller.formats.fasta import write_families
from blsspeller.formats.motifs import write_meme
from blsspeller.formats.newick import parse_tree
from blsspeller.motif import Motif
from blsspeller.turnover.model import Model
from blsspeller.turnover.parameters import Parameters, Sites
from blsspeller.turnover.simulate import simulate_families

TREE = "(((alpha:0.16,beta:0.14):0.14,gamma:0.28):0.06,(delta:0.2,epsilon:0.22):0.1);"
WORDS = ("TGACGTCATC", "CCGATAAGR", "GGTCACGTG", "TTGCGCAAY", "ACCCTAGCG")
FAMILIES, LENGTH = 400, 250


def main() -> None:
    folder = Path(__file__).parent
    motifs = [
        replace(Motif.from_word(word), id=f"planted_{number}", name=word, site_count=50)
        for number, word in enumerate(WORDS, 1)
    ]
    model = Model(Parameters(sites=Sites(density=0.005, turnover=0.2)), motifs)
    results = simulate_families(parse_tree(TREE), model, families=FAMILIES, length=LENGTH)
    with open_output(folder / "families.fa.gz") as file:
        for family in (result.family for result in results):
            genes = (replace(g, sequence=g.sequence.replace(GAP, "")) for g in family.genes)
            write_families([replace(family, genes=tuple(genes))], file)
    (folder / "species.nwk").write_text(TREE + "\n")
    write_meme(folder / "planted.meme", motifs, background=model.parameters.frequencies)


if __name__ == "__main__":
    main()
