"""Mixtures to a source count and a matrix, one method a file."""
