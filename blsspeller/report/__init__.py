"""One self-contained HTML page about a run: its motifs, and the evidence for each."""
