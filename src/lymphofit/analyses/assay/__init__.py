"""Compare the conditions of a single harvest by model-free statistics."""
