"""Forms as they run. The tick rules that they keep are at the head of acl/interpreter.py."""

from acl.activities import ordering, recovery
from acl.activities.activity import Activity, start
from acl.activities.guarded import Calling
from acl.activities.leaves import Commanding

__all__ = ["Activity", "Calling", "Commanding", "ordering", "recovery", "start"]
