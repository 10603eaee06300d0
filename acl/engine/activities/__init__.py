"""Forms as they run. The tick rules that they keep are at the head of acl/engine/interpreter.py."""

from acl.engine.activities import choosing, ordering, recovery
from acl.engine.activities.activity import Activity, start
from acl.engine.activities.guarded import Calling
from acl.engine.activities.leaves import Commanding
from acl.engine.activities.skills import Pursuing

__all__ = ["Activity", "Calling", "Commanding", "Pursuing", "choosing", "ordering", "recovery", "start"]
