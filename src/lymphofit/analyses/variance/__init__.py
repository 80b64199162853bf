"""Measure the noise between replicate wells."""
