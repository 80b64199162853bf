"""Fit a response model to counts."""
