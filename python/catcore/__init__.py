"""Protein phylogenies free of long-branch attraction."""
