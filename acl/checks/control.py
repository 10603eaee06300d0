"""Checks the built-in forms that decide what runs, other than `initiate`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from acl.checks.facts import SUCCEEDS, bare_results, outcomes_of, results_of, sequence, unmatched
from acl.checks.scope import Received, pair
from acl.checks.site import Rule, Site
from acl.checks.values import outcome_name, require_possible
from acl.engine import forms
from acl.engine.expressions import Constant, Expression, Kind, Reads, Slot
from acl.engine.forms import FAILURE, SUCCESS, TIMEOUT, Form, Shape
from acl.language.syntax import Code, Keyword, List, Symbol
from qsl.errors import Error, suggestion


def _finish(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments:
        return None
    outcome = outcome_name(arguments[0])
    values = tuple(site.values.argument(each, site.own, Kind.ANY) for each in arguments[1:])
    results = [tuple(value.kind for value in values)] if outcome == SUCCESS else []
    return forms.Finish(outcome, values, **site.facts({outcome}, *values, results=results))


def _log(site: Site, arguments: Sequence[Code]) -> Form:
    values = tuple(site.values.check(argument, site.own) for argument in arguments)
    return forms.Log(values, **site.facts(SUCCEEDS, *values))


def _wait(site: Site, arguments: Sequence[Code]) -> Form | None:
    if len(arguments) != 1:
        return None
    seconds = site.values.seconds(arguments[0], site.own)
    return forms.Wait(seconds, **site.facts(SUCCEEDS, seconds))


def _wait_until(site: Site, arguments: Sequence[Code]) -> Form | None:
    if len(arguments) != 1:
        return None
    timer = Slot()
    test = site.values.check(arguments[0], replace(site.own, timer=timer), Kind.TEST)
    return forms.WaitUntil(test, timer, **site.facts(SUCCEEDS, test))


def _conditional(site: Site, arguments: Sequence[Code]) -> Form:
    received = Received(Slot(), site.before)
    tests: list[Expression] = []
    bodies = []
    for index, clause in enumerate(arguments, 1):
        if not isinstance(clause, List) or not clause.code:
            raise Error("expected a clause: (TEST FORM...)", clause.place)
        if clause.head != "else":
            tests.append(site.values.check(clause.code[0], replace(site.own, received=received), Kind.TEST))
        else:
            tests.append(Constant(True, clause.place))
            if index != len(arguments):
                site.context.complain("else must be the last clause", clause.place)
        bodies.append(sequence(site.steps(clause.code[1:], site.scope, SUCCEEDS), clause.place))
    receives = any(Reads.OUTCOME in test.reads for test in tests)
    stands = unmatched(tests, received if receives else Received(received.slot, SUCCEEDS))
    standing: set[Shape] = {None if receives else ()} if SUCCESS in stands else set()
    known = site.facts(stands | outcomes_of(bodies), *tests, *bodies, results=results_of(bodies) | standing)
    clauses = tuple(zip(tests, bodies, strict=True))
    return forms.Conditional(clauses, received=received.slot if receives else None, **known)


def _branches(site: Site, arguments: Sequence[Code]) -> Form | None:
    is_race = site.name == "race"
    finishes_all = False
    if arguments and isinstance(arguments[0], Keyword):
        if is_race or arguments[0].key != "finish-all":
            return None
        finishes_all, arguments = True, arguments[1:]
    if is_race and not arguments:
        return None
    branches = tuple([site.body([argument]) for argument in arguments])
    users: dict[str, Code] = {}
    for written, branch in zip(arguments, branches, strict=True):
        for actuator in sorted(branch.actuators):
            if actuator in users:
                message = f"two branches of this {site.name} can use the actuator {actuator}"
                site.context.complain(f"{message}; the other is at {users[actuator].place}", written.place)
            users.setdefault(actuator, written)
    outcomes = outcomes_of(branches) if branches else SUCCEEDS
    known = site.facts(outcomes, *branches, results=results_of(branches) if is_race else None)
    return forms.Parallel(branches, is_race, finishes_all, **known)


def _repeat(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments:
        return None
    if site.values.is_expression(site.context.expanded(arguments[0], site.scope), site.scope):
        count, body = site.values.count(arguments[0], site.own, 0), site.body(arguments[1:])
        return forms.Repeat(count, body, **site.facts(body.outcomes | SUCCEEDS, count, body))
    body = site.body(arguments)
    return forms.Repeat(None, body, **site.facts(body.outcomes - SUCCEEDS, body))


def _retry(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments:
        return None
    options: dict[str, Code] = {}
    rest = arguments[1:]
    while rest and isinstance(option := rest[0], Keyword):
        if len(rest) < 2 or option.key not in {"on", "between"} - options.keys():
            return None
        options[option.key], rest = rest[1], rest[2:]
    listed = options.get("on")
    if listed is not None and not isinstance(listed, List):
        return None
    count, body = site.values.count(arguments[0], site.own, 1), site.body(rest)
    between = site.body([options["between"]]) if "between" in options else None
    names = listed.code if listed else ()
    for name in names:
        with site.context.noting():
            require_possible(name, body.outcomes)
    is_any = listed is None or any(map(_is_any_failure, names))
    only = None if is_any else frozenset(map(outcome_name, names))
    outcomes = body.outcomes | (between.outcomes - SUCCEEDS if between else set())
    known = site.facts(outcomes, count, body, between, results=body.results)
    return forms.Retry(count, only, between, body, **known)


def _is_any_failure(node: Code) -> bool:
    return isinstance(node, Keyword) and node.key == FAILURE


def _while(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments:
        return None
    test, body = site.values.check(arguments[0], site.own, Kind.TEST), site.body(arguments[1:])
    return forms.While(test, body, **site.facts(body.outcomes | SUCCEEDS, test, body))


def _fallback(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments:
        return None
    choices = tuple([site.body([argument]) for argument in arguments])
    outcomes = choices[-1].outcomes | (outcomes_of(choices) & SUCCEEDS)
    return forms.Fallback(choices, **site.facts(outcomes, *choices, results=results_of(choices)))


def _state_machine(site: Site, arguments: Sequence[Code]) -> Form | None:
    written: dict[str, Sequence[Code]] = {}
    for argument in arguments:
        match argument:
            case List(code=[Symbol() as name, *parts]) if parts:
                if written.setdefault(name.key, parts) is not parts:
                    raise Error(f"there is already a state called {name.name}", name.place)
            case _:
                raise Error("expected a state: (STATE FORM (OUTCOME STATE)...)", argument.place)
    if not written:
        return None
    states = {name: _state(site, name, written) for name in written}
    outcomes = {
        each for state in states.values() for each in state.form.outcomes if not state.following(each)
    }
    results = results_of(state.form for state in states.values() if not state.following(SUCCESS))
    bodies = [state.form for state in states.values()]
    return forms.StateMachine(states, **site.facts(outcomes, *bodies, results=results))


def _state(site: Site, name: str, written: dict[str, Sequence[Code]]) -> forms.State:
    first, *transitions = written[name]
    form = site.body([first])
    targets: dict[str | None, str] = {}  # None stands for :failure
    for transition in transitions:
        with site.context.noting():
            outcome, target = pair(transition, "a transition, (OUTCOME STATE); a state has one form")
            if not isinstance(target, Symbol):
                raise Error("expected the name of a state; a state has one form", target.place)
            if target.key not in written:
                raise Error(
                    f"there is no state {target.name}{suggestion(target.name, written)}", target.place
                )
            require_possible(outcome, form.outcomes)
            key = None if _is_any_failure(outcome) else outcome_name(outcome)
            if key in targets:
                raise Error("this state already has a transition for this outcome", outcome.place)
            targets[key] = target.key
    return forms.State(name, form, {key: to for key, to in targets.items() if key}, targets.get(None))


def _on_missing(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments:
        return None
    outcome, body = outcome_name(arguments[0]), site.body(arguments[1:])
    known = site.facts(body.outcomes | {outcome}, body, results=body.results | bare_results([outcome]))
    return forms.OnMissing(outcome, body, **known)


def _with_timeout(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments:
        return None
    seconds, body = site.values.seconds(arguments[0], site.own), site.body(arguments[1:])
    known = site.facts(body.outcomes | {TIMEOUT}, seconds, body, results=body.results)
    return forms.Timeout(seconds, body, **known)


def _with_interrupt(site: Site, arguments: Sequence[Code]) -> Form | None:
    at_most = None
    match arguments:
        case [List(code=[written, Keyword(key="at-most"), most, *handling]), *rest]:
            at_most = site.values.count(most, site.own, 0)
        case [List(code=[written, *handling]), *rest] if not (handling and isinstance(handling[0], Keyword)):
            pass
        case _:
            return None
    test = site.values.check(written, site.own, Kind.TEST)
    handler, body = site.body(handling), site.body(rest)
    outcomes = body.outcomes | (handler.outcomes - SUCCEEDS) | ({FAILURE} if at_most else set())
    known = site.facts(outcomes, test, at_most, handler, body, results=body.results)
    return forms.Interrupt(test, at_most, handler, body, **known)


def _unwind_protect(site: Site, arguments: Sequence[Code]) -> Form | None:
    if not arguments:
        return None
    body = site.body(arguments[:1])
    cleanups = tuple(site.steps(arguments[1:], site.scope, body.outcomes))
    return forms.Protect(body, cleanups, **site.facts(body.outcomes, body, *cleanups, results=body.results))


RULES: dict[str, Rule] = {
    "sequence": Site.body,
    "finish": _finish,
    "log": _log,
    "wait": _wait,
    "wait-until": _wait_until,
    "conditional": _conditional,
    "parallel": _branches,
    "race": _branches,
    "repeat": _repeat,
    "retry": _retry,
    "while": _while,
    "fallback": _fallback,
    "state-machine": _state_machine,
    "on-missing": _on_missing,
    "with-timeout": _with_timeout,
    "with-interrupt": _with_interrupt,
    "unwind-protect": _unwind_protect,
}
