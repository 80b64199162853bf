"""The assignment of events to generations, from their dye intensities.

`wells` reads the event files, and `staining_groups` partitions them by staining. `peak_model` fits
halving peaks to each group, `numbering` locates generation 0, and `quality` flags unreliable
wells. `indices` and `markers` compute statistics of the numbered wells.
"""
