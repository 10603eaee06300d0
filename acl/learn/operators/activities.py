"""Activities as logs name them, and what a log alone cannot say of them."""

from dataclasses import dataclass
from typing import ClassVar

import acl
from qsl.errors import Error

NOT_ACTIVITIES = {*acl.RESERVED_FORMS, "run-to-completion"}


@dataclass(frozen=True)
class ActivityNote:
    ends_itself: bool = False
    file: str | None = None  # that defines it; None for the robot's own
    can_be_called: bool = True  # False where the log left out its arguments or its file


@dataclass(frozen=True)
class ActivityNotes:
    """Kept beside explored experiences. Files are relative to that folder."""

    KIND: ClassVar[str] = "activities"
    VERSION: ClassVar[int] = 1

    activities: dict[str, ActivityNote]


def activity_call(label: str) -> acl.List:
    """The call that `name`, `name 1 2` or `(name 1 2)` stands for. No other text becomes code."""
    words = (label[1:-1] if label.startswith("(") and label.endswith(")") else label).split()
    arguments = [acl.literal(word) for word in words[1:]]
    is_call = words and acl.is_name(words[0]) and words[0].casefold() not in NOT_ACTIVITIES
    if not is_call or not all(isinstance(argument, float) for argument in arguments):
        raise Error(f"{label!r} is not an activity: write a name, or a call with numbers such as (move 100)")
    return acl.form(words[0], *arguments)
