"""The variance between replicate wells: Kan 2016's power law, its tests, and suspect wells."""
