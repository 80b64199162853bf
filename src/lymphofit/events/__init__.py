"""Reading of cytometer events as linear, compensated values."""

from lymphofit.events.channels import Channel, ChannelKey
from lymphofit.events.compensation import Compensation, Matrix
from lymphofit.events.data_sets import get_container_file
from lymphofit.events.events import EventProvenance, Events, describe_provenance
from lymphofit.events.files import EventFiles, find_event_files, merge_file_errors
from lymphofit.events.keywords import Keywords
from lymphofit.events.reading import read_events, read_keywords

__all__ = [
    "Channel",
    "ChannelKey",
    "Compensation",
    "EventFiles",
    "EventProvenance",
    "Events",
    "Keywords",
    "Matrix",
    "describe_provenance",
    "find_event_files",
    "get_container_file",
    "merge_file_errors",
    "read_events",
    "read_keywords",
]
