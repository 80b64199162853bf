"""Readers and writers of general formats: text, TOML, tables and output directories."""
