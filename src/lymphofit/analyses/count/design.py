"""The design of an experiment as its sample sheet was understood."""

from collections import Counter

from lymphofit.findings import Finding
from lymphofit.metadata.covariates import BASE_CONDITION
from lymphofit.sample_sheet.reading import SampleSheet


def summarise_design(sheet: SampleSheet) -> Finding:
    """Return the wells, factors, replicates, controls and excluded files of `sheet`."""
    samples = sheet.samples
    cultures = [sample for sample in samples if not (sample.is_control or sample.is_unlabelled)]
    conditions = list(dict.fromkeys(sample.condition for sample in cultures))
    covariates = sheet.covariates.reindex(conditions).rename(columns={BASE_CONDITION: "condition"})
    well_counts = Counter(sample.harvest for sample in cultures).values()
    return Finding(
        "count.design",
        "design",
        well_count=len(cultures),
        conditions=conditions,
        level_counts={
            str(name): count
            for name, column in covariates.items()
            if (count := column.nunique(dropna=False)) > 1
        },
        harvest_count=len({sample.time for sample in cultures}),
        replicate_range=(min(well_counts, default=0), max(well_counts, default=0)),
        pooled_columns=list(sheet.pooled_columns),
        controls=[sample.file for sample in samples if sample.is_control],
        unlabelled=[sample.file for sample in samples if sample.is_unlabelled],
        excluded=list(sheet.excluded_files),
    )
