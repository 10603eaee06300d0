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
from runtime.trials.falsifying.scenarios import Scenario
from runtime.trials.falsifying.search import Approach
from runtime.trials.falsifying.subject import CRASHED, Finding, Subject, true_trace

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
        lines = self._file.read().split(b"\n")[:-1]
        kept, ended = [heading], 0
        with suppress(ValueError, TypeError, AttributeError):  # a damaged line: its run is made again
            for line in lines[1:] if lines[:1] == [heading] else ():
                if isinstance(entry := json.loads(line), int):
                    ended = entry
                    continue
                approaches = {name: Approach(*each) for name, each in entry[1].pop("approaches").items()}
                self._findings[entry[0]] = Finding(**entry[1], approaches=approaches)
                kept.append(line)
                ended = 0
        if budget <= ended:
            kept, self._findings = [heading], {}
        self._file.truncate(0)
        self._write(b"\n".join(kept))

    def get(self, scenario: Scenario) -> Finding | None:
        return self._findings.get(str(scenario))

    def add(self, scenario: Scenario, finding: Finding) -> None:
        if not finding.violated and finding.outcome != CRASHED:
            self._write(json.dumps([str(scenario), vars(finding)]).encode())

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
        taken = [each.name.removeprefix("violation-") for each in self.path.glob("violation-*")]
        path = self.path / f"violation-{max(map(int, filter(str.isdecimal, taken)), default=0) + 1:03}"
        verdict = illustrated(subject.spec[formula], true_trace(header, ticks, str(path / RECORDING)))
        faults, command = tuple(map(str, scenario.faults)), subject.command(scenario)
        violation = Violation(
            formula,
            dict(scenario.parameters),
            scenario.seed,
            faults,
            scenario.limit,
            command,
            verdict.explanation,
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
