"""Scores of estimated sources and matrices."""
