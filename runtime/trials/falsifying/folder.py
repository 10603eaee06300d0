"""A search's folder: a folder for each violation, and a journal from which a search goes on."""

from __future__ import annotations

import fcntl
import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, ClassVar

from acl.learn import read_model, write_model
from qsl import Error
from qsl.outputs import replace_file, whole_folder
from qsl.report import html_page, illustrated
from runtime.control.faults import unfaulted
from runtime.drivers.faults import SENSOR_FAULTS, Fault
from runtime.recording import Recorder
from runtime.sim.runs import coast_note, true_table
from runtime.trials.falsifying.findings import CRASHED, Finding
from runtime.trials.falsifying.scenarios import Scenario
from runtime.trials.falsifying.subject import Subject

RECORDING, REPORT = "recording.csv", "report.html"
_JOURNAL = b"acl falsify journal "


@dataclass(frozen=True)
class Violation:
    KIND: ClassVar[str] = "violation"
    VERSION: ClassVar[int] = 1

    formula: str
    parameters: dict[str, float]
    seed: int
    faults: tuple[str, ...]
    limit: float
    command: str
    explanation: str
    confirmed: bool  # it happened again when the run was repeated
    subject: str  # a digest of what was under test

    @property
    def scenario(self) -> Scenario:
        return Scenario(self.parameters, self.seed, self.limit, tuple(map(Fault.parse, self.faults)))


class Journal:
    """The findings of runs that violated nothing. A search that is run again takes the same path."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._findings: dict[str, Finding] = {}

    def begin(self, digest: str, budget: int) -> None:
        """Keeps the runs of the same search, if it was stopped or if it is now to be longer."""
        self._file.seek(0)
        heading = _JOURNAL + digest.encode()
        first, *lines = self._file.read().split(b"\n")
        entries = lines[:-1] if first == heading else []  # what follows the last newline is torn
        # A search that ended wrote its budget last.
        if entries and entries[-1].isdigit() and budget <= int(entries[-1]):
            entries = []
        kept = [heading]
        for line in entries:
            with suppress(ValueError, TypeError, KeyError, AttributeError):  # a budget, or damage
                scenario, finding = json.loads(line)
                self._findings[scenario] = Finding.from_json(finding)
                kept.append(line)
        self._file.truncate(0)
        self._write(b"\n".join(kept))

    def get(self, scenario: Scenario) -> Finding | None:
        return self._findings.get(str(scenario))

    def add(self, scenario: Scenario, finding: Finding) -> None:
        if not finding.violated and finding.outcome != CRASHED:
            self._write(json.dumps([str(scenario), finding.to_json()]).encode())

    def end(self, budget: int) -> None:
        self._write(b"%d" % budget)

    def _write(self, line: bytes) -> None:
        self._file.write(line + b"\n")
        self._file.flush()


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def journal(self) -> Iterator[Journal]:
        """No other search can use the folder meanwhile."""
        self.path.mkdir(parents=True, exist_ok=True)
        path = self.path / "falsify.journal"
        with path.open("a+b") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                raise Error(f"another acl falsify is writing to {self.path}") from None
            file.seek(0)
            if not _JOURNAL.startswith(file.read(len(_JOURNAL))):
                raise Error(f"{path} is not a journal of acl falsify; choose another folder")
            yield Journal(file)

    def violations(self) -> dict[Path, Violation]:
        """The newest first."""
        files = sorted(self.path.glob("violation-*/violation.json"), reverse=True)
        return {file.parent: read_model(file, Violation) for file in files}

    def save(
        self,
        subject: Subject,
        digest: str,
        scenario: Scenario,
        finding: Finding,
        formula: str,
        confirmed: bool,
    ) -> tuple[Path, Violation]:
        assert finding.recording is not None
        header, ticks = finding.recording
        coast = finding.rulings[formula].coast
        if not coast:  # which could otherwise make the recording pass
            ticks = [tick for tick in ticks if round(tick.time - ticks[0].time, 6) <= finding.duration]
        path = self._next_path()
        trace = true_table(header, ticks).trace(str(path / RECORDING))
        verdict = illustrated(subject.spec[formula], trace)
        explanation = verdict.explanation
        if coast:
            explanation += f"\n{coast_note(finding.duration)}"
        faults, command = tuple(map(str, scenario.faults)), subject.command(scenario, coast)
        violation = Violation(
            formula,
            dict(scenario.parameters),
            scenario.seed,
            faults,
            scenario.limit,
            command,
            explanation,
            confirmed,
            digest,
        )
        for earlier, saved in self.violations().items():
            if saved == violation and (earlier / RECORDING).exists():
                return earlier, saved
        recordings = {RECORDING: ticks}
        if any(fault.kind in SENSOR_FAULTS for fault in scenario.faults):
            recordings["actual.csv"] = list(map(unfaulted, ticks))
        with whole_folder(path) as draft:
            for name, rows in recordings.items():
                with Recorder(draft / name, header) as recorder:
                    for tick in rows:
                        recorder(tick)
            replace_file(draft / REPORT, html_page([verdict], [subject.spec[formula]], str(scenario)))
            script = f'#!/bin/sh\ncd {shlex.quote(str(Path.cwd()))} &&\n{command} "$@"\n'
            replace_file(draft / "repeat.sh", script)
            (draft / "repeat.sh").chmod(0o755)
            write_model(draft / "violation.json", violation)
        return path, violation

    def _next_path(self) -> Path:
        suffixes = (each.name.removeprefix("violation-") for each in self.path.glob("violation-*"))
        latest = max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=0)
        return self.path / f"violation-{latest + 1:03}"
