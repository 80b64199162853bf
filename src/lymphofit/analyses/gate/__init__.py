"""Apply or suggest gates for many files."""
