"""Mixtures and a matrix to sources, one method a file."""
