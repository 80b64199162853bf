"""Numbered peaks, and the quality flags that qualify or withhold their counts."""
