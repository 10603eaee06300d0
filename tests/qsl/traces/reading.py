"""Short ways to ask a log for values."""

from qsl.core.channels import Column


def samples(log, channel):
    """The channel's samples as a list, with None for one that is unknown."""
    channel = Column(log.names.require(channel)) if isinstance(channel, str) else channel
    series = log.read([channel]).series(channel)
    values = series.plain() if series.sampled is None else series.plain()[series.sampled]
    return listed(values)


def listed(values):
    return [None if value != value else value for value in values.tolist()]
