"""The tick rules again, plainly and slowly, on nested tuples. It shares no code with the interpreter.

There are no clocks and no record of who commands what: every running form has an age that grows while it is
awake, and the commands are found by walking the tree at the end of the tick. Times are whole seconds.
"""

from types import SimpleNamespace

PRIMITIVES = {"move": "wheels", "turn": "steering", "grip": "gripper"}
SKILLS = {"go": "wheels", "aim": "steering", "lift": "gripper"}
RESUMABLE = {"go", "aim"}
COMPOUND = {
    **dict.fromkeys(["sequence", "conditional", "parallel", "race", "repeat", "retry", "for-each"]),
    "let*": "let_in_turn",
    "with-result": "with_result",
    "fallback": "fallback",
    "while": "while_loop",
    "state-machine": "state_machine",
}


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


class Transcription:
    def __init__(self, programs, cleanup_limit):
        self.programs = programs
        self.cleanup_limit = cleanup_limit
        self.root = self.outcome = None
        self.paused = self.was_paused = self.cancelled = self.aborted = False
        self.ticks = 0
        self.names = {"n": 0}  # the one variable, and local names, which are all different
        self.goals = []
        self.is_catching = False

    def pause(self):
        self.paused = True

    def resume(self):
        self.paused = False

    def cancel(self):
        self.cancelled = True

    def abort(self):
        self.aborted = True

    def tick(self, seconds, readings, results):
        self.readings, self.logs, self.unsent = readings, [], []
        self.ticks += 1
        if self.outcome:
            return {}
        self.pass_time(seconds, results)
        self.was_paused = self.paused
        if self.aborted or (self.cancelled and not (self.root and self.root.is_cancelled)):
            self.root = None if self.aborted else self.root and stopped(self.root)
            if self.root is None:
                self.outcome = "cancelled"
        if self.paused and self.root:
            withdraw(self.root)
            if self.root.is_cancelled and not owes_cleanups(self.root) and all(g.answer for g in self.goals):
                self.outcome = "cancelled"
        commands = {} if self.outcome or self.paused else self.run()
        if not self.outcome and any(not g.answer and g.waited > self.cleanup_limit for g in self.goals):
            self.outcome = "error"
        return {} if self.outcome else commands

    def pass_time(self, seconds, results):
        for goal in self.goals:
            goal.waited += seconds * goal.is_withdrawn
            goal.answer = goal.answer or results.get(goal.number)
        if self.root and not self.was_paused:
            for node in everything_awake(self.root):
                node.age += seconds
                if node.is_suspended and node.delay is not None:
                    node.delay += seconds

    def run(self):
        try:
            self.root = self.root or new(("call", "main"))
            self.outcome = self.step(self.root, [])
            running = [] if self.outcome else [n for n in everything_awake(self.root) if n.kind in PRIMITIVES]
            commands = {
                PRIMITIVES[node.kind]: (node.kind, (self.number(node.form[1]),), None) for node in running
            }
        except Fault:
            self.outcome = "error"
            return {}
        assert len(commands) == len(running)
        for node in self.unsent:
            if node.is_to_send:
                node.goal = SimpleNamespace(
                    number=len(self.goals) + 1, answer=None, is_withdrawn=False, waited=0
                )
                node.is_to_send = False
                self.goals.append(node.goal)
        for node in everything_awake(self.root):
            if node.goal and not node.goal.answer and not node.goal.is_withdrawn:
                commands[SKILLS[node.kind]] = (node.kind, (node.argument,), node.goal.number)
        return commands

    def number(self, term):
        value = {**self.readings, **self.names}[term] if isinstance(term, str) else term
        if value is None:
            raise Missing
        return value

    def holds(self, test, owner):
        match test:
            case (">=", "elapsed", seconds):
                return owner.age >= seconds
            case ("=", sensor, value):
                return self.number(sensor) == value
            case ("and", left, right):
                return self.holds(left, owner) and self.holds(right, owner)

    def step(self, node, put_off):
        """`put_off` lists the forms around this one whose tests a cleanup has put off."""
        if node.kind == "unwind-protect":
            return self.protect(node, put_off)
        if node.kind == "with-interrupt":
            outcome = self.interrupt(node, put_off)
            if node.is_suspended and (node.delay or 0) > self.cleanup_limit:
                raise Fault
            return outcome
        if node.kind in SKILLS:
            return self.skill(node)
        if node.kind == "on-missing":
            return self.on_missing(node, put_off)
        if node.kind in ("initiate", "with-timeout", "call"):
            return self.guarded(node, put_off)
        if node.ending:
            return self.wind_down(node, put_off)
        return self.compound(node, put_off) if node.kind in COMPOUND else self.leaf(node)

    def leaf(self, node):
        match node.form:
            case ("move" | "turn" | "grip", argument) if self.is_catching:
                self.number(argument)
            case ("set!", name, ("mod", ("+", _, 1), modulus)):
                self.names[name] = (self.names[name] + 1) % modulus
                return "success"
            case ("finish", "success", value):
                return success(self.number(value))
            case ("finish", outcome):
                return outcome
            case ("log", text, *names):
                self.logs.append(" ".join([text.value, *(str(self.number(name)) for name in names)]))
                return "success"
            case ("wait", seconds):
                return "success" if node.age >= seconds else None
            case ("wait-until", test):
                return "success" if self.holds(test, node) else None
        return None

    def compound(self, node, put_off):
        match node.form:
            case ("sequence", *forms):
                return self.sequence(node, forms, put_off)
            case ("conditional", *clauses):
                return self.conditional(node, clauses, put_off)
            case ("parallel", ":finish-all", *forms) | ("parallel" | "race", *forms):
                return self.branches(node, forms, put_off)
            case ("repeat" | "retry", count, form):
                return self.loop(node, count, form, put_off)
            case ("retry", count, ":between", between, form):
                return self.retry_between(node, count, between, form, put_off)
            case ("for-each", ((name,), ("list", *entries)), form):
                node.entries = node.entries or [(name, self.number(entry)) for entry in entries]
                return self.loop(node, len(entries), form, put_off)
        return getattr(self, COMPOUND[node.kind])(node, *node.form[1:], put_off=put_off)

    def skill(self, node):
        if node.argument is None:
            node.argument = self.number(node.form[1])
        goal = node.goal
        if goal and not goal.answer:
            return None
        if goal and node.ending:
            return "cancelled"
        if goal and not goal.is_withdrawn:
            return (
                success(goal.answer.values["at"]) if goal.answer.outcome == "success" else goal.answer.outcome
            )
        if goal and node.kind not in RESUMABLE:
            return "interrupted"
        node.goal, node.is_to_send = None, True
        self.unsent.append(node)
        return None

    def on_missing(self, node, put_off):
        was_catching, self.is_catching = self.is_catching, True
        try:
            if node.ending:
                return self.wind_down(node, put_off)
            node.inner = node.inner or [new(node.form[2])]
            return self.step(node.inner[0], put_off)
        except Missing:
            end(node, node.ending or node.form[1])
            return self.on_missing(node, put_off)
        finally:
            self.is_catching = was_catching

    def next_inner(self, node, form, put_off):
        """Steps the running form, or else begins this one. A form that ends is dropped."""
        if not node.inner:
            if self.is_halted(put_off):
                return None
            node.inner = [new(form)]
        outcome = self.step(node.inner[0], put_off)
        if outcome:
            node.inner, node.count = [], node.count + 1
        return outcome

    def let_in_turn(self, node, bindings, form, put_off):
        if not node.inner:
            for name, term in bindings:
                self.names[name] = self.number(term)
            node.inner = [new(form)]
        return self.step(node.inner[0], put_off)

    def with_result(self, node, names, activity, form, put_off):
        if not node.count:
            node.inner = node.inner or [new(activity)]
            outcome = self.next_inner(node, activity, put_off)
            if outcome != "success":
                return outcome
            self.names[names[0]] = outcome.value
        return self.next_inner(node, form, put_off)

    def fallback(self, node, *forms, put_off):
        outcome = self.next_inner(node, forms[node.count], put_off)
        if outcome in (None, "success") or node.count == len(forms):
            return outcome
        return self.fallback(node, *forms, put_off=put_off)

    def while_loop(self, node, test, form, put_off):
        if not node.inner:
            if self.is_halted(put_off):
                return None
            if not self.holds(test, node):
                return "success"
            if node.marked_tick == self.ticks:
                return None
            node.marked_tick = self.ticks
        outcome = self.next_inner(node, form, put_off)
        return self.while_loop(node, test, form, put_off) if outcome == "success" else outcome

    def state_machine(self, node, *states, put_off):
        name, form, *transitions = node.state or states[0]
        if not node.inner:
            if (name, self.ticks) in node.entries:
                return None
            node.entries.append((name, self.ticks))
        outcome = self.next_inner(node, form, put_off)
        following = [target for test, target in transitions if outcome and matches(test, outcome)]
        if not following:
            return outcome
        node.state = next(state for state in states if state[0] == following[0])
        return self.state_machine(node, *states, put_off=put_off)

    def retry_between(self, node, count, between, form, put_off):
        is_try = node.count % 2 == 0
        if is_try and not node.inner:
            if node.marked_tick == self.ticks:
                return None
            node.marked_tick = self.ticks
        outcome = self.next_inner(node, form if is_try else between, put_off)
        if outcome is None or (outcome == "success") == is_try or node.count == 2 * count - 1:
            return outcome
        return self.retry_between(node, count, between, form, put_off)

    def conditional(self, node, clauses, put_off):
        if not node.inner:
            chosen = next((form for test, form in clauses if self.chooses(test, node)), None)
            if chosen is None:
                return node.before
            node.inner = [new(chosen)]
        return self.step(node.inner[0], put_off)

    def chooses(self, test, node):
        return matches(test, node.before) if isinstance(test, str) else self.holds(test, node)

    def wind_down(self, node, put_off):
        for inner in node.inner:
            if self.step(inner, put_off):
                node.inner = [other for other in node.inner if other is not inner]
        return None if node.inner else node.ending

    def due(self, node):
        if node.kind == "with-timeout":
            return "timeout" if node.age >= node.form[1] else None
        clauses = self.programs[node.form[1]][1] if node.kind == "call" else node.form[2]
        tests = [(outcome, test) for outcome, test in clauses[1:] if not isinstance(test, str)]
        return next((outcome for outcome, test in tests if self.holds(test, node)), None)

    def is_halted(self, put_off):
        for node in put_off:
            try:
                node.ending = node.ending or (None if node.has_missed else self.due(node))
            except Missing:
                node.has_missed = True  # and it is that form which meets the missing reading
            if node.ending or node.has_missed:
                return True
        return False

    def guarded(self, node, put_off):
        if node.ending:
            return self.wind_down(node, put_off)
        outcome = None
        if is_cleaning(node):
            outcome = self.step(node.inner[0], [*put_off, node])
            if outcome:
                node.inner = []
            elif not is_cleaning(node):
                self.is_halted([*put_off, node])
        elif not self.is_halted([node]):
            form = node.form[2 if node.kind == "with-timeout" else 1]
            node.inner = node.inner or [new(self.programs[form][0] if node.kind == "call" else form)]
            outcome = self.step(node.inner[0], put_off)
        if node.has_missed:
            node.has_missed = False
            raise Missing
        if node.ending:
            end(node, node.ending)
            return self.wind_down(node, put_off)
        if outcome and node.kind == "call":
            renames = [clause for clause in self.programs[node.form[1]][1][1:] if isinstance(clause[1], str)]
            return next((name for name, test in renames if matches(test, outcome)), outcome)
        return outcome

    def sequence(self, node, forms, put_off):
        outcome = self.step(node.inner[0], put_off) if node.inner else "success"
        while outcome and node.count < len(forms):
            form = forms[node.count]
            receives = form[0] == "conditional" and any(isinstance(test, str) for test, _ in form[1:])
            if outcome != "success" and not receives:
                break
            node.inner = []
            if self.is_halted(put_off):
                return None
            node.count += 1
            node.inner = [new(form, before=outcome)]
            outcome = self.step(node.inner[0], put_off)
        return outcome

    def branches(self, node, forms, put_off):
        waiting = list(node.inner) if node.count else map(new, forms)
        node.count = 1
        for branch in waiting:
            if not any(other is branch for other in node.inner):
                node.inner.append(branch)
            outcome = self.step(branch, put_off)
            if outcome:
                node.inner = [other for other in node.inner if other is not branch]
                if node.form[1] == ":finish-all":
                    node.state = node.state or (outcome if outcome != "success" else None)
                elif node.kind == "race" or outcome != "success":
                    end(node, outcome)
                    return self.wind_down(node, put_off)
        return None if node.inner else node.state or "success"

    def loop(self, node, count, form, put_off):
        if not node.inner:
            if node.marked_tick == self.ticks or self.is_halted(put_off):
                return None
            node.marked_tick, node.count, node.inner = self.ticks, node.count + 1, [new(form)]
            self.names.update(node.entries[node.count - 1 : node.count])
        outcome = self.step(node.inner[0], put_off)
        if outcome and node.count < count and (outcome == "success") == (node.kind != "retry"):
            node.inner = []
            return self.loop(node, count, form, put_off)
        return outcome

    def is_interrupted(self, node):
        has_body = any(owes_motion(each, self.programs) for each in node.inner) or not node.ending
        try:
            return has_body and not node.gave_up and self.holds(node.form[1][0], node)
        except Missing:
            if node.ending and self.is_catching:
                return False
            raise

    def begin_handler(self, node, put_off):
        _, _, at_most, handler = node.form[1]
        if not node.is_suspended:
            withdraw(node)
        node.is_suspended, node.marked_tick = True, None
        if node.count == at_most:
            give_up(node, "failure")
        elif any(each.goal and not each.goal.answer for each in everything(node)):
            node.marked_tick = self.ticks
        elif not self.is_halted(put_off):
            node.count, node.handler = node.count + 1, new(handler)
            if node.ending and node.delay is None:
                node.delay = 0

    def interrupt(self, node, put_off):
        if node.marked_tick == self.ticks:
            return None
        if node.marked_tick or (not node.is_suspended and self.is_interrupted(node)):
            self.begin_handler(node, put_off)
        return None if node.marked_tick else self.handle(node, put_off)

    def handle(self, node, put_off):
        if node.handler:
            outcome = self.step(node.handler, put_off)
            if not outcome:
                return None
            node.handler = None
            if outcome not in ("success", "cancelled"):
                give_up(node, outcome)
        if node.is_suspended:
            if self.is_interrupted(node):
                node.marked_tick = self.ticks
                return None
            if not node.ending and self.is_halted(put_off):
                return None
            node.is_suspended = False
        if node.ending:
            return self.wind_down(node, put_off)
        node.inner = node.inner or [new(node.form[2])]
        return self.step(node.inner[0], put_off)

    def protect(self, node, put_off):
        _, body, *cleanups = node.form
        if node.cleanup_began is None:
            if not node.ending:
                node.inner = node.inner or [new(body)]
            outcome = self.step(node.inner[0], put_off) if node.inner else "cancelled"
            if not outcome:
                return None
            node.ending, node.inner, node.cleanup_began = node.ending or outcome, [], node.age
        was_catching, self.is_catching = self.is_catching, False
        try:
            return self.clean(node, cleanups)
        except Missing:
            raise Fault from None
        finally:
            self.is_catching = was_catching

    def clean(self, node, cleanups):
        while not node.inner or self.step(node.inner[0], []):
            if node.count == len(cleanups):
                return node.ending
            node.inner, node.count = [new(cleanups[node.count])], node.count + 1
        if node.age - node.cleanup_began > self.cleanup_limit:
            raise Fault
        return None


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
