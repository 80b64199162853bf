"""One module per layout. Its `read` returns `Measurements`, or None for any other layout."""

from collections.abc import Callable

from lymphofit.counts.layouts import cohort_template, cyton_solver, fitter_2014, headed
from lymphofit.counts.measurements import Measurements
from lymphofit.files.tables import Workbook
from lymphofit.metadata.overrides import ColumnOverrides

# Layouts with an explicit marker precede those that are recognised by their shape.
LAYOUTS: tuple[Callable[..., Measurements | None], ...] = (
    cyton_solver.read,
    cohort_template.read,
    fitter_2014.read,
    headed.read,
    cyton_solver.read_unmarked,
)


def read_any_layout(workbook: Workbook, overrides: ColumnOverrides) -> Measurements | None:
    """Read `workbook` with the first of `LAYOUTS` that accepts it. Only `headed` has columns."""
    attempts = (
        read(workbook, overrides) if read is headed.read else read(workbook) for read in LAYOUTS
    )
    return next(filter(None, attempts), None)
