import pytest

from lymphofit import read_events
from lymphofit.events.channels import build_channels
from lymphofit.gating import check_ungated, list_scatter_detectors
from tests.gating.cultures import SimulatedCulture


def test_ungated_events_are_detected_only_with_scatter():
    table, labels = SimulatedCulture(5).simulate_well(2)
    assert check_ungated(read_events(table)).values["population"] in ("dead", "debris")
    assert check_ungated(read_events(table[labels == "live"])) is None
    assert check_ungated(read_events(table[["Zombie-A"]])) is None


def test_real_gated_exports_are_not_flagged_as_ungated(shared):
    exports = (shared / "data/dye/mr70").glob("*h_r1.csv")
    assert {check_ungated(read_events(path)) for path in exports} == {None}
    assert check_ungated(read_events(shared / "data/dye/unresolved-day0.fcs"))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("FSC-H,FSC-A,SSC-H,SSC-A,FSC-Width", "FSC-A,SSC-A,FSC-H"),
        ("FS INT LIN,FS PEAK LIN,SS INT LIN", "FS INT LIN,SS INT LIN,FS PEAK LIN"),
        ("FSC-Area,SSC1-Area,SSC1-Width", "FSC-Area,SSC1-Area,SSC1-Width"),
        ("SSC-B-A,SSC-A,FSC-A", "FSC-A,SSC-A"),
        ("FSC.H,SSC.H,FL1.H", "FSC.H,SSC.H"),
        ("FSC-HLin,FSC-HLog,SSC-HLin", "FSC-HLin,SSC-HLin"),
        ("FSC 488/10-A,SSC 488/10-A,FSC 488/10-H", "FSC 488/10-A,SSC 488/10-A,FSC 488/10-H"),
    ],
)
def test_scatter_channels_are_found_for_each_manufacturer(names, expected):
    channels = build_channels([(name, "") for name in names.split(",")])
    assert list_scatter_detectors(channels) == expected.split(",")
