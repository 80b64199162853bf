"""Test channels for multimodality on log and linear axes."""
