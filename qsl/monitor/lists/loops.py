"""Writes the loops of quantifiers, for what a row settles at once.

A body with no memory runs once for each entry. Any other runs once for each identity that is remembered,
with that identity's state loaded into the body's variables. With no `by`, a position is the identity.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import NamedTuple

from qsl import core
from qsl.core.channels import Step, Variable
from qsl.core.timing import Timing
from qsl.errors import Error
from qsl.monitor import listed
from qsl.monitor.inputs import Inputs
from qsl.monitor.lists.identities import Identities, Reach, positions
from qsl.monitor.present import Present
from qsl.monitor.script import Script, indented
from qsl.traces import fold

_FUNCTIONS = {
    "reached": listed.reached,
    "member": listed.member,
    "extent": listed.extent,
    "aggregate": listed.aggregate,
    "positions": positions,
    "ABSENT": listed.ABSENT,
}


class Body(Script):
    """The lines inside a loop. Its variables are named so that an engine does not take them for its own."""

    def __init__(self, outer: Script) -> None:
        super().__init__(outer)
        self._variables: list[str] = []

    def name(self, prefix: str) -> str:
        name = super().name(f"each_{prefix}")
        if prefix in ("s", "v"):
            self._variables.append(name)
        return name

    def variables_in(self, lines: Iterable[str]) -> list[str]:
        words = set(re.findall(r"\w+", "\n".join(lines)))
        return [name for name in self._variables if name in words]


class _WhilePresent(Inputs):
    """To `age` and the like, an identity's field has a sample only in a list that has the identity."""

    def __init__(self, inputs: Inputs, positions: list[str]) -> None:
        vars(self).update(vars(inputs))
        self._positions = positions

    def sampled(self, term: core.Node) -> str:
        return " and ".join([f"({super().sampled(term)})", *(f"{at} < ABSENT" for at in self._positions)])


class Followed(NamedTuple):
    """A quantifier that looks ahead. Its `snapshot` has the `variables` of `scope` for each identity."""

    formula: core.Formula
    scope: Loops
    variables: list[str]
    snapshot: str


