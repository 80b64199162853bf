"""One package for each analysis: its settings, computation, result, messages and report."""
