"""Writes the code for past operators whose operands are known on each row, as 0, 1 or 2."""

from __future__ import annotations

from qsl import core
from qsl.monitor.history import Witnesses
from qsl.monitor.nodes import Cells
from qsl.monitor.script import Script

_UNBOUNDED = core.Window()
_THIS_ROW = core.Window(0, 0)


def previous(script: Script, node: core.Next, operand: str) -> str:
    nothing = "2" if node.weak else "0"
    remembered, result = script.state(nothing), script.state(nothing)
    script.write(f"if {node.in_edge or 'real'}: {result} = {remembered}; {remembered} = {operand}")
    if node.in_edge:
        script.cut("now + 1", f"{result} != {operand}")
    return result


def since(script: Script, left: str | None, right: str, window: core.Window) -> str:
    if not window.in_steps or window == _UNBOUNDED or isinstance(window, Cells):
        return script.local(_kleene_since(script, left, right, window))
    if window.high is None and not left:  # every instant up to the real row that is `low` back
        right, window = since(script, left, right, _UNBOUNDED), core.Window(window.low, window.low)
    result = script.stepped("0")
    with script.on_real_rows():
        value = right if window == _THIS_ROW else _kleene_since(script, left, right, window)
        script.write(f"{result} = {value}")
    return result


def _kleene_since(script: Script, left: str | None, right: str, window: core.Window) -> str:
    certainly = _witnessed(script, left and f"{left} != 2", f"{right} == 2", window)
    possibly = _witnessed(script, left and f"{left} == 0", f"{right} != 0", window)
    return f"2 if {certainly} else 1 if {possibly} else 0"


def _witnessed(script: Script, broken: str | None, witness: str, window: core.Window) -> str:
    """The test for `since` in two-valued logic."""
    broken = broken or "False"
    if not window.low:
        return _by_the_latest(script, broken, witness, window)
    if window.high is None:
        return _by_the_earliest(script, broken, witness, window)
    if window.in_steps:
        return _by_the_latest_old_enough(script, broken, witness, window)
    witnesses = script.new(Witnesses, window.low, window.high)
    script.cut(f"{witnesses}.next_change(now)", f"not {broken}")
    script.lingers.append(f"if {witness}: {witnesses}.linger(end, {broken})")
    return script.local(f"{witnesses}.step({script.position(in_steps=False)}, real, {broken}, {witness})")


def _by_the_latest(script: Script, broken: str, witness: str, window: core.Window) -> str:
    here, latest = script.position(window.in_steps), script.state("-INF")
    script.write(f"if {witness}: {latest} = {here}", f"elif {broken}: {latest} = -INF")
    if window.high is None:
        return f"{latest} > -INF"
    high = script.constant(window.high)
    if not window.in_steps:
        script.cut(f"{latest} + {high} + 1", f"not {witness}")
        script.lingers.append(f"if {witness}: {latest} = end")
    return f"{here} - {latest} <= {high}"


def _by_the_earliest(script: Script, broken: str, witness: str, window: core.Window) -> str:
    here, due, low = script.position(window.in_steps), script.state("INF"), script.constant(window.low)
    script.write(f"if {broken}: {due} = INF", f"if {witness} and {due} == INF: {due} = {here} + {low}")
    if not window.in_steps:
        script.cut(due, f"not {broken}")
        script.lingers.append(f"if {broken} and {witness}: {due} = end + {low}")
    return f"{here} >= {due}"


def _by_the_latest_old_enough(script: Script, broken: str, witness: str, window: core.Window) -> str:
    recent, latest, low = script.state("deque()"), script.state("-INF"), script.constant(window.low)
    script.write(
        f"if {broken}: {latest} = -INF; {recent}.clear()",
        f"if {witness}: {recent}.append(row)",
        f"while {recent} and row - {recent}[0] >= {low}: {latest} = {recent}.popleft()",
    )
    return f"row - {latest} <= {script.constant(window.high)}"
