"""What the REPL does with its input, whether that comes from a terminal or a pipe."""

from __future__ import annotations

import inspect
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace

import acl
from acl import DEFINING_FORMS, code
from acl.engine.outline import Within
from qsl.errors import Error, suggestion
from runtime.control.event_log import EventLog, state_lines, tree_lines
from runtime.control.goals import require_stopped
from runtime.control.jobs import TYPED
from runtime.daemon import MOST_STEPS, Client
from runtime.recording import Tick
from runtime.recording.signals import as_tuples
from runtime.repl.history import History

POLL = 0.05  # seconds between looks at a form that is running


class Session:
    """Forms run one after another. Commands and expressions are answered even while one runs."""

    def __init__(self, client: Client, cleanup_limit: float = acl.CLEANUP_LIMIT) -> None:
        self.client = client
        self._cleanup_limit = cleanup_limit
        self.robot = client.header.robot
        self.script = client.loaded()
        self.paused = False
        self.finished = False
        self.question: str | None = None  # that the next input answers
        self.had_error = False
        self.was_cancelled = False  # by anything but :stop
        self.commands: dict[str, Callable[[str], None]] = {
            ":sensors": self._sensors,
            ":tree": self._tree,
            ":check": self._check,
            ":break": self._break,
            ":unbreak": self._unbreak,
            ":pause": self._pause,
            ":step": self._step,
            ":resume": self._resume,
            ":stop": self._stop,
            ":reset": self._reset,
            ":help": self._help,
            ":quit": self._quit,
        }
        self._unprinted: deque[str] = deque()
        self._waiting: deque[str] = deque()
        self._awaiting_end = False  # of a form that was typed here
        self._cancelling = False
        self._history = History(client.header)
        self._breakpoints: list[str] = []
        self._has_hit = threading.Event()  # a breakpoint
        client.follow(self._history, EventLog(self._unprinted.append), self._notice_break)

    def _notice_break(self, tick: Tick) -> None:
        if any(event["event"] == "break" for event in tick.events):
            self._has_hit.set()

    @property
    def busy(self) -> bool:
        return self._awaiting_end and not self.paused

    @property
    def has_news(self) -> bool:
        has_ended = self._awaiting_end and not self.client.running
        return bool(self._unprinted or self._has_hit.is_set() or self.client.lost or has_ended)

    def is_unfinished(self, text: str) -> bool:
        return not self.question and not text.lstrip().startswith(":") and acl.is_unfinished(text)

    def enter(self, text: str) -> None:
        self._attempt(self._answer if self.question else self._enter, text)
        self.catch_up()

    def catch_up(self) -> None:
        """Print what has happened, and go on with the input that was waiting for a form to end."""
        while True:
            ended = self._awaiting_end and not self.client.running
            if self._has_hit.is_set():
                self._has_hit.clear()
                self.paused |= self._awaiting_end
            while self._unprinted:
                print(self._unprinted.popleft())
            if ended:
                self._conclude()
            sys.stdout.flush()
            if self.client.lost:
                raise Error(self.client.lost)
            if self._awaiting_end or not self._waiting:
                return
            self._attempt(self._execute, self._waiting.popleft())

    def interrupt(self) -> None:
        """Ctrl-C: cancel the form. Abort it if that has been tried, or if its cleanups would have to wake."""
        self._waiting.clear()
        self.question = None
        gently = self.busy and not self._cancelling
        self._cancelling = self._awaiting_end
        self.client.interrupt("cancel" if gently else "abort", "Ctrl-C")

    def read_piped(self, lines: Iterable[str]) -> None:
        """Each form ends before the next line is read. Once one is cancelled, nothing more is run."""
        text = ""
        try:
            for line in lines:
                text += line.removeprefix("\ufeff")
                if not self.is_unfinished(text):
                    self.enter(text)
                    text = ""
                    self._settle()
                if self.finished or self.was_cancelled:
                    return
            self.enter(text)
            if not self.finished and (program := self._would_go_on()):
                print(f"{program} is still running; acl stop ends it")
        except UnicodeError:
            raise Error("the input is not UTF-8 text") from None
        except KeyboardInterrupt:
            self.was_cancelled = True
            self.interrupt()
            self._settle()

    def _settle(self) -> None:
        while self.busy:
            try:
                self.client.wait(POLL)
                self.catch_up()
            except KeyboardInterrupt:
                self.interrupt()

    def _attempt(self, action: Callable[[str], None], text: str) -> None:
        try:
            action(text)
        except Error as error:
            if self.client.lost:
                raise
            self._waiting.clear()
            self._complain(*map(str, error.diagnostics))

    def _complain(self, *problems: str) -> None:
        self.had_error = True
        sys.stdout.flush()
        for problem in problems:
            print(f"error: {problem}", file=sys.stderr, flush=True)

    def _enter(self, text: str) -> None:
        if text.lstrip().startswith(":"):
            name, *rest = text.strip().split(maxsplit=1)
            if name.lower() not in self.commands:
                raise Error(f"unknown command {name}{suggestion(name, self.commands) or '; try :help'}")
            self.commands[name.lower()]("".join(rest))
            return
        for piece in _pieces(text):
            if (
                self._awaiting_end
                and self.script.module.classify(piece, self.robot, self._within().names) != "form"
            ):
                self._execute(piece)
            elif self._awaiting_end and self.paused:
                raise Error("a form is paused; :resume or :stop it first")
            else:
                if self._awaiting_end:
                    print("it will run if the present form succeeds")
                self._waiting.append(piece)

    def _execute(self, text: str) -> None:
        module, within = self.script.module, self._within()
        match module.classify(text, self.robot, within.names):
            case "definitions":
                script = self.script.extended(text, self.robot)
                self.client.load(script)
                self.script = script
                new = script.module.definitions.items()
                names = [each.name for key, each in new if module.definitions.get(key) is not each]
                print(f"defined {' '.join(names) or 'nothing'}")
                if self._breakpoints:
                    self._set_breakpoints(self._breakpoints)
            case "expression":
                latest = self.client.latest
                assert latest is not None
                live = latest.variables if self.client.running else {}
                spelt = {key: each.name for key, each in module.visible(self.robot).items()}
                variables = {spelt[key]: value for key, value in live.items() if key in spelt}
                print(acl.show(module.evaluate(text, self.robot, latest.readings, variables, within)))
            case "form":
                self.client.start(
                    form=text, script=self.script, paused=self.paused, cleanup_limit=self._cleanup_limit
                )
                self._awaiting_end, self._cancelling = True, False

    def _within(self) -> Within:
        if not self.client.running:
            return Within()
        within = self.client.status()["within"]
        return Within({name: as_tuples(value) for name, value in within["names"].items()}, within["elapsed"])

    def _conclude(self) -> None:
        report = self.client.report
        assert report is not None
        report = report.despite(self.client.unstopped_goals())
        self._awaiting_end = self._cancelling = self.paused = False
        failed = report.outcome == "error"
        print(replace(report, reason="" if failed else report.reason).in_words().removeprefix(f"{TYPED}: "))
        if failed:
            self._complain(report.reason)
        if report.outcome == "cancelled":
            self.was_cancelled = True
        if report.outcome != "success" and self._waiting:
            print(f"left out the {len(self._waiting)} that followed")
            self._waiting.clear()

    def _sensors(self, part: str) -> None:
        """[TEXT]: the readings now, or those whose names have TEXT in them"""
        assert self.client.latest is not None
        readings = self.client.latest.readings
        names = [name for name in self.robot.sensors if part.casefold() in name.casefold()]
        if not names:
            raise Error(f"no sensor has {part} in its name{suggestion(part, self.robot.sensors)}")
        for name in names:
            value = readings.get(name)
            shown = "missing" if value is None else value if isinstance(value, str) else f"{value:.6g}"
            print(f"{name:{max(map(len, names))}}  {shown}")

    def _tree(self, _: str) -> None:
        """: the forms that are running, with their values, the goals and the variables"""
        status = self.client.status()
        nothing = "nothing is running" if status["state"] == "idle" else "it has not made a tick yet"
        print("\n".join(tree_lines(status["tree"])) or nothing)
        for label, line in state_lines(status):
            print(label, line)

    def _check(self, text: str) -> None:
        """FORMULA or FILE.qsl: a QSL verdict on all that has happened since the start or the last :reset"""
        if not text:
            raise Error("give a formula, as in :check always(bump == 0)")
        for line in self._history.verdicts(text, self.script.module):
            print(line)

    def _break(self, text: str) -> None:
        """[PROGRAM] [TEST]: pause when the program starts, or the test becomes true; alone, list them"""
        if text and text not in self._breakpoints:
            self._set_breakpoints([*self._breakpoints, text])
        for number, each in enumerate(self._breakpoints, 1):
            if text in ("", each):
                print(f"breakpoint {number}: {each}")
        if not self._breakpoints:
            print("there are no breakpoints")

    def _unbreak(self, which: str) -> None:
        """[N]: remove that breakpoint, or all of them"""
        numbered = enumerate(self._breakpoints, 1)
        kept = [each for number, each in numbered if which not in ("", str(number), each)]
        if which and kept == self._breakpoints:
            raise Error(f"there is no breakpoint {which}; :break lists them")
        self._set_breakpoints(kept)

    def _set_breakpoints(self, breakpoints: list[str]) -> None:
        self.client.set_breakpoints(breakpoints, self.script)
        self._breakpoints = breakpoints

    def _pause(self, _: str) -> None:
        """: rest the robot and hold the form where it is, or have the next form start paused"""
        if self.client.running:
            self.client.pause()
        self.paused = True
        require_stopped(self.client.unstopped_goals())

    def _step(self, count: str) -> None:
        """[N]: let one tick pass, or N, and pause"""
        if count and not (count.isdecimal() and len(count) < 20 and 0 < int(count) <= MOST_STEPS):
            raise Error(f":step takes a number of ticks from 1 to {MOST_STEPS}")
        self.paused |= self._awaiting_end
        self.client.step(int(count or 1))

    def _resume(self, _: str) -> None:
        """: go on after :pause, :step or a breakpoint"""
        self.paused = False
        if self.client.running:
            self.client.resume()

    def _stop(self, _: str) -> None:
        """: abort the form at once, without its cleanups"""
        self._waiting.clear()
        self.client.stop(":stop")
        self.catch_up()
        self.was_cancelled = False

    def _reset(self, _: str) -> None:
        """: put the simulator back as it began; definitions stay"""
        if self._awaiting_end:
            self._stop("")
        self.client.reset()
        self.paused = False

    def _help(self, name: str) -> None:
        """[NAME]: this list, or what a form, function, program, action or sensor is"""
        known = self.vocabulary()
        if name and name.casefold() not in known:
            raise Error(f"there is nothing called {name}{suggestion(name, known)}")
        if name:
            print("\n  ".join(filter(None, known[name.casefold()])))
            return
        print(
            "An expression prints its value, a form runs on the robot, and a definition replaces the old one."
        )
        for command, method in self.commands.items():
            arguments, _, about = (inspect.getdoc(method) or "").partition(": ")
            print(f"  {f'{command} {arguments}':27} {about}")
        print(f"  {'Ctrl-C':27} cancel the form; again, abort it")

    def _quit(self, _: str) -> None:
        """: abort the form and leave (or Ctrl-D); asks about a program that was started elsewhere"""
        if program := self._would_go_on():
            self.question = f"{program} is still running, and was not started here. Stop it? [Y/n]"
            print(self.question)
        else:
            self.finished = True

    def _would_go_on(self) -> str | None:
        """The program that leaving would not end."""
        program: str | None = None if self._awaiting_end else self.client.status()["program"]
        return program

    def _answer(self, text: str) -> None:
        """Only a plain no leaves the robot moving."""
        self.question = None
        if text.strip().casefold() in ("n", "no"):
            print("left it running; acl stop ends it")
        else:
            program = self.client.stop(":quit")
            require_stopped(self.client.unstopped_goals())
            print(f"stopped {program}" if program else "it had ended")
        self.finished = True

    def vocabulary(self) -> dict[str, acl.Builtin]:
        """Every name that can be used now, in lower case."""
        robot = self.robot
        return {
            **acl.FORMS,
            **acl.FUNCTIONS,
            **{name.casefold(): acl.Builtin(name, robot.sensor_help.get(name, "")) for name in robot.sensors},
            **{
                name.casefold(): acl.Builtin(robot.signature(name), action.help)
                for name, action in robot.activities.items()
            },
            **{
                key: acl.Builtin(each.signature, each.help)
                for key, each in self.script.module.visible(robot).items()
            },
        }


def _pieces(text: str) -> list[str]:
    """Each top-level form with the comments above it. Definitions in a row stay together, as in a file."""
    pieces: list[str] = []
    start, after_definition = 0, False
    for node in code(acl.read(text, TYPED)):
        assert node.place is not None
        is_definition = isinstance(node, acl.List) and node.head in DEFINING_FORMS
        piece, start = text[start : node.place.end], node.place.end
        if is_definition and after_definition:
            pieces[-1] += piece
        else:
            pieces.append(piece.lstrip())
        after_definition = is_definition
    return pieces
