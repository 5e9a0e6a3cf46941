"""From kept words to a short list of motifs, their sites, and the evidence for them."""
