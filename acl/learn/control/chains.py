"""Chains of servo steps that move a thing to its target: by carrying it, or by pushing it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any

import acl
from acl.learn.control.controls import Controls
from acl.learn.control.design import Controller, Design, Draft, Knob, Settings, paused_unless
from acl.learn.control.scene import Scene
from acl.learn.control.terms import Term, length, minus, significant, times, total

MOST_SWITCHINGS = 12


class Chain(Design):
    """A control that does not steer the hand is a switch, such as a gripper, and is set to either end."""

    def __init__(
        self, scene: Scene, controls: Controls, seconds: float, switches: Mapping[int, bool]
    ) -> None:
        self._scene, self._controls, self._seconds, self._switches = scene, controls, seconds, switches
        self._hand = scene.hand.terms
        self._up_axis = scene.up[0] if scene.up else None
        self._up_sign = scene.up[1] if scene.up else 0.0
        self.knobs: dict[str, Knob] = {"stiffness": Knob(scene.hand.stiffness(scene.span / 4), 0.3)}

    def _named(self, what: str) -> str:
        controls = self._controls.all
        ends = [controls[at].at_end(is_high) for at, is_high in self._switches.items()]
        return f"{what} with {' and '.join(ends)}" if ends else what

    def _operators(self, settings: Settings, draft: Draft) -> None:
        self._axes = [draft.local(name) for name in ("dx", "dy", "dz")[: len(self._hand)]]
        self._laws = self._scene.hand.laws(self._axes, settings["stiffness"])
        # A switch may be an argument of the same action as the hand's, so one macro sets them all.
        controls = self._controls.all
        graded = {
            at: draft.local(str(controls[at].parameter)) for at in self._switches if controls[at].parameter
        }
        if len({*graded.values(), *self._axes}) < len(graded) + len(self._axes):
            graded = {at: draft.local(f"switch-{count}") for count, at in enumerate(graded, 1)}
        self._graded = graded
        pairs = ", ".join(f"{hand} with {thing}" for hand, thing in self._scene.pairs)
        note = f"Move the hand by so much, on all axes at once. Exploring paired {pairs}."
        activity = self._controls.activity(self._laws | graded)
        self._shift = draft.macro("shift-hand", activity, note, [*self._axes, *graded.values()])

    def _ends(self, is_set: bool) -> dict[int, Term]:
        controls = self._controls.all
        return {
            at: controls[at].high if is_high == is_set else controls[at].low
            for at, is_high in self._switches.items()
        }

    def _shifting(self, shifts: Sequence[Term], is_set: bool = True) -> Term:
        ends = self._ends(is_set)
        call = (self._shift, *shifts, *(ends[at] for at in self._graded))
        bare = self._controls.calls({at: end for at, end in ends.items() if at not in self._graded})
        return ("parallel", call, *bare) if bare else call

    def _towards(self, place: Sequence[Term], height: float = 0.0) -> list[Term]:
        """The shifts that bring the hand to this height above a place."""
        return [
            total(
                aim, times(-1, hand), significant(self._up_sign * height, 2) if axis == self._up_axis else 0.0
            )
            for axis, (aim, hand) in enumerate(zip(place, self._hand, strict=True))
        ]

    def _approach(self, draft: Draft, is_set: bool) -> str:
        """A step that is held up for long is left, since the next may do from where it is."""
        within = draft.local("within")
        arrived = (
            "or",
            ("<", length(self._axes), within),
            (">", "elapsed", significant(self._seconds / 3, 2)),
        )
        step = _step(self._shifting(self._axes, is_set), arrived)
        return draft.macro(
            "bring-hand", step, "Shift it until it is near, or is held up.", [*self._axes, within]
        )


def _step(activity: Term, until: Term) -> Term:
    return ("initiate", activity, ("termination-conditions", ("success", until)))


class Carry(Chain):
    def __init__(
        self,
        scene: Scene,
        controls: Controls,
        seconds: float,
        switches: Mapping[int, bool],
        descends: bool,
        height: float = 0.0,
    ) -> None:
        """`height` is how far above the thing the hand's sensors are when it takes hold."""
        super().__init__(scene, controls, seconds, switches)
        self.label = self._named("carrying, from above," if descends else "carrying").rstrip(",")
        if height:
            self.label += f", holding it from {height:g} up"
        span = scene.span
        self.knobs |= {
            "close": Knob(span / 16, 0.5),
            "pause": Knob(seconds / 16, 0.6),
            "speed": Knob(0.7, 0.4),
            "slip": Knob(span / 3, 0.4),
        }
        if scene.up:
            self.knobs["hold"] = Knob(height, span / 25, adds=True)
        if descends:
            self.knobs |= {"above": Knob(height + span / 4, 0.4), "over": Knob(span / 10, 0.5)}
        if scene.asks_more and switches:
            self.knobs["withdraw"] = Knob(height + span, 0.5)

    def write(self, settings: Settings, draft: Draft) -> Controller:
        self._operators(settings, draft)
        thing, target = self._scene.thing, self._scene.target
        onto = self._towards(thing, settings.get("hold", 0.0))
        bring = self._approach(draft, is_set=False)
        steps: list[Any] = []
        if "above" in settings:
            above = (bring, *self._towards(thing, settings["above"]), significant(settings["over"], 2))
            steps += [acl.Comment(f"Go above the object. Up is along {thing[self._up_axis or 0]}."), above]
        steps += [acl.Comment("Go to the object."), (bring, *onto, significant(settings["close"], 2))]
        holding: list[Any] = []
        if self._switches:
            hold = _step(self._shifting(onto), (">=", "elapsed", significant(settings["pause"], 2)))
            holding += [acl.Comment("Take hold."), hold]
        pairs = zip(target, thing, strict=True)
        shifts = [
            0.0 if aim == axis else times(settings["speed"], minus(aim, axis), 2) for aim, axis in pairs
        ]
        ended: Term = (">", length(onto), significant(settings["slip"], 2))
        afterwards: list[Any] = []
        if "withdraw" in settings:
            ended = ("or", ended, ("<", self._gap(), significant(0.3 * self._scene.tolerance, 2)))
            afterwards = self._letting_go(settings)
        carry = _step(self._shifting(shifts), ended)
        holding += [acl.Comment("Carry it to the target. If it is dropped, begin again."), carry]
        draft.reads(("sequence", *steps, *holding))
        if can_see := draft.can_see():
            steps = [paused_unless(can_see, *steps)]
            holding = [paused_unless(can_see, *holding, holding=self._gripping())]
            afterwards = [paused_unless(can_see, *afterwards)] if afterwards else []
        return Controller(("repeat", *steps, *holding, *afterwards), pauses=True)

    def _gap(self) -> Term:
        pairs = list(zip(self._scene.target, self._scene.thing, strict=True))
        return length(
            minus(aim, axis) for aim, axis in [pair for pair in pairs if pair[0] != pair[1]] or pairs
        )

    def _letting_go(self, settings: Settings) -> list[Any]:
        thing = self._scene.thing
        strayed = (">=", self._gap(), self._scene.tolerance)
        release = self._shifting(self._towards(thing, settings.get("hold", 0.0)), is_set=False)
        away = self._shifting(self._towards(thing, settings["withdraw"]), is_set=False)
        return [
            acl.Comment("Let go, and keep clear for as long as it stays there."),
            _step(release, (">=", "elapsed", significant(settings["pause"], 2))),
            _step(away, strayed),
        ]

    def _gripping(self) -> list[Term]:
        """The primitives that keep hold without reading a sensor. None may send the hand to a position."""
        controls = self._controls.all
        placing = {controls[at].action for at in self._scene.hand.setpoints}
        ends = self._ends(is_set=True)
        return self._controls.calls({at: ends[at] for at in ends if controls[at].action not in placing})


