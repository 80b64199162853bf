"""The mapping of event files to wells: read from a sample sheet, or inferred from file names."""
