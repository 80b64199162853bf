"""The mixture of halving peaks, and its fit to the histograms of one staining."""
