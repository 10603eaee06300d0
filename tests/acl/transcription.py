"""The tick rules again, plainly and slowly, on nested tuples. It shares no code with the interpreter.

There are no clocks and no record of who commands what: every running form has an age that grows while it is
awake, and the commands are found by walking the tree at the end of the tick. Times are whole seconds.
"""

from types import SimpleNamespace

PRIMITIVES = {"move": "wheels", "turn": "steering", "grip": "gripper"}


class Missing(Exception):
    pass


class Transcription:
    def __init__(self, programs, cleanup_limit):
        self.programs = programs
        self.cleanup_limit = cleanup_limit
        self.root = self.outcome = None
        self.paused = self.was_paused = self.cancelled = self.aborted = False
        self.ticks = 0

    def pause(self):
        self.paused = True

    def resume(self):
        self.paused = False

    def cancel(self):
        self.cancelled = True

    def abort(self):
        self.aborted = True

    def tick(self, seconds, readings):
        self.readings, self.logs = readings, []
        self.ticks += 1
        if self.outcome:
            return {}
        if self.root and not self.was_paused:
            for node in everything_awake(self.root):
                node.age += seconds
                if node.is_suspended and node.delay is not None:
                    node.delay += seconds
        self.was_paused = self.paused
        if self.aborted or (self.cancelled and not (self.root and self.root.is_cancelled)):
            self.root = None if self.aborted else self.root and stopped(self.root)
            if self.root is None:
                self.outcome = "cancelled"
        if self.outcome or self.paused:
            return {}
        try:
            self.root = self.root or new(("call", "main"))
            self.outcome = self.step(self.root, [])
            running = [] if self.outcome else [n for n in everything_awake(self.root) if n.kind in PRIMITIVES]
            commands = {PRIMITIVES[node.kind]: (node.kind, (self.number(node.form[1]),)) for node in running}
        except Missing:
            self.outcome = "error"
            return {}
        assert len(commands) == len(running)
        return commands

    def number(self, term):
        value = self.readings[term] if isinstance(term, str) else term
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
                raise Missing
            return outcome
        if node.kind in ("initiate", "with-timeout", "call"):
            return self.guarded(node, put_off)
        if node.ending:
            return self.wind_down(node, put_off)
        return self.plain(node, put_off)

    def plain(self, node, put_off):
        match node.form:
            case ("finish", outcome):
                return outcome
            case ("log", text):
                self.logs.append(text.value)
                return "success"
            case ("wait", seconds):
                return "success" if node.age >= seconds else None
            case ("wait-until", test):
                return "success" if self.holds(test, node) else None
            case ("sequence", *forms):
                return self.sequence(node, forms, put_off)
            case ("conditional", *clauses):
                return self.conditional(node, clauses, put_off)
            case ("parallel" | "race", *forms):
                return self.branches(node, forms, put_off)
            case ("repeat" | "retry", count, form):
                return self.loop(node, count, form, put_off)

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
        node.inner = [inner for inner in node.inner if self.step(inner, put_off) is None]
        return None if node.inner else node.ending

    def due(self, node):
        if node.kind == "with-timeout":
            return "timeout" if node.age >= node.form[1] else None
        clauses = self.programs[node.form[1]][1] if node.kind == "call" else node.form[2]
        tests = [(outcome, test) for outcome, test in clauses[1:] if not isinstance(test, str)]
        return next((outcome for outcome, test in tests if self.holds(test, node)), None)

    def is_halted(self, put_off):
        for node in put_off:
            node.ending = node.ending or self.due(node)
            if node.ending:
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
            outcome = self.step(branch, put_off)
            if outcome:
                node.inner = [other for other in node.inner if other is not branch]
                if node.kind == "race" or outcome != "success":
                    end(node, outcome)
                    return self.wind_down(node, put_off)
            elif not any(other is branch for other in node.inner):
                node.inner.append(branch)
        return None if node.inner else "success"

    def loop(self, node, count, form, put_off):
        if not node.inner:
            if node.marked_tick == self.ticks or self.is_halted(put_off):
                return None
            node.marked_tick, node.count, node.inner = self.ticks, node.count + 1, [new(form)]
        outcome = self.step(node.inner[0], put_off)
        if outcome and node.count < count and (outcome == "success") == (node.kind == "repeat"):
            node.inner = []
            return self.loop(node, count, form, put_off)
        return outcome

    def is_interrupted(self, node):
        has_body = node.inner or not node.ending
        return has_body and not node.gave_up and self.holds(node.form[1][0], node)

    def begin_handler(self, node, put_off):
        _, _, at_most, handler = node.form[1]
        node.is_suspended, node.marked_tick = True, None
        if node.count == at_most:
            give_up(node, "failure")
        elif not self.is_halted(put_off):
            node.count, node.handler = node.count + 1, new(handler)
            if node.ending and node.delay is None:
                node.delay = 0

    def interrupt(self, node, put_off):
        if node.marked_tick == self.ticks:
            return None
        if node.marked_tick or (not node.is_suspended and self.is_interrupted(node)):
            self.begin_handler(node, put_off)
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
        while not node.inner or self.step(node.inner[0], []):
            if node.count == len(cleanups):
                return node.ending
            node.inner, node.count = [new(cleanups[node.count])], node.count + 1
        if node.age - node.cleanup_began > self.cleanup_limit:
            raise Missing
        return None


def new(form, before="success"):
    node = SimpleNamespace(form=form, kind=form[0], before=before, inner=[], age=0, count=0)
    node.ending = node.handler = node.marked_tick = node.cleanup_began = node.delay = None
    node.is_suspended = node.is_cancelled = node.gave_up = False
    return node


def matches(test, outcome):
    return outcome != "success" if test == ":failure" else outcome == test[1:]


def awake(node):
    return [node.handler] * bool(node.handler) if node.is_suspended else node.inner


def everything_awake(node):
    return [node, *(each for inner in awake(node) for each in everything_awake(inner))]


def is_cleaning(node):
    return node.cleanup_began is not None or (bool(awake(node)) and all(map(is_cleaning, awake(node))))


def end(node, outcome):
    node.ending = outcome
    node.inner = [inner for inner in node.inner if stopped(inner)]


def give_up(node, outcome):
    node.gave_up = True
    if not node.ending:
        end(node, outcome)


def stopped(node):
    """What is left of a cancelled form: nothing, unless it owes cleanups."""
    node.ending, node.is_cancelled, node.marked_tick = "cancelled", True, None
    if node.cleanup_began is None:
        end(node, "cancelled")
    node.handler = node.handler and stopped(node.handler)
    return node if node.inner or node.handler or node.kind == "unwind-protect" else None
