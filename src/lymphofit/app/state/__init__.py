"""The app's editing state, with no dependency on a browser.

`model.ProjectState` is one immutable value: every choice, and the digest of every file.
`selection` derives `drafts` from it, and a draft converts to a `project.step.Step`. Each result
carries its draft's fingerprint, so `editor`, which retains all results and earlier states, can tell
whether it is current. `file_detection` and `file_import` add uploads; `archive` saves and reopens.
"""
