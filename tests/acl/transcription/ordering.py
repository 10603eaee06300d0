"""The forms that decide what runs next."""

from tests.acl.transcription.nodes import end, matches, new

COMPOUND = {
    *("sequence", "conditional", "parallel", "race", "repeat", "retry", "for-each"),
    *("let*", "with-result", "fallback", "while", "state-machine"),
}


def compound(run, node, put_off):
    match node.form:
        case ("sequence", *forms):
            return sequence(run, node, forms, put_off)
        case ("conditional", *clauses):
            return conditional(run, node, clauses, put_off)
        case ("parallel", ":finish-all", *forms) | ("parallel" | "race", *forms):
            return branches(run, node, forms, put_off)
        case ("repeat" | "retry", count, form):
            return loop(run, node, count, form, put_off)
        case ("retry", count, ":between", between, form):
            return retry_between(run, node, count, between, form, put_off)
        case ("for-each", ((name,), ("list", *entries)), form):
            node.entries = node.entries or [(name, run.number(entry)) for entry in entries]
            return loop(run, node, len(entries), form, put_off)
    return mission_form(run, node, put_off)


def mission_form(run, node, put_off):
    match node.form:
        case ("let*", bindings, form):
            return let_star(run, node, bindings, form, put_off)
        case ("with-result", names, activity, form):
            return with_result(run, node, names, activity, form, put_off)
        case ("fallback", *forms):
            return fallback(run, node, forms, put_off)
        case ("while", test, form):
            return while_loop(run, node, test, form, put_off)
        case ("state-machine", *states):
            return state_machine(run, node, states, put_off)
    raise AssertionError(node.form)


def next_inner(run, node, form, put_off):
    """Steps the running form, or else begins this one. A form that ends is dropped."""
    if not node.inner:
        if run.is_halted(put_off):
            return None
        node.inner = [new(form)]
    outcome = run.step(node.inner[0], put_off)
    if outcome:
        node.inner, node.count = [], node.count + 1
    return outcome


def let_star(run, node, bindings, form, put_off):
    if not node.inner:
        for name, term in bindings:
            run.names[name] = run.number(term)
        node.inner = [new(form)]
    return run.step(node.inner[0], put_off)


def with_result(run, node, names, activity, form, put_off):
    if not node.count:
        node.inner = node.inner or [new(activity)]
        outcome = next_inner(run, node, activity, put_off)
        if outcome != "success":
            return outcome
        run.names[names[0]] = outcome.value
    return next_inner(run, node, form, put_off)


def fallback(run, node, forms, put_off):
    outcome = next_inner(run, node, forms[node.count], put_off)
    if outcome in (None, "success") or node.count == len(forms):
        return outcome
    return fallback(run, node, forms, put_off)


def while_loop(run, node, test, form, put_off):
    if not node.inner:
        if run.is_halted(put_off):
            return None
        if not run.holds(test, node):
            return "success"
        if node.marked_tick == run.ticks:
            return None
        node.marked_tick = run.ticks
    outcome = next_inner(run, node, form, put_off)
    return while_loop(run, node, test, form, put_off) if outcome == "success" else outcome


def state_machine(run, node, states, put_off):
    name, form, *transitions = node.state or states[0]
    if not node.inner:
        if (name, run.ticks) in node.entries:
            return None
        node.entries.append((name, run.ticks))
    outcome = next_inner(run, node, form, put_off)
    following = [target for test, target in transitions if outcome and matches(test, outcome)]
    if not following:
        return outcome
    node.state = next(state for state in states if state[0] == following[0])
    return state_machine(run, node, states, put_off)


def retry_between(run, node, count, between, form, put_off):
    is_try = node.count % 2 == 0
    if is_try and not node.inner:
        if node.marked_tick == run.ticks:
            return None
        node.marked_tick = run.ticks
    outcome = next_inner(run, node, form if is_try else between, put_off)
    if outcome is None or (outcome == "success") == is_try or node.count == 2 * count - 1:
        return outcome
    return retry_between(run, node, count, between, form, put_off)


def conditional(run, node, clauses, put_off):
    if not node.inner:
        chosen = next((form for test, form in clauses if chooses(run, test, node)), None)
        if chosen is None:
            return node.before
        node.inner = [new(chosen)]
    return run.step(node.inner[0], put_off)


def chooses(run, test, node):
    return matches(test, node.before) if isinstance(test, str) else run.holds(test, node)


def sequence(run, node, forms, put_off):
    outcome = run.step(node.inner[0], put_off) if node.inner else "success"
    while outcome and node.count < len(forms):
        form = forms[node.count]
        receives = form[0] == "conditional" and any(isinstance(test, str) for test, _ in form[1:])
        if outcome != "success" and not receives:
            break
        node.inner = []
        if run.is_halted(put_off):
            return None
        node.count += 1
        node.inner = [new(form, before=outcome)]
        outcome = run.step(node.inner[0], put_off)
    return outcome


def branches(run, node, forms, put_off):
    waiting = list(node.inner) if node.count else map(new, forms)
    node.count = 1
    for branch in waiting:
        if not any(other is branch for other in node.inner):
            node.inner.append(branch)
        outcome = run.step(branch, put_off)
        if outcome:
            node.inner = [other for other in node.inner if other is not branch]
            if node.form[1] == ":finish-all":
                node.state = node.state or (outcome if outcome != "success" else None)
            elif node.kind == "race" or outcome != "success":
                end(node, outcome)
                return run.wind_down(node, put_off)
    return None if node.inner else node.state or "success"


def loop(run, node, count, form, put_off):
    if not node.inner:
        if node.marked_tick == run.ticks or run.is_halted(put_off):
            return None
        node.marked_tick, node.count, node.inner = run.ticks, node.count + 1, [new(form)]
        run.names.update(node.entries[node.count - 1 : node.count])
    outcome = run.step(node.inner[0], put_off)
    if outcome and node.count < count and (outcome == "success") == (node.kind != "retry"):
        node.inner = []
        return loop(run, node, count, form, put_off)
    return outcome
