"""Stored scores to figures, claims and comparisons."""
