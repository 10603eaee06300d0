"""The search for a controller within a budget of episodes.

1. Explore with random controls, and touch whatever the goal says must be moved.
2. Fit models to all that has been seen, and make every design that they allow.
3. Race the designs on the same scenes, and drop the worse ones early.
4. Tune the best by an evolution strategy, on the scenes where it failed.
5. Go back to 2, until one controller has succeeded many times in a row or the episodes are spent.

Every choice follows from the seed and the episodes, so a search that is given the same ones again resumes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from random import Random
from statistics import fmean
from typing import Protocol

import numpy as np

from acl.learn.arrays import Flags, Floats
from acl.learn.control.chains import chains, long_tools, probes
from acl.learn.control.design import Aim, Design, aims_of
from acl.learn.control.experience import Episode, Experience
from acl.learn.control.jacobian import jacobians
from acl.learn.control.programs import Candidate, Task, Writer
from acl.learn.control.pumping import pumps
from acl.learn.control.regulator import regulators
from acl.learn.control.scene import Scene, scenes_of, shared
from acl.learn.control.servo import pids
from acl.learn.control.steering import steerings
from acl.learn.control.terms import names_in

ENOUGH = 60  # successes in a row, which put the rate above 95% with 95% confidence
_EXPLORING_STEPS = 250
_EXPLORING_EPISODES = 5
_BRIEF = 25  # ticks
_GENTLEST = 0.125
_MOST_PROBES = 40
_SURE_MOVES = 3
_MOST_WANDERING = 40
_ENDINGS = 2  # at the goal, before the robot is taken to end its episodes there
_RECENT = 40  # tries that models are fitted to, besides the exploring
_FIRST_SCENE = 1000  # of the tries; those before are for exploring


class Trials(Protocol):
    strength: float  # the share of each limit that random controls may use

    def run(self, program: str, scene: int) -> Episode: ...

    def activities(self, episodes: int) -> Iterator[Design]:
        """Spend so many episodes on the robot's own activities. Gives a plan, and then ways to mend it."""

    def has_activities(self) -> bool: ...


@dataclass(eq=False)
class Entrant:
    """A candidate, and how it has done on the scenes that it was not tuned on."""

    candidate: Candidate
    program: str
    costs: dict[int, float] = field(default_factory=dict)  # by scene; 1 or more is a failure
    step: float = 1.0  # of the evolution strategy, in knobs' spreads

    @property
    def successes(self) -> int:
        return sum(cost < 1 for cost in self.costs.values())

    @property
    def merit(self) -> float:
        """Its rate of success, less the doubt about it, with nearness to break ties."""
        tries = len(self.costs)
        rate = (self.successes + 0.25) / (tries + 1)
        doubt = math.sqrt(rate * (1 - rate) / (tries + 1)) if self.successes else rate
        return rate - doubt - 0.1 * fmean(self.costs.values() or [3])


class _Finished(Exception):
    pass


