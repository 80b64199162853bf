"""Compare fits across groups or doses."""
