"""Count cells per generation in event files."""