class Search:
    def __init__(
        self, task: Task, trials: Trials, budget: int, seed: int, say: Callable[[str], object]
    ) -> None:
        self._task, self._trials, self._budget, self._seed, self._say = task, trials, budget, seed, say
        self.writer = Writer(task)
        self.used = 0
        self._random = np.random.default_rng(seed)
        self._explored: list[Episode] = []
        self._tried: list[Episode] = []
        self._entrants: list[Entrant] = []
        self._scenes = count(_FIRST_SCENE)
        self._aims: list[Aim] = []
        self._delay = 0
        self._gentleness = 1.0
        self._scene_readings: list[Scene | None] = []
        self._winner: Entrant | None = None
        self._endings_at_goal, self._outlasts_goal = 0, False
        self._has_planned = False

    def run(self) -> Entrant | None:
        """The best that was found, or None if the robot's actions gave nothing to try."""
        with suppress(_Finished):
            # Feedback comes near a value, but only a switch hits one exactly.
            if self._task.goal.is_exact:
                self._plan_with_activities(share=0.9)
            self._explore()
            for cycle in count():
                before = self.used
                self._cycle(cycle)
                if self.used > before:
                    continue
                if len(self._explored) >= _MOST_WANDERING:
                    break
                for _ in range(len(self._explored)):  # nothing is left to try, so look for twice as long
                    self._wander(len(self._explored))
        return self._winner or self._leader()

    def begins_at_goal(self, episode: Episode) -> bool:
        experience = self._experience([episode])
        are_met = (bool(aim.errors) and aim.distance(experience)[0] <= 1 for aim in self._aims)
        return bool(self._task.goal.stages) and all(are_met)

    def _leader(self) -> Entrant | None:
        return max(self._entrants, key=lambda entrant: entrant.merit, default=None)

    def _cycle(self, cycle: int) -> None:
        leader = self._leader()
        if cycle < 2 or leader is None or leader.successes < 0.6 * len(leader.costs):
            leader = self._race(self._newcomers(cycle, leader))
        if not cycle and not (leader and leader.successes) and self._plan_with_activities(share=0.5):
            return
        if leader and leader.candidate.knobs:
            self._tune(leader, generations=min(2 * cycle + bool(leader.successes), 6))
        elif leader and leader.successes:
            self._confirm(leader, failures=3)

    def _experience(self, episodes: Sequence[Episode]) -> Experience:
        return Experience(episodes, self._task.controls, self._task.period, self._task.ticks, self._delay)

    def _run(self, program: str, scene: int) -> Episode:
        if self.used >= self._budget:
            raise _Finished
        self.used += 1
        episode = self._trials.run(program, scene)
        self.writer.patchy |= {name for name, values in episode.readings.items() if np.isnan(values).any()}
        return episode

    def _wander(self, number: int) -> None:
        random = Random(f"explore {self._seed} {number}")
        program = self.writer.exploration(number, random, self._trials.strength * self._gentleness)
        self._explored.append(episode := self._run(program, number))
        # A machine that falls over at once shows little of how it behaves upright.
        if episode.outcome != "success" and len(episode.commands) < min(_BRIEF, self._task.ticks / 2):
            self._gentleness = max(self._gentleness / 2, _GENTLEST)

    def _explore(self) -> None:
        for number in range(max(1, self._budget // 2)):
            steps = sum(len(episode.commands) for episode in self._explored)
            if number >= _EXPLORING_EPISODES and steps >= _EXPLORING_STEPS:
                break
            self._wander(number)
        experience = self._experience(self._explored)
        self._aims = aims_of(self._task.goal, experience)
        can_fit = len(experience.steps) > 3 and bool(self._task.controls.graded)
        self._delay = experience.apparent_delay() if can_fit else 0
        wandered = self._experience(list(self._explored))
        self._scene_readings = [
            self._find_scene(aim, wandered) if can_fit and aim.was_seen(wandered) else None
            for aim in self._aims
        ]
        self._scene_readings = shared(self._scene_readings)
        self._say(f"explored for {self.used} episodes")
        for name in names_in(*(error for aim in self._aims for error in aim.errors)):
            if np.isnan(wandered[name]).all():
                self._say(f"the goal needs {name}, which has had no reading")

    def _find_scene(self, aim: Aim, wandered: Experience) -> Scene | None:
        """Try each reading of the sensors, the likeliest first, until one moves the thing time after time."""
        moves: dict[object, int] = {}
        last = self.used + min(_MOST_PROBES, self._budget // 3)
        while True:
            scenes = scenes_of(aim, wandered, self._experience(self._explored))
            hopeful = [scene for scene in scenes if moves.get(scene.pairs, _SURE_MOVES) == _SURE_MOVES]
            if not hopeful or hopeful[0].pairs in moves or self.used >= last:
                return max(scenes, key=lambda scene: moves.get(scene.pairs, 0), default=None)
            moves[hopeful[0].pairs] = self._probe(hopeful[0])

    def _probe(self, scene: Scene) -> int:
        """The most times that one probe moved the thing. Once or twice may be luck."""
        most = 0
        for design in probes(scene, self._task.controls, self._task.seconds):
            program = self.writer.program(Candidate((design,) * len(self._aims)))
            moves = misses = 0
            while moves < _SURE_MOVES and misses <= min(moves, 1):
                self._explored.append(episode := self._run(program, len(self._explored)))
                was_moved = scene.was_moved(self._experience([episode]))
                moves, misses = moves + was_moved, misses + (not was_moved)
            if (most := max(most, moves)) == _SURE_MOVES:
                break
        return most

    def _designs(self, aim: Aim, scene: Scene | None, experience: Experience) -> Iterator[Design]:
        task = self._task
        if not aim.was_seen(experience) or not task.controls.graded or len(experience.steps) < 4:
            return
        if scene:
            yield from chains(scene, task.controls, task.seconds / len(self._aims))
            if self._entrants and not any(entrant.successes for entrant in self._entrants):
                yield from long_tools(scene, task.controls, task.seconds / len(self._aims))
        yield from regulators(aim, experience, is_kept=not task.goal.stages)
        yield from steerings(aim, experience)
        yield from jacobians(aim, experience)
        yield from pumps(aim, experience)
        yield from pids(aim, experience)

    def _newcomers(self, cycle: int, leader: Entrant | None) -> list[Entrant]:
        """Each design with fresh models: as it is at first, later as last tuned, or else at random."""
        experience = self._experience([*self._explored, *self._tried[-_RECENT:]])
        stages = [
            {design.label: design for design in self._designs(aim, scene, experience)}
            for aim, scene in zip(self._aims, self._scene_readings, strict=True)
        ]
        entrants = [leader] if leader else []
        if not all(stages):
            return entrants
        for label in dict.fromkeys(label for designs in stages for label in designs):
            # A stage that has no such design takes its own first.
            candidate = Candidate(
                tuple(designs.get(label) or next(iter(designs.values())) for designs in stages)
            )
            earlier = [entrant for entrant in self._entrants if entrant.candidate.label == candidate.label]
            if earlier:
                best = max(earlier, key=lambda entrant: entrant.merit)
                candidate = replace(candidate, turned=best.candidate.turned)
                if cycle > 1 and not best.successes:
                    candidate = self._varied(candidate, self._random.normal(size=len(candidate.knobs)))
            entrant = Entrant(candidate, self.writer.program(candidate))
            if all(entrant.program != other.program for other in (*self._entrants, *entrants)):
                entrants.append(entrant)
        return entrants

    def _plan_with_activities(self, share: float) -> bool:
        """Once at most, on this share of the episodes that are left. Gives whether it did."""
        episodes = min(200, int(share * (self._budget - self.used)))
        if self._has_planned or not episodes or not self._trials.has_activities():
            return False
        self._has_planned = True
        self.used += episodes
        self._say(f"trying the robot's own activities for {episodes} episodes")
        hard: list[int] = []
        for design in self._trials.activities(episodes):
            candidate = Candidate((design,))
            entrant = Entrant(candidate, self.writer.program(candidate))
            if all(self._try(entrant, scene) for scene in hard[:1]):
                hard = self._confirm(entrant, failures=2 if hard else 1)
        return True

    def _cost(self, program: str, scene: int) -> float:
        """Below 1 for a success, and less if sooner and closer. A failure costs more the further off."""
        episode = self._run(program, scene)
        self._tried = [*self._tried[-_RECENT:], episode]
        goal, experience = self._task.goal, self._experience([episode])
        self._aims = self._aims or aims_of(goal, experience)
        distances = [np.minimum(aim.distance(experience), 1e6) for aim in self._aims]
        share = (len(episode.commands) - 1) / self._task.ticks
        if episode.succeeded:
            if not goal.lasts:
                return 0.3 * share
            self._outlasts_goal |= not self.writer.ends_at_goal
            return 0.2 * float((distances[-1] > 1).mean()) + 0.1 * min(float(distances[-1][-1]), 1)
        if goal.stages and goal.lasts:
            self._note_ending(episode, is_there=distances[-1] <= 1)
        left = [_left(each, at_end=goal.lasts and each is distances[-1]) for each in distances]
        return 1 + fmean(left) + max(0.0, 1 - share)

    def _note_ending(self, episode: Episode, is_there: Flags) -> None:
        """Some robots end an episode at the goal. One that only happened to end there proves nothing."""
        if episode.was_stopped:
            return
        was_ended = episode.outcome == "cancelled"
        if was_ended and episode.holds:
            self._endings_at_goal += 1
        elif is_there[:-1].any():
            self._outlasts_goal = True
        self.writer.ends_at_goal = self._endings_at_goal >= _ENDINGS and not self._outlasts_goal

    def _try(self, entrant: Entrant, scene: int) -> bool:
        if scene not in entrant.costs:
            cost = self._cost(entrant.program, scene)
            # A failure may have shown that a reading can be missing, or that episodes end at the goal.
            if cost >= 1 and (program := self.writer.program(entrant.candidate)) != entrant.program:
                entrant.program, cost = program, self._cost(program, scene)
            entrant.costs[scene] = cost
        if entrant not in self._entrants:
            self._entrants.append(entrant)
        if len(entrant.costs) == entrant.successes >= ENOUGH:
            self._winner = entrant
            raise _Finished
        return entrant.costs[scene] < 1

    def _confirm(self, entrant: Entrant, failures: int) -> list[int]:
        """Try fresh scenes until so many have failed, and give those."""
        failed: list[int] = []
        while len(failed) < failures:
            if not self._try(entrant, scene := next(self._scenes)):
                failed.append(scene)
        return failed

    def _race(self, entrants: list[Entrant]) -> Entrant | None:
        """Successive halving. One that has never failed goes on at once, in case it is the answer."""
        scenes: list[int] = []
        for more in (2, 2, 4) if self._budget >= 60 else (1, 1, 2):
            scenes += [next(self._scenes) for _ in range(more)]
            for entrant in entrants:
                for scene in scenes:
                    self._try(entrant, scene)
                if entrant.successes == len(entrant.costs):
                    self._confirm(entrant, failures=1)
            entrants.sort(key=lambda entrant: fmean(entrant.costs[scene] for scene in scenes))
            if len(entrants := entrants[: (len(entrants) + 1) // 2]) <= 1:
                break
        if not entrants:
            return None
        self._report(entrants[0])
        return entrants[0]

    def _varied(self, candidate: Candidate, turns: Sequence[float] | Floats) -> Candidate:
        pairs = zip(candidate.knobs, turns, strict=True)
        turned = {name: float(np.clip(candidate.turned.get(name, 0.0) + turn, -5, 5)) for name, turn in pairs}
        return replace(candidate, turned=turned)

    def _tune(self, entrant: Entrant, generations: int) -> None:
        """Mirrored samples around a centre, which moves to the weighted mean of the better ones."""
        hard: list[int] = []
        for _ in range(generations):
            hard = [*hard, *self._confirm(entrant, failures=2)][-3:]
            size = len(entrant.candidate.knobs)
            half = entrant.step * self._random.normal(size=(min(2 + size // 2, 6), size))
            samples = np.vstack([half, -half])
            programs = [self.writer.program(self._varied(entrant.candidate, turns)) for turns in samples]
            costs = np.zeros(len(samples))
            order = np.arange(len(samples))
            # All are tried where the centre failed, and the better half on a scene or two more.
            for scenes, kept in (
                (hard[-2:], len(order)),
                ([*hard[:-2], next(self._scenes)], len(order) // 2),
            ):
                order = order[:kept]
                for at in order:
                    costs[at] += sum(self._cost(programs[at], scene) for scene in scenes)
                order = order[np.argsort(costs[order], kind="stable")]
            weights = np.log(len(order) + 0.5) - np.log(np.arange(1, len(order) + 1))
            candidate = self._varied(entrant.candidate, weights @ samples[order] / weights.sum())
            step = max(0.5, entrant.step * (0.93 if entrant.successes else 1.0))
            entrant = Entrant(candidate, self.writer.program(candidate), step=step)
        if generations:
            self._confirm(entrant, failures=2)
            self._report(entrant)

    def _report(self, entrant: Entrant) -> None:
        self._say(
            f"episode {self.used}: {entrant.candidate.label}: {entrant.successes} of {len(entrant.costs)}"
        )


def _left(distances: Floats, at_end: bool) -> float:
    """How much of the way remains, on a scale that makes much of the last part."""
    remaining = distances[-max(1, len(distances) // 20) :].mean() if at_end else distances.min()
    return min(2.0, math.log1p(remaining) / math.log1p(max(distances[0], 2.0)))
