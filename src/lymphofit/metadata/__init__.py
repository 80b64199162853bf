"""Inference of roles, controls, doses and units from headings and names.

`vocabulary` lists the known words, and `tokens` holds the grammar of condition and file names.
The other modules infer one thing each:

- from a heading: `column_roles`, `count_headings`
- from a table's values: `conditions`, `covariates`, `count_units`, `design_columns`,
  `control_conditions`, `dose_series`, `doses`, `row_labels`
- from condition names: `terms`, `unit_labels`, `design_draft`, `factors`
- from file names: `file_names`
"""
