"""Predict treatment combinations."""
