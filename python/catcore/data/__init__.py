"""Alignments, trees, profiles and models."""