class Push(Chain):
    def __init__(
        self, scene: Scene, controls: Controls, seconds: float, switches: Mapping[int, bool], hops: bool
    ) -> None:
        super().__init__(scene, controls, seconds, switches)
        self.label = self._named(f"pushing, after going {'over' if hops else 'round'} it,").rstrip(",")
        self._plane = [
            axis for axis in range(len(self._hand)) if axis != self._up_axis or len(self._hand) == 2
        ]
        span = scene.span
        touch = min(max(scene.touch or span / 4, span / 10), span)
        self.knobs |= {
            "back": Knob(1.7 * touch, 0.25),
            "lined-up": Knob(0.3, 0.4),
            "slip": Knob(0.8, 0.3),
            "correction": Knob(1.5, 0.35),
            "speed": Knob(span / 4, 0.35),
            "slowing": Knob(0.6, 0.4),
            "enough": Knob(0.6 * scene.tolerance, 0.25),
        }
        self.knobs |= {"above": Knob(1.5 * touch, 0.3)} if hops else {"sweep": Knob(1.0, 0.25)}
        if len(self._hand) == 3:
            self.knobs["level"] = Knob(0.0, touch / 6, adds=True)

    def write(self, settings: Settings, draft: Draft) -> Controller:
        self._operators(settings, draft)
        thing, level = self._scene.thing, settings.get("level", 0.0)
        left = [minus(self._scene.target[axis], thing[axis]) for axis in self._plane]
        ahead = [minus(thing[axis], self._hand[axis]) for axis in self._plane]
        note = "How far and which way the object must go, and the angle by which the hand is not behind it."
        gap = draft.define("gap", length(left), note)
        course = draft.define("course", ("atan2", *reversed(left)))
        turn = ("radians", ("wrap-degrees", ("degrees", ("-", ("atan2", *reversed(ahead)), course))))
        off = draft.define("off-line", turn)
        enough = significant(min(settings["enough"], 0.9 * self._scene.tolerance), 2)
        lined_up = ("<", ("abs", off), significant(settings["lined-up"], 2))
        is_away = (">", gap, enough)
        steps: list[Any] = [("wait-until", is_away)]
        if self._scene.hand.setpoints:  # with no command, such a hand may go home through the object
            steps = [_step(self._shifting([0.0] * len(self._hand)), is_away)]
        if "above" in settings:
            behind = self._behind(course, settings["back"])
            over = _step(self._shifting(self._towards(behind, settings["above"])), lined_up)
            down = (
                self._approach(draft, is_set=True),
                *self._towards(behind, level),
                significant(settings["above"] / 2, 2),
            )
            steps += [acl.Comment("Go over the object, and come down behind it."), over, down]
        else:
            sweep = significant(settings["sweep"], 2)
            way = draft.define("way-round", ("-", ("+", course, off), ("clamp", off, -sweep, sweep)))
            around = self._shifting(self._towards(self._behind(way, settings["back"]), level))
            steps += [acl.Comment("Go round until the hand is behind the object."), _step(around, lined_up)]
        heading = draft.define("way-ahead", ("+", course, times(settings["correction"], off, 2)))
        slowed = times(settings["slowing"], gap, 2)
        stride = draft.define("stride", ("min", significant(settings["speed"], 2), slowed))
        shifts = self._towards(thing, level)
        for axis, function in zip(self._plane, ("cos", "sin"), strict=True):
            shifts[axis] = ("*", stride, (function, heading))
        done = ("or", ("<", gap, enough), (">", ("abs", off), significant(settings["slip"], 2)))
        note = "Push, steering back to the line, until it is there or the hand has slipped aside."
        return Controller(("repeat", *steps, acl.Comment(note), _step(self._shifting(shifts), done)))

    def _behind(self, direction: Term, back: float) -> list[Term]:
        place: list[Term] = list(self._scene.thing)
        for axis, function in zip(self._plane, ("cos", "sin"), strict=True):
            place[axis] = ("-", place[axis], times(back, (function, direction), 2))
        return place


