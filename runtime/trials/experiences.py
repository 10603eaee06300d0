"""Finding logs to learn from, and what is known of their sensors and activities."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import acl
import qsl.traces
from acl.learn import ActivityNote, ActivityNotes, Operators, activity_call, read_model
from acl.learn.model_files import moved_file
from qsl.errors import Error
from qsl.traces import Log, Trace
from runtime.recording import IDLE, REST, Header, header_of_copy, read_header

NOTES = "activities.json"


def find_logs(paths: Iterable[Path]) -> list[Path]:
    """A model needs all its logs, so a folder with none is an error."""
    found = qsl.traces.find_logs(map(str, paths))
    for error in filter(None, found.values()):
        raise error
    return list(map(Path, found))


class Sources:
    """Reads logs for the learner. It never offers the true state that a simulator recorded."""

    def __init__(self, paths: Sequence[Path], open_logs: Callable[[Path], list[Log]]) -> None:
        self._paths, self._open_logs = paths, open_logs
        self._robot: acl.Robot | None = None

    def traces(self, advance: Callable[[], object]) -> Iterator[tuple[Trace, Sequence[str] | None]]:
        for path in self._paths:
            traces = [log.whole() for log in self._open_logs(path)]
            header = read_header(path) or header_of_copy(traces[0], path)
            self._robot = header.robot if header else self._robot
            for trace in traces:
                if header is None:
                    yield trace, None
                    continue
                is_explored = (path.parent / NOTES).exists()
                yield (
                    trace if is_explored else _with_waits_idle(trace, header.robot),
                    sensors_of(trace, header),
                )
            advance()

    def notes(self, activities: Iterable[str]) -> Mapping[str, ActivityNote]:
        """Once the traces have been read. Files are relative to the working folder."""
        notes = {}
        for folder in dict.fromkeys(path.parent for path in self._paths):
            if (folder / NOTES).exists():
                for label, note in read_model(folder / NOTES, ActivityNotes).activities.items():
                    notes[label] = _moved(note, folder, Path())
        if self._robot is None:
            return notes
        for label in {*activities} - notes.keys():
            try:
                notes[label] = ActivityNote(ends_itself(acl.parse(""), label, self._robot))
            except Error:
                notes[label] = ActivityNote(can_be_called=False)
        return notes


def sensors_of(trace: Trace, header: Header) -> list[str]:
    """A recording also has commands, what the program was doing, and perhaps a simulator's true state."""
    return [name for name in header.robot.sensors if name in trace and name not in header.truth]


def _with_waits_idle(trace: Trace, robot: acl.Robot) -> Trace:
    """A program that only waits is recorded under its own name, which would hide every coast."""
    labels = trace["activity"]
    actuators = {action.actuator for action in robot.actions.values()}
    acting = {label for name in actuators for label in labels[trace[f"command.{name}"] != REST]}
    activity = [label if label in acting else IDLE for label in labels]
    return Trace({**{name: trace[name] for name in trace}, "activity": activity}, trace.time, name=trace.name)


def ends_itself(module: acl.Module, label: str, robot: acl.Robot) -> bool:
    """Raises Error for an activity that does not pass the static checks."""
    trial = acl.write(
        acl.form("define-control-program", "<trial>", ("run-to-completion", activity_call(label)))
    )
    return bool(module.extended(trial, robot, "--activity").prepare("<trial>", robot).program.outcomes)


def relocated(model: Operators, old: Path, new: Path) -> Operators:
    """The model with its files, which were relative to one folder, relative to another."""
    moved = (replace(operator, note=_moved(operator.note, old, new)) for operator in model.operators)
    return replace(model, operators=tuple(moved))


def _moved(note: ActivityNote, old: Path, new: Path) -> ActivityNote:
    return replace(note, file=note.file and moved_file(note.file, old, new))
