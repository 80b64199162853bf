"""Steps of an analysis pipeline, independent of any interface.

A `Step` names an analysis, its input files and its settings. `run_step` computes its `StepResult`
from the files in a `FileStore`. The result's `InputFingerprint` shows whether it is still current.
"""
