"""Models of how measured counts scatter about the expected counts."""