class Loops(Present):
    def __init__(self, script: Script, inputs: Inputs) -> None:
        super().__init__(script, inputs)
        self.followed: dict[core.Node, Followed] = {}
        # Where each variable stands in each of its lists.
        self._positions: dict[Variable, dict[str, str]] = {}
        self._starts: dict[core.Node, str] = {}  # of slices
        script.namespace.update(_FUNCTIONS)

    def add_all(self, root: core.Node) -> None:
        """Every part that does not look ahead, and needs no variable but those of the loops around it."""
        ahead = core.looking_ahead(root)
        for node, free in core.free_variables(root).items():
            if node in self.names or node in self.followed or not free <= self._positions.keys():
                continue
            if isinstance(node, core.Quantifier):
                self._quantifier(node, node in ahead)
                self._follow(node)
            elif isinstance(node, core.Member):
                self.names[node] = self._member(node)
            elif isinstance(node, core.Entries):
                self.names[node] = self._entries(node)
            elif node not in ahead:
                self.add(node)

    def _history(self, node: core.History) -> str:
        if not (isinstance(node, Timing) and (variables := core.free_variables(node)[node])):
            return super()._history(node)
        own = copy(self)
        own.inputs = _WhilePresent(
            self.inputs, [at for each in variables for at in self._positions[each].values()]
        )
        return Present._history(own, node)

    def _member(self, node: core.Member) -> str:
        held = self.names[node.signal]
        if len(node.steps) == 1:
            at = self._choice(node.steps[0])
            return self.script.local(f"{held}.entries[{at}] if {at} < {held} else NAN")
        return self.script.local(f"member({self._route(node)})")

    def _entries(self, node: core.Entries) -> str:
        script = self.script
        found = script.local(f"extent(reached({self._route(node)}), {node.start}, {node.stop})")
        self._starts[node] = f"{found}[0]"
        return script.local(f"{found}[1]")

    def _route(self, node: core.Member | core.Entries) -> str:
        paths = self.script.constant([step.list for step in node.steps])
        return ", ".join([self.names[node.signal], paths, *map(self._choice, node.steps)])

    def _choice(self, step: Step) -> str:
        if isinstance(step.choice, Variable):
            places = self._positions[step.choice]
            return places.get(fold(step.list)) or next(iter(places.values()))
        return self.script.constant(step.choice)

    def _scope(self, node: core.Quantifier, index: str) -> Loops:
        """For the lines that see the entry at `index`."""
        scope = copy(self)
        scope.script, scope.flips = Body(self.script), []
        scope.names, scope.followed = dict(self.names), dict(self.followed)
        places = {
            fold(each.list): scope.script.local(f"{self._starts[each]} + {index}" if each.start else index)
            for each in node.over
        }
        scope._positions = {**self._positions, node.variable: places}
        return scope

    def _quantifier(self, node: core.Quantifier, looks_ahead: bool) -> None:
        script = self.script
        if looks_ahead and not isinstance(node, core.Quantified):
            raise Error(
                "a monitor cannot count or reduce entries by what is still to come; "
                "use all or any, look back in place of ahead, or check the recorded log",
                node.place,
            )
        assert isinstance(node, core.Quantified | core.Aggregate)
        lengths = [self.names[each] for each in node.over]
        is_known = script.local(" == ".join([*lengths, lengths[0]]))
        entries = script.local(f"range(int({lengths[0]}) if {is_known} else 0)")
        present = self._identified(node, entries) if node.key else None
        index, gathered = script.name("index"), script.local("{}")
        scope = self._scope(node, index)
        if node.where:
            scope.add_all(node.where)
        filtering = len(scope.script.lines)
        scope.add_all(node.body)
        if isinstance(node, core.Aggregate):
            where = scope.names[node.where] if node.where else 2
            self._follow_entries(node, scope, f"{index} < ABSENT and {where} == 2")
        body = scope.script
        script.needs_time |= body.needs_time
        if not (looks_ahead or body.initial or body.cuts or scope.flips):
            if node.where:
                body.lines.insert(filtering, f"if not {scope.names[node.where]}: continue")
            lines = [*body.lines, scope._gathering(node, gathered, index)]
            script.write(f"for {index} in {entries}:", *indented(lines))
            self.names[node] = self._reduced(node, gathered, is_known)
            return
        present = present or script.local(f"dict(zip({entries}, {entries}))")
        is_whole = script.local(f"{is_known} and len({present}) == len({entries})")
        if looks_ahead:
            assert isinstance(node, core.Quantified)
            self._await(node, scope, index, present, is_whole)
            return
        gathering = [f"if {index} < ABSENT:", f"    {scope._gathering(node, gathered, index)}"]
        self._for_identities(node, scope, index, present, lambda _: gathering)
        unknown = "1" if isinstance(node, core.Quantified) else "NAN"
        script.write(f"if not {is_whole}: {gathered}[ABSENT] = {unknown}")
        self.names[node] = self._reduced(node, gathered, is_known)

    def _identified(self, node: core.Quantifier, entries: str) -> str:
        """The variable with the position of each identity on this row."""
        assert node.key
        script = self.script
        index, keys = script.name("index"), script.local("[]")
        scope = self._scope(node, index)
        scope.add_all(node.key)
        lines = [*scope.script.lines, f"{keys}.append({scope.names[node.key]})"]
        script.write(f"for {index} in {entries}:", *indented(lines))
        return script.local(f"positions({keys}, {script.constant(node.over[0].list)}, row)")

    def _gathering(self, node: core.Quantified | core.Aggregate, gathered: str, index: str) -> str:
        """The statement that notes this entry's part in the result."""
        value, where = self.names[node.body], self.names[node.where] if node.where else None
        if where and isinstance(node, core.Aggregate):
            return f"if {where}: {gathered}[{index}] = {value} if {where} == 2 else NAN"
        if where and isinstance(node, core.Quantified):
            value = f"max(2 - {where}, {value})" if node.kind == "all" else f"min({where}, {value})"
        return f"{gathered}[{index}] = {value}"

    def _reduced(self, node: core.Quantified | core.Aggregate, gathered: str, is_known: str) -> str:
        if isinstance(node, core.Aggregate):
            return self.script.local(
                f"aggregate({node.reduction!r}, {gathered}.values()) if {is_known} else NAN"
            )
        script, (extreme, neutral) = self.script, ("min", 2) if node.kind == "all" else ("max", 0)
        result = script.local(f"{extreme}({gathered}.values(), default={neutral}) if {is_known} else 1")
        if not isinstance(script, Body) and not (listing := node.over[0]).steps:
            position = f"{self._starts[listing]} + {extreme}({gathered}, key={gathered}.get)"
            deciding = f"{self.names[listing.signal]}.deciding[{script.constant(listing.list)}]"
            script.write(f"if {result} == {2 - neutral}: {deciding} = {position}")
        return result

    def _await(self, node: core.Quantified, scope: Loops, index: str, present: str, is_whole: str) -> None:
        formula = node.body
        if node.where:
            is_all = node.kind == "all"
            formula = core.Implies(node.where, formula) if is_all else core.And((node.where, formula))
        waiting = {child for part in core.looking_ahead(formula) for child in part.children}
        read = [
            name for part, name in scope.names.items() if part in waiting or not isinstance(part, core.Term)
        ]
        assert isinstance(scope.script, Body)
        variables = scope.script.variables_in([*read, *(each.snapshot for each in scope.followed.values())])
        identities = self._for_identities(
            node, scope, index, present, lambda each: [f"{each}.values = {_tuple(variables)}"]
        )
        snapshot = self.script.local(f"{identities}.snapshot({is_whole})")
        self.followed[node] = Followed(formula, scope, variables, snapshot)

    def _for_identities(
        self, node: core.Quantifier, scope: Loops, index: str, present: str, last: Callable[[str], list[str]]
    ) -> str:
        """Runs a body and then its `last` lines for each identity, and gives the variable that has them."""
        script, body = self.script, scope.script
        assert isinstance(body, Body)
        ahead, free = core.looking_ahead(node), core.free_variables(node)
        reach = Reach.of([part for part in free if node.variable in free[part] or part in ahead])
        held_steps = list(map(list(body.initial).index, body.held_steps))
        settings = script.constant((reach, node.over[0].list, held_steps))
        initial = f"{script.constant(Identities)}([{', '.join(body.initial.values())}], *{settings})"
        identities = script.stepped(initial) if held_steps else script.state(initial)
        each = script.name("identity")
        state, in_pauses = f"[{', '.join(body.initial)}]", [*body.cuts, *scope.flips, *body.lingers]
        lasting = _tuple([name for name in body.variables_in(in_pauses) if name not in body.initial])
        load, save = f"{state} = {each}.state", f"{each}.state = {state}"
        lines = [load, f"{index} = {each}.position", *body.lines, save]
        lines += [f"if not real: {each}.lasting = {lasting}", *last(each)]
        has_sample = self.inputs.sampled(node.over[0])
        script.write(f"for {each} in {identities}.step({present}, now, {has_sample}):", *indented(lines))
        for outer, inner in (
            (script.cuts, body.cuts),
            (self.flips, scope.flips),
            (script.lingers, body.lingers),
        ):
            if inner:
                again = [load, f"{lasting} = {each}.lasting", *inner, save]
                outer.extend([f"for {each} in {identities}.all:", *indented(again)])
        return identities


def _tuple(names: Sequence[str]) -> str:
    return f"({''.join(f'{name}, ' for name in names)})"
