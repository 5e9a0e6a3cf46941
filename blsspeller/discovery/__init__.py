"""Exhaustive discovery of conserved words, and the run folder that holds them."""
