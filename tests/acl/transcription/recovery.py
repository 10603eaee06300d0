"""Missing readings, interrupts and cleanups."""

from tests.acl.transcription.nodes import Fault, Missing, end, everything, give_up, new, owes_motion, withdraw


def on_missing(run, node, put_off):
    was_catching, run.is_catching = run.is_catching, True
    try:
        if node.ending:
            return run.wind_down(node, put_off)
        node.inner = node.inner or [new(node.form[2])]
        return run.step(node.inner[0], put_off)
    except Missing:
        end(node, node.ending or node.form[1])
        return on_missing(run, node, put_off)
    finally:
        run.is_catching = was_catching


def is_interrupted(run, node):
    has_body = any(owes_motion(each, run.programs) for each in node.inner) or not node.ending
    try:
        return has_body and not node.gave_up and run.holds(node.form[1][0], node)
    except Missing:
        if node.ending and run.is_catching:
            return False
        raise


def begin_handler(run, node, put_off):
    _, _, at_most, handler = node.form[1]
    if not node.is_suspended:
        withdraw(node)
    node.is_suspended, node.marked_tick = True, None
    if node.count == at_most:
        give_up(node, "failure")
    elif any(each.goal and not each.goal.answer for each in everything(node)):
        node.marked_tick = run.ticks
    elif not run.is_halted(put_off):
        node.count, node.handler = node.count + 1, new(handler)
        if node.ending and node.delay is None:
            node.delay = 0


def interrupt(run, node, put_off):
    if node.marked_tick == run.ticks:
        return None
    if node.marked_tick or (not node.is_suspended and is_interrupted(run, node)):
        begin_handler(run, node, put_off)
    return None if node.marked_tick else handle(run, node, put_off)


def handle(run, node, put_off):
    if node.handler:
        outcome = run.step(node.handler, put_off)
        if not outcome:
            return None
        node.handler = None
        if outcome not in ("success", "cancelled"):
            give_up(node, outcome)
    if node.is_suspended:
        if is_interrupted(run, node):
            node.marked_tick = run.ticks
            return None
        if not node.ending and run.is_halted(put_off):
            return None
        node.is_suspended = False
    if node.ending:
        return run.wind_down(node, put_off)
    node.inner = node.inner or [new(node.form[2])]
    return run.step(node.inner[0], put_off)


def protect(run, node, put_off):
    _, body, *cleanups = node.form
    if node.cleanup_began is None:
        if not node.ending:
            node.inner = node.inner or [new(body)]
        outcome = run.step(node.inner[0], put_off) if node.inner else "cancelled"
        if not outcome:
            return None
        node.ending, node.inner, node.cleanup_began = node.ending or outcome, [], node.age
    was_catching, run.is_catching = run.is_catching, False
    try:
        return clean(run, node, cleanups)
    except Missing:
        raise Fault from None
    finally:
        run.is_catching = was_catching


def clean(run, node, cleanups):
    while not node.inner or run.step(node.inner[0], []):
        if node.count == len(cleanups):
            return node.ending
        node.inner, node.count = [new(cleanups[node.count])], node.count + 1
    if node.age - node.cleanup_began > run.cleanup_limit:
        raise Fault
    return None
