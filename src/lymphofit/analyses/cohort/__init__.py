"""Summarise survival and division without a model."""
