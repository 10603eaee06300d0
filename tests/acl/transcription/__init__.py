"""The tick rules again, plainly and slowly, on nested tuples. It shares no code with the interpreter.

There are no clocks and no record of who commands what: every running form has an age that grows while it is
awake, and the commands are found by walking the tree at the end of the tick. Times are whole seconds.
"""

from types import SimpleNamespace

from tests.acl.transcription.nodes import (
    PRIMITIVES,
    RESUMABLE,
    SKILLS,
    Fault,
    Missing,
    end,
    everything_awake,
    is_cleaning,
    matches,
    new,
    owes_cleanups,
    stopped,
    success,
    withdraw,
)
from tests.acl.transcription.ordering import COMPOUND, compound
from tests.acl.transcription.recovery import interrupt, on_missing, protect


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
            return protect(self, node, put_off)
        if node.kind == "with-interrupt":
            outcome = interrupt(self, node, put_off)
            if node.is_suspended and (node.delay or 0) > self.cleanup_limit:
                raise Fault
            return outcome
        if node.kind in SKILLS:
            return self.skill(node)
        if node.kind == "on-missing":
            return on_missing(self, node, put_off)
        if node.kind in ("initiate", "with-timeout", "call"):
            return self.guarded(node, put_off)
        if node.ending:
            return self.wind_down(node, put_off)
        return compound(self, node, put_off) if node.kind in COMPOUND else self.leaf(node)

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
