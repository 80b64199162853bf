"""Rank models, or choices of shared parameters."""
