"""How an MCAP channel gives its fields the names of signals, which ROS 2 would not allow as field names.

Its metadata has, under `signals`, a JSON object from each field to its signal. In such a channel the text
`nan` is unknown. Stored recordings rely on both, so neither may change.
"""

import json
from collections.abc import Mapping

UNKNOWN = "nan"
_KEY = "signals"


def to_metadata(signals: Mapping[str, str]) -> dict[str, str]:
    return {_KEY: json.dumps(signals)}


def from_metadata(metadata: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """Each field and its signal. Another program may use the key for something else, which is ignored."""
    try:
        return tuple((field, str(name)) for field, name in json.loads(metadata.get(_KEY, "")).items())
    except (ValueError, AttributeError, RecursionError):
        return ()
