"""A mistake in a user's driver is an error that names its line, where one of ours is a traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from qsl.errors import Error
from runtime.drivers.driver import Driver, DriverError


@contextmanager
def blaming_the_driver() -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as error:  # the user's own code may raise anything
        calls = list(traceback.walk_tb(error.__traceback__))
        files = [frame.f_code.co_filename for frame, _ in calls if _is_in_a_users_driver(frame)]
        if not files:
            raise
        lines = [line for frame, line in calls if frame.f_code.co_filename == files[-1]]
        raise DriverError(f"{files[-1]}:{lines[-1]}: {type(error).__name__}: {error}") from error


def _is_in_a_users_driver(frame: FrameType) -> bool:
    is_ours = frame.f_globals.get("__name__", "").startswith("runtime.")
    return not is_ours and isinstance(frame.f_locals.get("self"), Driver)
