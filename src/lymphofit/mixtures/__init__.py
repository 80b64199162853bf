"""Log-normal mixtures, and their modes on log and linear axes."""
