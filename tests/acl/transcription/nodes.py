"""A running form, and what can be asked of a tree of them."""

from types import SimpleNamespace

PRIMITIVES = {"move": "wheels", "turn": "steering", "grip": "gripper"}
SKILLS = {"go": "wheels", "aim": "steering", "lift": "gripper"}
RESUMABLE = {"go", "aim"}


class Fault(Exception):
    pass


class Missing(Fault):
    pass


class Success(str):
    """With a result."""


def success(value):
    outcome = Success("success")
    outcome.value = value
    return outcome


def new(form, before="success"):
    node = SimpleNamespace(form=form, kind=form[0], before=before, inner=[], age=0, count=0)
    node.ending = node.handler = node.marked_tick = node.cleanup_began = node.delay = None
    node.is_suspended = node.is_cancelled = node.gave_up = node.is_to_send = node.has_missed = False
    node.goal = node.argument = node.state = None
    node.entries = []
    return node


def matches(test, outcome):
    return outcome != "success" if test == ":failure" else outcome == test[1:]


def awake(node):
    return [node.handler] * bool(node.handler) if node.is_suspended else node.inner


def everything_awake(node):
    return [node, *(each for inner in awake(node) for each in everything_awake(inner))]


def everything(node):
    inside = node.inner + [node.handler] * bool(node.handler)
    return [node, *(each for inner in inside for each in everything(inner))]


def owes_cleanups(node):
    return any(each.kind == "unwind-protect" for each in everything(node))


def owes_motion(node, programs):
    return any(each.kind == "unwind-protect" and moves(each.form[2:], programs) for each in everything(node))


def moves(form, programs):
    if not isinstance(form, tuple):
        return form in (*PRIMITIVES, *SKILLS)
    return any(moves(part, programs) for part in (programs[form[1]] if form[:1] == ("call",) else form))


def withdraw(node):
    for each in everything_awake(node):
        each.is_to_send = False
        if each.goal and not each.goal.answer:
            each.goal.is_withdrawn = True


def is_cleaning(node):
    if node.kind in SKILLS:
        return node.is_cancelled
    return node.cleanup_began is not None or (bool(awake(node)) and all(map(is_cleaning, awake(node))))


def end(node, outcome):
    node.ending = outcome
    node.inner = [inner for inner in node.inner if stopped(inner)]


def give_up(node, outcome):
    node.gave_up = True
    if not node.ending:
        end(node, outcome)


def stopped(node):
    """What is left of a cancelled form: nothing, unless it owes cleanups or awaits an answer."""
    node.ending, node.is_cancelled, node.marked_tick = "cancelled", True, None
    if node.kind in SKILLS:
        withdraw(node)
        return node if node.goal and not node.goal.answer else None
    if node.cleanup_began is None:
        end(node, "cancelled")
    node.handler = node.handler and stopped(node.handler)
    return node if node.inner or node.handler or node.kind == "unwind-protect" else None
