"""Find the DNA motifs that stay conserved in the promoters of related species."""

__version__ = "0.1.0"
