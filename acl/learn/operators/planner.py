"""From a goal to the text of an ACL program."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import acl
from acl.language.syntax import Part, code
from acl.learn.errors import UnreachableError
from acl.learn.expressions import all_of, comment, figure, rounded
from acl.learn.operators import tolerances
from acl.learn.operators.activities import NOT_ACTIVITIES, activity_call
from acl.learn.operators.conditions import beyond, has_reading, holds, in_words, shorter_way, symbol, within
from acl.learn.operators.goals import Goal, read_start
from acl.learn.operators.model import Arrival, Condition, Operator, Operators, Ramp, Sensor, Sign
from acl.learn.operators.remarks import record, rounded_up, working
from acl.learn.operators.search import Search
from acl.learn.operators.sensors import GLITCH_ROWS
from acl.learn.operators.servo import Servo, servo_for
from acl.learn.operators.signs import alarms
from acl.learn.operators.steps import Arrive, Drive, Require, Steer, Step
from acl.learn.operators.watchdog import watchdog, witness
from qsl.errors import Error

_ATTEMPTS = 12
_RETRIED = ("lost", "off-course", "missed")
_PROMISE = "Success means that"
_SHORTEST_HOLD = 0.3  # seconds for which the goal must hold at the end


def plan_program(
    model: Operators,
    goal: str,
    *,
    name: str = "main",
    start: Mapping[str, float] | None = None,
    tolerance: Mapping[str, float] | None = None,
) -> str:
    """A program that reaches the goal, or UnreachableError with the reason that there is none.

    It branches on what it reads, except for the sensors whose `start` is given. `tolerance` says how far
    from its value a sensor under `=` may end.
    """
    if not acl.is_name(name) or name.casefold() in NOT_ACTIVITIES:
        raise Error(f"{name!r} cannot be the name of a program")
    asked = Goal(goal, model, tolerance or {})
    known, model = read_start(start or {}, model), asked.model
    writer = _PlanWriter(model)
    if servo := _servo(asked):
        steps: Sequence[Step] = [axis.step for axis in servo.axes]
        body = list(writer.servo(servo))
    else:
        steps = Search(model).plan(asked.parts, known)
        body = list(writer.steps(steps))
    wanted = [_with_tolerance(part, steps, model.sensor(part.sensor)) for part in asked.parts]
    body += writer.check(wanted, steps)
    used = writer.operators.values()
    if any(activity_call(operator.activity).head == name.casefold() for operator in used):
        raise Error(f"the plan uses an activity called {name}, so it needs another --name")
    files = dict.fromkeys(operator.note.file for operator in used if operator.note.file)
    heading = f"Reaches {acl.one_line(code(acl.read(goal))[0])}"
    if start:
        heading += " from " + ", ".join(f"{sensor} = {figure(value)}" for sensor, value in start.items())
    retried = [outcome for outcome in _RETRIED if outcome in writer.outcomes]
    if steps:
        body = [("retry", _ATTEMPTS, ":on", retried, *body)]
    return acl.write(
        *(acl.form("load", acl.String(file)) for file in files),
        *asked.definitions(),
        acl.Blank(),
        comment(f"{heading}. Written by acl plan."),
        comment(f"{_PROMISE} {' and '.join(map(_promise, wanted))}."),
        acl.form("define-control-program", name, *map(asked.spelt_out, body)),
    )


def _servo(goal: Goal) -> Servo | None:
    """For several parts, or one that may move. A fixed mark on one sensor is reached sooner at full speed."""
    if len(goal.parts) == 1 and not goal.sums:
        return None
    try:
        plans = [Search(goal.model).plan([part], {}) for part in goal.parts]
    except UnreachableError:
        return None
    return servo_for(goal.model, [step for plan in plans for step in plan])


def promise_of(program: str) -> str:
    """What the heading of a plan says that its success means."""
    heading = " ".join(line[2:] for line in program.splitlines() if line.startswith("; "))
    return f"success means that {heading.partition(_PROMISE)[2].strip()}"


def _with_tolerance(goal: Condition, steps: Sequence[Step], sensor: Sensor) -> Condition:
    """An exact goal that came with no tolerance gets the finest that its step can keep, up to a limit."""
    slack = 3 * sensor.noise
    for step in steps:
        if isinstance(step, Steer) and step.goal == goal:
            return _widened(goal, step.tolerance)
        if isinstance(step, Arrive) and goal in (step.goal, *step.also):
            ends = (one for one in step.means.operator.arrivals if one.sensor == goal.sensor)
            slack = max([slack, *(one.tolerance for one in ends)])
    return _widened(goal, min(slack, tolerances.widest(sensor)))


def _promise(goal: Condition) -> str:
    if goal.low is None or goal.high is None or goal.is_exact:
        return in_words(goal)
    middle, half = (goal.low + goal.high) / 2, (goal.high - goal.low) / 2
    return f"{goal.sensor} is within {figure(half)} of {figure(rounded(middle, half, 6), 10)}"


class _PlanWriter:
    def __init__(self, model: Operators) -> None:
        self._model = model
        self._glitch = rounded_up(GLITCH_ROWS * model.tick)
        self.operators: dict[str, Operator] = {}  # those that the program calls
        self.outcomes = {"missed"}
        self._longest_coast = 0.0  # seconds

    def steps(self, steps: Iterable[Step]) -> Iterator[Part]:
        for step in steps:
            match step:
                case Steer():
                    yield from self._steer(step)
                case Arrive():
                    yield from self._arrive(step)
                case Require(goal):
                    yield comment(
                        f"The next step needs this, and no activity brings it about: {in_words(goal)}."
                    )
                    yield from self._unless(self._holds(goal), [goal], ("finish", "not-ready"))

    def servo(self, servo: Servo) -> Iterator[Part]:
        self.operators |= {operator.activity: operator for operator in servo.operators}
        self.outcomes.add("lost")
        coasts = (ramp.settles for axis in servo.axes for ramp in axis.ramps)
        self._longest_coast = max(self._model.tick, *coasts)
        yield from servo.forms()

    def check(self, wanted: Sequence[Condition], steps: Sequence[Step]) -> Iterator[Part]:
        test = all_of(*(holds(self._sensor(goal), goal, exactly=True) for goal in wanted))
        hold = rounded_up(max(_SHORTEST_HOLD, self._glitch))
        patience = hold * (6 if any(self._sensor(goal).glitches for goal in wanted) else 3)
        yield comment("The goal must last: passing through it, or a stray reading, is no success.")
        yield ("with-timeout", rounded_up(patience), ("wait-until", ("held-for", hold, test)))
        yield ("conditional", (":timeout", ("finish", "missed")))
        if not self._longest_coast:
            return
        marks: list[Part] = []
        for step in steps:
            if isinstance(step, Steer):
                sensor = self._sensor(step.goal)
                name, slack = symbol(sensor), max(step.tolerance / 5, 4 * sensor.noise)
                marks.append((f"{name}-before", name))
                moved = ("abs", shorter_way(sensor, ("-", name, f"{name}-before")))
                test = all_of(test, ("<=", moved, rounded(slack, slack, 3)))
        looking = (
            ("wait", rounded_up(max(hold, self._longest_coast))),
            *self._unless(test, wanted, ("finish", "missed")),
        )
        yield comment("And the machine must be at rest, in case it coasts further than it ever did.")
        yield from [("let", marks, *looking)] if marks else looking

    def _unless(self, test: Part, about: Sequence[Condition], *forms: Part) -> Iterator[Part]:
        """Run the forms unless the test holds, giving a sensor with glitches a few rows to show it."""
        if not any(self._sensor(condition).glitches for condition in about):
            yield ("conditional", (("not", test), *forms))
            return
        if any(condition.is_unbounded for condition in about):
            lasting = ("held-for", self._glitch, test)
            yield ("with-timeout", rounded_up(4 * self._glitch), ("wait-until", lasting))
        else:
            yield ("with-timeout", self._glitch, ("wait-until", test))
        yield ("conditional", (":timeout", *forms))

    def _arrive(self, step: Arrive) -> Iterator[Part]:
        operator, arrival = step.means.operator, step.means.effect
        goals = [_widened(goal, arrival.tolerance) for goal in (step.goal, *step.also)]
        reached = all_of(*map(self._holds, goals))
        patience, why = self._patience(operator, arrival)
        conditions: list[Part] = []
        if not operator.note.ends_itself:
            is_doubtful = step.goal.is_unbounded and self._sensor(step.goal).glitches
            conditions.append(("success", ("held-for", self._glitch, reached) if is_doubtful else reached))
            conditions += [*self._watches(step.needs), *self._signs(operator, arrival.signs)]
        elif not (sensor := self._sensor(step.goal)).can_vanish:
            self.outcomes.add("lost")
            conditions.append(("lost", ("not", has_reading(sensor))))
        conditions += [comment(why), ("timeout", (">", "elapsed", rounded_up(patience)))]
        words = " and ".join(map(in_words, (step.goal, *step.also)))
        forms = [
            *self.steps(step.needs),
            comment(f"{operator.activity} led to this {record(arrival.prediction)}: {words}."),
            *self._then_rest(operator, self._initiate(operator, conditions, witness(self._model, step))),
        ]
        yield from forms if step.is_certain else self._unless(reached, goals, *forms)

    def _patience(self, operator: Operator, arrival: Arrival) -> tuple[float, str]:
        """Twice the longest that it took, or else time to get there from further off."""
        patience = 2 * arrival.longest + 10 * self._model.tick
        why = f"It took {figure(arrival.longest, 3)} s at most."
        ramps = () if operator.note.ends_itself else operator.ramps
        turns = [ramp for ramp in ramps if self._sensor(ramp).period]
        if ordered := sorted(turns or ramps, key=lambda ramp: (self._crossing(ramp), ramp.sensor)):
            median = ordered[len(ordered) // 2]
            if 1.25 * (seconds := self._crossing(median)) > patience:
                patience = 1.25 * seconds
                why = f"It takes {figure(seconds, 3)} s to cross the whole range of {median.sensor}."
        return patience, why

    def _crossing(self, ramp: Ramp) -> float:
        sensor = self._model.sensor(ramp.sensor)
        return (sensor.period or sensor.span) / abs(ramp.rate)

    def _steer(self, step: Steer) -> Iterator[Part]:
        sensor = self._sensor(step.goal)
        yield from self.steps(step.finding)
        if step.start is not None:
            yield from self._drive(step, step.drives[0])
            return
        self.outcomes.add("lost")
        # A pause lets a glitch pass before the next attempt.
        clauses: list[Part] = [(("not", has_reading(sensor)), ("wait", self._glitch), ("finish", "lost"))]
        goal, wanted = step.goal, _widened(step.goal, step.tolerance)
        clauses += [(_falls_short(sensor, step, drive), *self._drive(step, drive)) for drive in step.drives]
        is_open = None in (goal.low, goal.high) or goal.low == sensor.floor or goal.high == sensor.ceiling
        if len(step.drives) == 1 and not sensor.period and not is_open:
            note = comment(f"No activity moves {sensor.name} the other way.")
            clauses += [note, (("not", within(sensor, wanted)), ("finish", "out-of-reach"))]
        yield ("conditional", *clauses)

    def _stop_tests(self, sensor: Sensor, stop: float, rising: bool, tolerance: float) -> tuple[Part, Part]:
        """The tests that a ramp has reached `stop`, and that its sensor has lost its reading."""
        reached: Part = (">=" if rising else "<=", symbol(sensor), stop)
        if sensor.period:
            # Only the stretch just past the mark counts: the far side of the dial is also "beyond" it.
            past = beyond(sensor, stop)
            window = rounded(min(2 * tolerance, sensor.period / 4), tolerance, 2)
            reached = ("<=", 0, past, window) if rising else ("<=", -window, past, 0)
        lost: Part = ("not", has_reading(sensor))
        if sensor.glitches and sensor.can_vanish:
            past_the_mark = Condition(sensor.name, low=stop) if rising else Condition(sensor.name, high=stop)
            reached = all_of(has_reading(sensor, None if sensor.period else past_the_mark), reached)
            lost = ("held-for", self._glitch, lost)
        return reached, lost

    def _drive(self, step: Steer, drive: Drive) -> Iterator[Part]:
        operator, ramp = drive.means.operator, drive.means.effect
        sensor, rising = self._sensor(step.goal), ramp.rate > 0
        stop = rounded(drive.aim - ramp.coast, ramp.coast or step.tolerance)
        reached, lost = self._stop_tests(sensor, stop, rising, step.tolerance)
        self.outcomes.add("lost")
        far = step.start if step.start is not None else sensor.low if rising else sensor.high
        way = sensor.period or max(abs(stop - far), sensor.span if step.start is None else 0)
        starting = max(20 * self._model.tick, 2 * operator.settles)
        signs = [
            sign for sign in ramp.signs if sign.onset is None or (sign.onset - drive.aim) * ramp.rate > 0
        ]
        conditions = [
            ("lost", lost),
            comment(working(drive.aim, ramp, stop)),
            ("success", reached),
            *self._watches(drive.needs),
            *self._signs(operator, signs),
            comment(f"Half as long again as {figure(way)} takes at that rate, and time to start."),
            ("timeout", (">", "elapsed", rounded_up(1.5 * way / abs(ramp.rate) + starting))),
        ]
        yield from self.steps(drive.needs)
        change = f"{sensor.name} by {figure(ramp.rate)} a second"
        yield comment(f"{operator.activity} changed {change} {record(ramp.prediction)}.")
        driving = self._initiate(operator, conditions, ramp)
        yield from self._then_rest(operator, self._or_pulse(step, drive, driving), ramp)

    def _or_pulse(self, step: Steer, drive: Drive, driving: Part) -> Part:
        """Nearer than one coast the mark is already behind, so the activity runs for a time instead."""
        sensor, ramp = self._sensor(step.goal), drive.means.effect
        is_open = step.goal.low is None or step.goal.high is None
        room = 0 if is_open else step.tolerance - 3 * sensor.noise
        if step.is_needed or ramp.coast * ramp.rate <= 0 or abs(ramp.coast) <= room:
            return driving
        past = beyond(sensor, rounded(drive.aim, step.tolerance))
        nearest = 0 if is_open else min(step.tolerance, abs(ramp.coast)) / 2
        ends = sorted(rounded(way, ramp.coast) for way in (-ramp.coast, -math.copysign(nearest, ramp.rate)))
        seconds = ("/", past, rounded(-ramp.rate, ramp.rate, 3))
        pulse = ("race", ("wait", seconds), activity_call(drive.means.operator.activity))
        is_near = all_of(has_reading(sensor), ("<=", ends[0], past, ends[1]))
        why = comment("Nearer than one coast, it runs only as long as the gap takes at that rate.")
        return ("conditional", why, (is_near, pulse), ("else", driving))

    def _initiate(self, operator: Operator, conditions: Sequence[Part], watched: Ramp | None) -> Part:
        self.operators[operator.activity] = operator
        running = ("initiate", activity_call(operator.activity), ("termination-conditions", *conditions))
        return running if watched is None else ("race", running, *watchdog(self._model, watched))

    def _then_rest(self, operator: Operator, form: Part, ramp: Ramp | None = None) -> Iterator[Part]:
        yield form
        if settles := max(operator.settles, ramp.settles if ramp else 0):
            self._longest_coast = max(self._longest_coast, settles)
            yield comment("The time that it takes to come to rest.")
            yield ("wait", rounded_up(settles))

    def _watches(self, needs: Iterable[Step]) -> Iterator[Part]:
        """A precondition that was steered to can drift off again; the next attempt steers back."""
        for step in needs:
            if isinstance(step, Steer):
                sensor, wanted = self._sensor(step.goal), _widened(step.goal, step.tolerance, always=True)
                drifted: Part = all_of(has_reading(sensor), ("not", within(sensor, wanted)))
                if step.start is None:
                    self.outcomes.add("off-course")
                    yield ("off-course", ("held-for", self._glitch, drifted) if sensor.glitches else drifted)
                if sensor.can_vanish:
                    self.outcomes.add("lost")
                    yield ("lost", ("held-for", rounded_up(3 * self._glitch), ("not", has_reading(sensor))))

    def _signs(self, operator: Operator, signs: Sequence[Sign]) -> Iterator[Part]:
        for sign in signs:
            test = self._holds(sign.condition)
            yield comment(f"This marked {sign.seen} experiences that went another way.")
            yield self._ending(
                sign, all_of((">", "elapsed", rounded_up(sign.after)) if sign.after else True, test)
            )
        expected = {sign.condition.sensor for sign in signs}
        for activity, sign in alarms(self._model, operator):
            if sign.condition.sensor not in expected:
                # Only as it trips, so that the step can still back away from what tripped it earlier.
                sensor = self._sensor(sign.condition)
                trips = ("<" if sign.condition.low is None else ">", ("rate", symbol(sensor)), 0)
                yield comment(f"This marked experiences in which {activity} had none of its effects.")
                yield self._ending(sign, all_of(self._holds(sign.condition), trips))

    def _ending(self, sign: Sign, test: Part) -> Part:
        side = "low" if sign.condition.low is None else "high"
        return (f"{symbol(self._sensor(sign.condition))}-{side}", test)

    def _sensor(self, about: Condition | Ramp) -> Sensor:
        return self._model.sensor(about.sensor)

    def _holds(self, condition: Condition) -> Part:
        return holds(self._sensor(condition), condition)


def _falls_short(sensor: Sensor, step: Steer, drive: Drive) -> Part:
    """The test that the sensor is on the side of the goal from which this drive leads to it."""
    if sensor.period and len(step.drives) == 1:  # the long way round gets there too
        return ("not", within(sensor, _widened(step.goal, step.tolerance)))
    side, bound = ("<", step.goal.low) if drive.means.effect.rate > 0 else (">", step.goal.high)
    assert bound is not None
    if not sensor.period:
        return (side, symbol(sensor), rounded(bound, step.tolerance, 3))
    past = beyond(sensor, rounded(drive.aim, step.tolerance))
    return (side, past, rounded(bound - drive.aim, step.tolerance, 3))


def _widened(goal: Condition, slack: float, always: bool = False) -> Condition:
    """An exact value with room for error. With `always`, any range is made at least that wide."""
    if goal.low is None or goal.high is None or not (always or goal.low == goal.high):
        return goal
    middle = (goal.low + goal.high) / 2
    return replace(goal, low=min(goal.low, middle - slack), high=max(goal.high, middle + slack))
