"""Training: the learner's programs are run as trials, and its answer is tested on episodes of its own."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

import qsl
from acl import learn
from acl.learn.control.controls import Controls
from acl.learn.control.design import Design
from acl.learn.control.experience import Episode
from acl.learn.control.goals import read_goal
from acl.learn.control.planned import Planned, plain_goal
from acl.learn.control.programs import PROGRAM, Task
from acl.learn.control.search import Search
from acl.learn.control.terms import names_in
from acl.learn.operators.timing import DURATION, PAUSE
from qsl import Error, Spec, Trace
from runtime.control.report import Report
from runtime.process.workers import Workers
from runtime.recording import Tick
from runtime.trials.episodes import EpisodeFolder
from runtime.trials.experiences import Sources
from runtime.trials.exploring import Exploration, basic_activities, in_exploring_world, rare_causes
from runtime.trials.runner import ProgramTrial, Result, Runner

GOOD_RATE = 0.8
MOST_TESTS = 50
MOST_TICKS = 100_000
_FIRST_TEST = 1_000_000  # far beyond any scene that is learned from
_REAL_STRENGTH = 0.5
_MOST_ACTIVITIES = 5  # in an episode of exploring them
_ROUND = 12  # such episodes, between looks at what they showed


class HaltedError(Exception):
    """A real robot was stopped, by a guard or a fault."""

    def __init__(self, report: Report) -> None:
        self.report = report


@dataclass(frozen=True)
class Trained:
    program: str
    label: str
    learned_from: int
    successes: int
    tests: int
    head_starts: int  # successes that began at the goal
    # A simulator draws its starts, but a real robot is at the goal because the last episode left it there.
    counts_head_starts: bool
    resumed: int  # episodes that were read from the folder

    @property
    def is_good(self) -> bool:
        return self.tests > 0 and self.successes >= GOOD_RATE * self.tests

    def summary(self) -> dict[str, object]:
        counts = {"learned_from": self.learned_from, "successes": self.successes, "tests": self.tests}
        return {"design": self.label, **counts, "passed": self.is_good}

    def in_words(self) -> str:
        if not self.tests:
            return f"is untested, since all {self.head_starts} episodes of its test began at the goal"
        interval = binomtest(self.successes, self.tests).proportion_ci(method="wilson")
        rate = (
            f"succeeded in {self.successes} of {self.tests} episodes that it did not learn from: "
            f"{self.successes / self.tests:.0%} (95% interval {interval.low:.0%} to {interval.high:.0%})"
        )
        which = "of those" if self.counts_head_starts else "others"
        return f"{rate}; {self.head_starts} {which} began at the goal" if self.head_starts else rate


def train(
    spec: Spec,
    runner: Runner,
    episodes: int,
    limit: float,
    folder: Path,
    say: Callable[[str], object] = lambda text: None,
    advance: Callable[[], object] = lambda: None,
) -> Trained | None:
    """Run at most so many episodes, the test included. None means that there was nothing to try."""
    runner.require_safe(Workers(1))
    task = task_of(spec, runner, limit)
    with closing(_Trials(spec, task, runner, folder, say, advance)) as trials:
        search = Search(task, trials, episodes - min(MOST_TESTS, math.ceil(episodes / 5)), runner.seed, say)
        if (best := search.run()) is None:
            return None
        program = search.writer.program(best.candidate)
        tests = min(MOST_TESTS, episodes - search.used)
        tested = (trials.run(program, _FIRST_TEST + number) for number in range(tests))
        successes = [episode for episode in tested if episode.succeeded]
    head_starts, is_simulated = sum(map(search.begins_at_goal, successes)), runner.driver().simulated
    uncounted = 0 if is_simulated else head_starts
    trained = Trained(
        program,
        best.candidate.label,
        learned_from=search.used,
        successes=len(successes) - uncounted,
        tests=tests - uncounted,
        head_starts=head_starts,
        counts_head_starts=is_simulated,
        resumed=trials.resumed,
    )
    heading = [
        *task.goal.text,
        f"Written by acl train from {search.used} episodes of {task.seconds:g} s: {trained.label}. "
        f"It {trained.in_words()}.",
    ]
    return replace(trained, program=search.writer.program(best.candidate, heading))


def task_of(spec: Spec, runner: Runner, limit: float) -> Task:
    driver = runner.driver()
    seconds = min(limit, driver.longest_episode)
    ticks = math.floor(seconds / driver.period + 1e-6)
    if not 2 <= ticks <= MOST_TICKS:
        raise Error(
            f"--limit {limit:g} is {ticks:,} ticks of this robot, and an episode has from 2 to {MOST_TICKS:,}"
        )
    goal = read_goal(spec, driver.robot, driver.period)
    return Task(goal, driver.robot, Controls(driver.robot), driver.period, ticks)


@dataclass(frozen=True)
class _Try(ProgramTrial):
    def recorded(self, tick: Tick) -> Tick:
        return tick._replace(truth={}, events=())


class _Trials:
    """Runs the search's programs, one at a time, since each depends on how the last went."""

    def __init__(
        self,
        spec: Spec,
        task: Task,
        runner: Runner,
        folder: Path,
        say: Callable[[str], object],
        advance: Callable[[], object],
    ) -> None:
        self._spec, self._task, self._runner, self._say, self._advance = spec, task, runner, say, advance
        self._driver = driver = runner.driver()
        self.strength = 1.0 if driver.simulated else _REAL_STRENGTH
        self.resumed = 0
        file = Path(runner.robot.rpartition(":")[2])
        conditions = [
            [runner.robot, runner.seed, driver.robot.to_data(), driver.period, task.ticks],
            file.read_text(errors="replace") if file.suffix == ".toml" and file.is_file() else "",
            [[text for _, text in guard] for guard in runner.guards],
            [source.text for source in spec.sources],
            *filter(None, [driver.environment_code, sorted(runner.settings.items())]),
        ]
        self._folder = EpisodeFolder(folder, json.dumps(conditions))
        self._tripped: dict[str, Episode] = {}  # programs that a guard stopped on a real robot
        self._waiting: list[list[_Try]] = []
        self._results: Generator[Result[_Try]] | None = None

    def close(self) -> None:
        if self._results:
            self._results.close()
        self._results = None

    def run(self, program: str, scene: int) -> Episode:
        # A simulator may have been edited since, and the rate must be that of the one that there is now.
        is_reusable = scene < _FIRST_TEST or not self._driver.simulated
        if program in self._tripped and scene < _FIRST_TEST:
            episode = self._tripped[program]
        elif is_reusable and (kept := self._folder.get(program, scene)):
            episode = kept
            self.resumed += 1
        else:
            episode = self._perform(program, scene)
        if episode.was_stopped and not self._driver.simulated:
            self._tripped[program] = episode
        self._advance()
        return episode

    def _perform(self, program: str, scene: int) -> Episode:
        # The program ends itself at the limit. The trial's own is only in case it does not.
        limit = self._task.seconds + 2 * self._task.period
        self._waiting.append([_Try(scene, (("train.acl", program),), PROGRAM, {}, limit)])
        self._results = self._results or self._runner.run(iter(self._waiting.pop, None), Workers(1))
        result = next(self._results)
        if result.halts:
            self.close()
        if result.halts and not self._driver.simulated:
            # It is kept so that resuming does not do the same again, unless the guard was violated already.
            if "is violated" in result.report.reason and len(result.ticks) > 1:
                self._folder.put(program, scene, self._episode(result))
            raise HaltedError(result.report)
        self._folder.put(program, scene, episode := self._episode(result))
        return episode

    def _episode(self, result: Result[_Try]) -> Episode:
        task, report, scene = self._task, result.report, result.trial.number
        readings = {
            name: np.array([_number(tick.readings.get(name)) for tick in result.ticks])
            for name in task.robot.sensors
            if name not in self._driver.text_sensors
        }
        texts = {
            name: [tick.readings.get(name) for tick in result.ticks] for name in self._driver.text_sensors
        }
        trace = Trace(readings | texts, [tick.time for tick in result.ticks], name=f"episode {scene}")
        commands = np.array([task.controls.vector(tick.commands) for tick in result.ticks])
        holds = all(formula.check(trace).holds for formula in self._spec.values())
        was_stopped = report.outcome == "cancelled" and report.reason != self._driver.ran_out
        return Episode(readings, commands, report.outcome, holds, was_stopped)

    def has_activities(self) -> bool:
        task = self._task
        is_discrete = any(control.parameter is None for control in task.controls.all)
        return bool(task.robot.library or is_discrete) and plain_goal(task.goal) is not None

    def activities(self, episodes: int) -> Iterator[Design]:
        """What `acl explore`, `acl learn` and `acl plan` do."""
        self.close()
        runner, task = in_exploring_world(self._runner), self._task
        folder = self._folder.path / f"activities-{self._folder.digest('')}"
        labels = basic_activities(task.robot)
        steps = max(1, min(_MOST_ACTIVITIES, int(task.seconds / (DURATION[1] + PAUSE))))
        exploration = Exploration(runner, folder, labels, (), steps, {}, task.seconds, PAUSE)
        traces = self._explored(exploration, episodes)
        try:
            experiences = learn.cut_experiences(traces)
            model = learn.learn_operators(experiences, notes=exploration.load()[1])
            for nudge in (None, *labels):
                yield Planned(model, plain_goal(task.goal) or "", nudge)
        except Error as reason:
            self._say(f"no plan: {reason}")

    def _explored(self, exploration: Exploration, episodes: int) -> list[tuple[Trace, Sequence[str] | None]]:
        """In rounds, each of which favours the activities that have had a rare effect on the goal."""
        folder = exploration.folder
        logs: list[tuple[Trace, Sequence[str] | None]] = []
        named = names_in(*(stage.test for stage in self._task.goal.stages))
        sensors = [name for name in named if name not in self._driver.text_sensors]
        self.resumed += min(episodes, len(list(folder.glob("episode-*.csv"))))
        for first in range(0, episodes, _ROUND):
            last = min(first + _ROUND, episodes)
            if (missing := last - len(list(folder.glob("episode-*.csv")))) > 0:
                favoured = rare_causes([trace for trace, _ in logs], sensors, exploration.activities)
                if stopped := replace(exploration, favoured=favoured).run(missing, Workers(1), self._advance):
                    raise HaltedError(stopped)
            paths = sorted(folder.glob("episode-*.csv"))[first:last]
            logs += Sources(paths, lambda path: [qsl.open_log(path)]).traces(lambda: None)
        return logs


def _number(reading: object) -> float:
    return reading if isinstance(reading, float) and math.isfinite(reading) else math.nan
