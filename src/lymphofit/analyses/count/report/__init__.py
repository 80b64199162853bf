"""The report of `count`."""
