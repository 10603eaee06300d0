"""Filling a folder with trials: side by side in simulation, and one at a time on a real robot."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from acl.learn.forward import Examiner, Performer
from qsl import Error, Spec
from runtime.drivers import Driver, Options, create
from runtime.process.workers import Workers
from runtime.trials.designs import Design
from runtime.trials.folder import Entry, Settings, TrialFolder
from runtime.trials.trials import Action, Trial, Trials, digest

_BATCH = 8  # trials that a worker takes at once, since one alone is hardly worth sending


@dataclass(frozen=True)
class Campaign:
    spec: Spec
    trials: Trials
    design: Design
    folder: TrialFolder
    keep: str | None = None

    def run(self, total: int, workers: Workers, advance: Callable[[int], object]) -> Trial | None:
        """Bring the folder up to this many trials. Gives the trial that stopped it early, if one did."""
        driver = create(self.trials.robot, Options(self.trials.seed))
        if not driver.simulated and not self.trials.guards:
            raise Error(
                "babbling moves a real robot at random, so it needs --guard FILE.qsl: "
                "formulas such as always(force < 20) that stop the robot when they are violated"
            )
        if not driver.simulated and (workers.cluster or (workers.processes or 1) > 1):
            raise Error("a real robot runs one trial at a time, so it takes neither --jobs nor --cluster")
        examiner = Examiner(self.spec, [] if self.keep is None else [self.keep])
        examiner.bind(self.trials.names)  # a formula's mistakes show before anything is written or moves
        with self.folder.resumed(self._settings(), to_disk=not driver.simulated) as add:
            done = self.folder.entries()
            advance(min(len(done), total))
            if len(done) >= total:
                return None

            def upcoming() -> list[tuple[int, Action]]:
                findings = [entry.finding for entry in done]
                actions = self.design.upcoming(findings, total) if len(done) < total else []
                return list(enumerate(actions, len(done) + 1))

            source = self._simulated(upcoming, workers) if driver.simulated else self._real(upcoming, driver)
            with closing(source):
                for trial in source:
                    done.append(self._entry(trial, examiner))
                    add(done[-1], trial)
                    advance(1)
                    # A guard or the time limit only ends a simulated trial, since the next starts afresh.
                    if trial.report.outcome in (("error",) if driver.simulated else ("error", "cancelled")):
                        return trial
        return None

    def _settings(self) -> Settings:
        trials = self.trials
        performer = Performer(
            Path(os.path.relpath(trials.sources[0][0], self.folder.path)).as_posix(),
            trials.program,
            tuple(name for name, _ in trials.arguments),
            digest(text for _, text in trials.sources),
        )
        reads_task = self.keep is not None or self.design.learns
        return Settings(
            trials.robot,
            trials.seed,
            performer,
            self.spec.task.parameters,
            self.design.description,
            self.keep,
            digest(source.text for source in self.spec.sources) if reads_task else None,
            digest(text for guard in trials.guards for _, text in guard),
            trials.limit,
        )

    def _entry(self, trial: Trial, examiner: Examiner) -> Entry:
        outcome = trial.report.outcome
        kept, effects = bool(trial.ticks) and self.keep is None, {}
        if outcome == "success" and (self.keep is not None or self.design.learns):
            finding = examiner.examine(trial.action, trial.trace())
            kept = kept or bool(finding.passes)
            effects = dict(finding.effects) if kept and self.design.learns else {}
        return Entry(trial.number, trial.action, outcome, kept, effects)

    def _simulated(
        self, upcoming: Callable[[], Sequence[tuple[int, Action]]], workers: Workers
    ) -> Generator[Trial]:
        while actions := upcoming():
            batches = [actions[start : start + _BATCH] for start in range(0, len(actions), _BATCH)]
            with workers.map(self.trials.simulate, batches, name=_span) as outcomes:
                for outcome in outcomes:
                    if isinstance(outcome, Error):
                        raise outcome
                    yield from outcome

    def _real(self, upcoming: Callable[[], Sequence[tuple[int, Action]]], driver: Driver) -> Generator[Trial]:
        with driver, (loop := self.trials.loop(driver)).stopped_by_signals():
            while actions := upcoming():
                for number, action in actions:
                    if loop.interrupted:
                        raise KeyboardInterrupt
                    yield self.trials.run(loop, number, action)


def _span(batch: Sequence[tuple[int, Action]]) -> str:
    return f"trials {batch[0][0]} to {batch[-1][0]}"
