"""Predicted and simulated counts, simulated event files, and the examples."""
