"""Gene families of promoters, from genomes, annotations and orthogroups."""
