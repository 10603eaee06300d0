"""Short ways to ask a log for values."""

from qsl.core.channels import Column
from qsl.traces.formats.text import large


def samples(log, channel):
    """The channel's samples as a list, with None for one that is unknown."""
    channel = Column(log.names.require(channel)) if isinstance(channel, str) else channel
    series = log.read([channel]).series(channel)
    values = series.plain() if series.sampled is None else series.plain()[series.sampled]
    return listed(values)


def read_by_polars(monkeypatch):
    """As if every table were large."""
    monkeypatch.setattr(large, "SIZE", 0)
    monkeypatch.setattr(large, "_may_hang", False)


def listed(values):
    return [None if value != value else value for value in values.tolist()]
