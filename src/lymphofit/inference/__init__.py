"""Estimates, intervals and contrasts for any response model and measurement model."""
