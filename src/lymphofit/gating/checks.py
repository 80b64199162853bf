"""Checks that events have been gated, and that a gate's count agrees with FlowJo's."""

from lymphofit.arrays import thin_rows
from lymphofit.events import Events
from lymphofit.findings import Finding
from lymphofit.gating.gates import Gates
from lymphofit.gating.scatter import find_scatter_channels
from lymphofit.gating.suggestion.clusters import to_log_points
from lymphofit.gating.suggestion.populations import compute_debris_fraction, find_populations

# FlowJo bins events before it tests a polygon, which alone changes a count by up to 6%.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 0.1, 5
_MAX_CHECKED_EVENTS = 10_000
# By population, in order of precedence. Exports gated on a viability dye keep some shrinking cells.
_MAX_FRACTIONS = {"dead": 0.3, "debris": 0.015, "beads": 0.015}


def is_count_mismatch(count: int, stored_count: int | None) -> bool:
    """Return whether there is a `stored_count`, and `count` is outside its tolerance."""
    if stored_count is None:
        return False
    return abs(count - stored_count) > _RELATIVE_TOLERANCE * stored_count + _ABSOLUTE_TOLERANCE


def check_stored_count(
    gates: Gates, events: Events, name: str | None, count: int
) -> Finding | None:
    """Return a finding if `count` differs from FlowJo's for gate `name` and this file."""
    stored_count = gates.stored_count(events, name)
    if not is_count_mismatch(count, stored_count):
        return None
    gate = name or gates.find_default_gate()
    return Finding("gate.count_mismatch", "note", gate=gate, count=count, stored_count=stored_count)


def check_ungated(events: Events) -> Finding | None:
    """Return a finding if `events` still include dead cells, debris or beads, judged by scatter."""
    if events.gate or not (scatter := find_scatter_channels(events.channels)):
        return None
    columns = (events[detector].to_numpy() for detector in (scatter.forward, scatter.side))
    points = to_log_points(*(thin_rows(column, _MAX_CHECKED_EVENTS) for column in columns))
    populations = find_populations(points, detect_beads=True, is_stained=True)
    if not populations.live:
        return None
    fractions = {
        "dead": sum(cluster.event_count for cluster in populations.rejected) / len(points),
        "debris": compute_debris_fraction(points, populations.live),
        "beads": sum(cluster.event_count for cluster in populations.beads) / len(points),
    }
    for population, fraction in fractions.items():
        if fraction > _MAX_FRACTIONS[population]:
            return Finding("gate.ungated", "warning", population=population, fraction=fraction)
    return None
