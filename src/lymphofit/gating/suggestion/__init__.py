"""Automatic gates for beads, cells, singlets and cells that a viability dye has not stained."""