def _switchings(scene: Scene, controls: Controls) -> list[dict[int, bool]]:
    """Of several spare arguments, each is first tried alone, since the others may spin a wrist."""
    switches = [at for at in range(len(controls.all)) if at not in scene.hand.used]
    graded = [at for at in switches if at in controls.graded]
    bare = [at for at in switches if controls.all[at].parameter is None]
    alone = [*([bare] if bare else []), *([at] for at in reversed(graded))]
    groups = [*alone, switches] if len(alone) > 1 else [switches]
    switchings = (
        dict(zip(group, ends, strict=True))
        for group in groups
        for ends in product((False, True), repeat=len(group))
    )
    return list(islice(switchings, MOST_SWITCHINGS))


def chains(scene: Scene, controls: Controls, seconds: float) -> Iterator[Design]:
    """Every chain of one to four steps that the scene allows."""
    switchings = _switchings(scene, controls)
    for descends, switches in product([True, False] if scene.up else [False], switchings):
        yield Carry(scene, controls, seconds, switches, descends)
    axes = len(scene.thing)
    for hops, switches in product([False, True][: axes - 1], switchings):
        yield Push(scene, controls, seconds, switches, hops)


def long_tools(scene: Scene, controls: Controls, seconds: float) -> Iterator[Design]:
    """For a hand whose position is measured at its wrist or carriage, and not where it holds."""
    heights = [significant(scene.span * tenths / 10, 2) for tenths in range(1, 5)] if scene.up else []
    for height, switches in product(heights, _switchings(scene, controls)):
        yield Carry(scene, controls, seconds, switches, descends=True, height=height)


def probes(scene: Scene, controls: Controls, seconds: float) -> Iterator[Design]:
    """Experiments: if these sensors are the hand's and the thing's, then one of these will move it."""
    for switches in _switchings(scene, controls):
        yield Carry(scene, controls, seconds, switches, descends=False)
