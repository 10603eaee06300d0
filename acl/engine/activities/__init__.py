"""Forms as they run. The tick rules that they keep are at the head of acl/engine/interpreter.py."""

from acl.engine.activities import choosing, ordering, recovery
from acl.engine.activities.activity import Activity, start
from acl.engine.activities.guarded import CallActivity
from acl.engine.activities.leaves import PrimitiveActivity
from acl.engine.activities.skills import SkillActivity

__all__ = [
    "Activity",
    "CallActivity",
    "PrimitiveActivity",
    "SkillActivity",
    "choosing",
    "ordering",
    "recovery",
    "start",
]
