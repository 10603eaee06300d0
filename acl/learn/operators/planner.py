"""From a goal to the text of an ACL program."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import acl
from acl.language.syntax import Part, code
from acl.learn.operators.activities import activity_call
from acl.learn.operators.goals import (
    all_of,
    beyond,
    figure,
    has_reading,
    holds,
    in_words,
    read_goal,
    read_start,
    rounded,
    symbol,
    within,
)
from acl.learn.operators.model import Arrival, Condition, Operator, Operators, Prediction, Ramp, Sensor, Sign
from acl.learn.operators.search import Search, is_reading_goal
from acl.learn.operators.sensors import GLITCH_ROWS
from acl.learn.operators.signs import alarms
from acl.learn.operators.steps import Arrive, Drive, Require, Steer, Step
from qsl.errors import Error
from qsl.wording import counted

_ATTEMPTS = 12
_RETRIED = ("lost", "off-course", "missed")


def plan_program(
    model: Operators, goal: str, *, name: str = "main", start: Mapping[str, float] | None = None
) -> str:
    """A program that reaches the goal, or UnreachableError with the reason that there is none.

    It branches on what it reads, except for the sensors whose `start` is given.
    """
    if not acl.is_name(name) or name.casefold() in acl.FORMS:
        raise Error(f"{name!r} cannot be the name of a program")
    goals = read_goal(goal, model)
    known = read_start(start or {}, model)
    steps = Search(model).plan(goals, known)
    writer = _PlanWriter(model)
    body = [*writer.steps(steps), *writer.check(goals, steps)]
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
        acl.Blank(),
        _comment(f"{heading}. Written by acl plan."),
        acl.form("define-control-program", name, *body),
    )


class _PlanWriter:
    def __init__(self, model: Operators) -> None:
        self._model = model
        self._glitch = _seconds(GLITCH_ROWS * model.tick)
        self.operators: dict[str, Operator] = {}  # those that the program calls
        self.outcomes = {"missed"}

    def steps(self, steps: Iterable[Step]) -> Iterator[Part]:
        for step in steps:
            match step:
                case Steer():
                    yield from self._steer(step)
                case Arrive():
                    yield from self._arrive(step)
                case Require(goal):
                    yield _comment(
                        f"The next step needs this, and no activity brings it about: {in_words(goal)}."
                    )
                    yield from self._unless(self._holds(goal), [goal], ("finish", "not-ready"))

    def check(self, goals: Sequence[Condition], steps: Sequence[Step]) -> Iterator[Part]:
        slack = {step.goal.sensor: step.tolerance for step in steps if isinstance(step, Steer)}
        for step in steps:
            for arrival in step.means.operator.arrivals if isinstance(step, Arrive) else ():
                slack.setdefault(arrival.sensor, arrival.tolerance)
        wanted = [_widened(goal, slack.get(goal.sensor, self._sensor(goal).noise * 3)) for goal in goals]
        yield _comment("Look at the result. A tolerance allows for the coast, the tick and the noise.")
        yield from self._unless(all_of(*map(self._holds, wanted)), wanted, ("finish", "missed"))

    def _unless(self, test: Part, about: Sequence[Condition], *forms: Part) -> Iterator[Part]:
        """Run the forms unless the test holds, giving a sensor with glitches a few rows to show it."""
        if not any(self._sensor(condition).glitches for condition in about):
            yield ("conditional", (("not", test), *forms))
            return
        if any(map(is_reading_goal, about)):
            yield (
                "with-timeout",
                _seconds(4 * self._glitch),
                ("wait-until", ("held-for", self._glitch, test)),
            )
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
            is_doubtful = is_reading_goal(step.goal) and self._sensor(step.goal).glitches
            conditions.append(("success", ("held-for", self._glitch, reached) if is_doubtful else reached))
            conditions += [*self._watches(step.needs), *self._signs(operator, arrival.signs)]
        elif not (sensor := self._sensor(step.goal)).can_vanish:
            self.outcomes.add("lost")
            conditions.append(("lost", ("not", has_reading(sensor))))
        conditions += [_comment(why), ("timeout", (">", "elapsed", _seconds(patience)))]
        words = " and ".join(map(in_words, (step.goal, *step.also)))
        forms = [
            *self.steps(step.needs),
            _comment(f"{operator.activity} led to this {_record(arrival.prediction)}: {words}."),
            *self._initiate(operator, conditions),
        ]
        yield from forms if step.is_certain else self._unless(reached, goals, *forms)

    def _patience(self, operator: Operator, arrival: Arrival) -> tuple[float, str]:
        """Twice the longest that it took, or else time to get there from further off."""
        patience = 2 * arrival.longest + 10 * self._model.tick
        why = f"It took {figure(arrival.longest, 3)} s at most."
        ramps = () if operator.note.ends_itself else operator.ramps
        crossings = sorted((self._crossing(ramp), ramp.sensor) for ramp in ramps)
        if turns := [crossing for crossing in crossings if self._model.sensor(crossing[1]).period]:
            crossings = turns
        if crossings and 1.25 * (median := crossings[len(crossings) // 2])[0] > patience:
            patience = 1.25 * median[0]
            why = f"It takes {figure(median[0], 3)} s to cross the whole range of {median[1]}."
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
        for drive in step.drives:
            rising = drive.means.effect.rate > 0
            bound = goal.low if rising else goal.high
            assert bound is not None
            side, edge = "<" if rising else ">", rounded(bound, step.tolerance, 3)
            test: Part = (side, symbol(sensor), edge)
            if sensor.period:
                test = (
                    side,
                    beyond(sensor, rounded(drive.aim, step.tolerance)),
                    rounded(bound - drive.aim, step.tolerance, 3),
                )
                if len(step.drives) == 1:
                    test = ("not", within(sensor, wanted))  # the long way round gets there too
            clauses.append((test, *self._drive(step, drive)))
        is_open = None in (goal.low, goal.high) or goal.low == sensor.floor or goal.high == sensor.ceiling
        if len(step.drives) == 1 and not sensor.period and not is_open:
            note = _comment(f"No activity moves {sensor.name} the other way.")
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
        signs = [
            sign for sign in ramp.signs if sign.onset is None or (sign.onset - drive.aim) * ramp.rate > 0
        ]
        conditions = [
            ("lost", lost),
            _comment(_working(drive.aim, ramp, stop)),
            ("success", reached),
            *self._watches(drive.needs),
            *self._signs(operator, signs),
            _comment(f"Half as long again as {figure(way)} takes at that rate, and time to start."),
            (
                "timeout",
                (
                    ">",
                    "elapsed",
                    _seconds(1.5 * way / abs(ramp.rate) + max(20 * self._model.tick, 2 * operator.settles)),
                ),
            ),
        ]
        yield from self.steps(drive.needs)
        change = f"{sensor.name} by {figure(ramp.rate)} a second"
        yield _comment(f"{operator.activity} changed {change} {_record(ramp.prediction)}.")
        yield from self._initiate(operator, conditions)

    def _initiate(self, operator: Operator, conditions: Sequence[Part]) -> Iterator[Part]:
        self.operators[operator.activity] = operator
        yield ("initiate", activity_call(operator.activity), ("termination-conditions", *conditions))
        if operator.settles:
            yield _comment("The time that it takes to come to rest.")
            yield ("wait", _seconds(operator.settles))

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
                    yield ("lost", ("held-for", _seconds(3 * self._glitch), ("not", has_reading(sensor))))

    def _signs(self, operator: Operator, signs: Sequence[Sign]) -> Iterator[Part]:
        for sign in signs:
            test = self._holds(sign.condition)
            yield _comment(f"This marked {sign.seen} experiences that went another way.")
            yield self._ending(
                sign, all_of((">", "elapsed", _seconds(sign.after)) if sign.after else True, test)
            )
        expected = {sign.condition.sensor for sign in signs}
        for activity, sign in alarms(self._model, operator):
            if sign.condition.sensor not in expected:
                # Only as it trips, so that the step can still back away from what tripped it earlier.
                sensor = self._sensor(sign.condition)
                trips = ("<" if sign.condition.low is None else ">", ("rate", symbol(sensor)), 0)
                yield _comment(f"This marked experiences in which {activity} had none of its effects.")
                yield self._ending(sign, all_of(self._holds(sign.condition), trips))

    def _ending(self, sign: Sign, test: Part) -> Part:
        side = "low" if sign.condition.low is None else "high"
        return (f"{symbol(self._sensor(sign.condition))}-{side}", test)

    def _sensor(self, about: Condition | Ramp) -> Sensor:
        return self._model.sensor(about.sensor)

    def _holds(self, condition: Condition) -> Part:
        return holds(self._sensor(condition), condition)


def _widened(goal: Condition, slack: float, always: bool = False) -> Condition:
    """An exact value with room for error. With `always`, any range is made at least that wide."""
    if goal.low is None or goal.high is None or not (always or goal.low == goal.high):
        return goal
    middle = (goal.low + goal.high) / 2
    return replace(goal, low=min(goal.low, middle - slack), high=max(goal.high, middle + slack))


def _working(aim: float, ramp: Ramp, stop: float) -> str:
    moving = [piece for piece in ramp.deactivation if piece.slope]
    if not moving:
        return f"It stops dead, so the mark is the goal, {figure(aim)}."
    phases = ", then ".join(
        f"{figure(piece.slope, 3)} a second for {figure(piece.end - piece.start, 2)} s" for piece in moving
    )
    evidence = counted(ramp.stops, "stop") + (f" (scaled from {ramp.slows_like})" if ramp.slows_like else "")
    return (
        f"After deactivation it changes by {phases}: {figure(ramp.coast)} in all, over {evidence}. "
        f"Working back from {figure(aim)} gives {acl.show(stop)}."
    )


def _record(prediction: Prediction) -> str:
    record = f"in {prediction.happened} of {prediction.tried} experiences"
    if prediction.conditions:
        record += " that began when " + " and ".join(map(in_words, prediction.conditions))
    return record


def _seconds(seconds: float) -> float:
    """Rounded up to three digits."""
    scale = 10.0 ** (2 - math.floor(math.log10(seconds)))
    return round(math.ceil(round(seconds * scale, 6)) / scale, 9)


def _comment(text: str) -> acl.Comment:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return acl.Comment(
        "\n".join(f"; {line}" for line in textwrap.wrap(printable, 76, break_on_hyphens=False))
    )
