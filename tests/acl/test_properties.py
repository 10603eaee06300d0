"""Random programs, disturbed at every tick, against the transcription and the guarantees of the language."""

import random
from collections import Counter

import pytest

import acl
from tests.acl.random_programs import nodes, random_programs
from tests.acl.robots import ROBOT
from tests.acl.transcription import Transcription

TICKS = 10
DISTURBANCES = {
    "cancel": {0: "cancel"},
    "pause": {0: "pause", 2: "resume"},
    "cancel while paused": {0: "pause", 1: "cancel", 2: "resume"},
    "pause while cancelling": {0: "cancel", 1: "pause", 2: "resume"},
    "abort": {0: "abort"},
    "fault": {0: "fault"},
    "lasting fault": dict.fromkeys(range(4), "fault"),
    "fault while cancelling": {0: "cancel", 1: "fault"},
    "short pause": {0: "pause", 1: "resume"},
}


class Driver:
    """Answers goals early, late, twice or never, and checks what a real driver relies on."""

    def __init__(self):
        self.actuators, self.wanted, self.answers, self.sent_by = {}, set(), {}, {}

    def results(self, rng, eagerness):
        results = {}
        for goal in range(1, len(self.actuators) + 3):
            if rng.random() < eagerness:
                outcomes = ["success", "success", "odd" if goal in self.wanted else "cancelled"]
                results[goal] = acl.Result(rng.choice(outcomes), {"at": 100 * goal + rng.randrange(100)})
                if goal in self.actuators:
                    self.answers.setdefault(goal, (results[goal].outcome, goal in self.wanted))
        return results

    def unanswered(self):
        return {goal: actuator for goal, actuator in self.actuators.items() if goal not in self.answers}

    def record(self, run, commands):
        for actuator, command in commands.items():
            assert all(goal == command.goal for goal, busy in self.unanswered().items() if busy == actuator)
            if command.goal in self.actuators:
                assert command.goal in self.wanted and command.goal not in self.answers
            elif command.goal is not None:
                self.actuators[command.goal] = actuator
        self.wanted = {command.goal for command in commands.values()} - {None}
        assert not (run.paused and commands)
        for event in run.events:
            earlier = self.answers.get(self.sent_by.get(event.id))
            if event.kind == "goal":
                if event.id in self.sent_by:
                    assert ROBOT.skills[event.name].resumable and not earlier[1]
                self.sent_by[event.id] = event.goal
            elif event.kind == "stop" and event.subject == "skill" and event.outcome in ("success", "odd"):
                assert earlier == (event.outcome, True)
        assert run.outcome or run.goals.keys() == self.unanswered().keys()


class Ledger:
    """Checks the guarantees from a run's events and commands alone."""

    def __init__(self):
        self.open, self.asleep, self.seen, self.logs = {}, set(), set(), Counter()
        self.driver = Driver()

    def record(self, run, commands):
        self.driver.record(run, commands)
        commands = {actuator: each for actuator, each in commands.items() if each.goal is None}
        for event in run.events:
            if event.kind == "start":
                assert event.id not in self.seen
                self.seen.add(event.id)
                self.open[event.id] = event
            elif event.kind == "stop":
                assert self.open.pop(event.id).name == event.name
            elif event.kind in ("suspend", "resume"):
                assert event.id in self.open and (event.id in self.asleep) == (event.kind == "resume")
                self.asleep ^= {event.id}
            elif event.kind == "log":
                word, number = event.text.split()[:2]
                self.logs[word, number] += 1
                if word != "at":
                    entered, begun, done = (self.logs[each, number] for each in ("enter", "clean", "cleaned"))
                    assert done <= begun <= entered <= done + 1
        awake = [e.name for e in self.open.values() if e.subject == "primitive" and e.id not in self.asleep]
        assert Counter(ROBOT.actions[name].actuator for name in awake) == Counter(commands.keys())
        assert not (run.paused and commands)
        if run.outcome:
            assert not commands and not self.open

    def owes_cleanups(self):
        return any(
            self.logs["cleaned", n] != count for (word, n), count in self.logs.items() if word == "enter"
        )


def play(prepared, programs, rows, requests, limit, eagerness):
    """Gives the number of ticks that the run lasted."""
    run = prepared.start(cleanup_limit=limit)
    plain, ledger, time, lasted = Transcription(programs, limit), Ledger(), 0, 0
    rng = random.Random(len(rows) + sum(requests))
    for tick, (seconds, readings) in enumerate(rows):
        was_over = run.outcome is not None
        if requests.get(tick) == "fault":
            readings = readings | dict.fromkeys(rng.choice(["abc", "a", "b", "c"]))
        elif tick in requests:
            getattr(run, requests[tick])()
            getattr(plain, requests[tick])()
        time += seconds
        results = ledger.driver.results(rng, eagerness)
        commands = run.tick(time, readings, results)
        ledger.record(run, commands)
        logs = [event.text for event in run.events if event.kind == "log"]
        expected = plain.tick(seconds, readings, results)
        assert (commands, logs, run.outcome) == (expected, plain.logs, plain.outcome), (tick, run.error)
        if was_over:
            assert not run.events
            break
        lasted += 1
    assert "internal" not in (run.error or "")
    if run.outcome not in (None, "error") and "abort" not in requests.values():
        assert not ledger.owes_cleanups() and not ledger.driver.unanswered()
    return lasted


def check_seed(seed):
    rng = random.Random(seed)
    programs = random_programs(rng)
    prepared = acl.parse(acl.write(*nodes(programs))).prepare("main", ROBOT)
    rows = [
        (rng.choice([1, 1, 1, 0, 2]), {name: int(rng.random() < 0.3) for name in "abc"})
        for _ in range(2 * TICKS)
    ]
    limit = rng.choice([2, 12, 12])
    eagerness = rng.choice([0, 0.3, 0.5, 0.5, 1])
    lasted = play(prepared, programs, rows, {}, limit, eagerness)
    for tick in range(min(lasted, TICKS)):
        for steps in DISTURBANCES.values():
            requests = {tick + delay: request for delay, request in steps.items()}
            play(prepared, programs, rows, requests, limit, eagerness)
    return lasted


@pytest.mark.parametrize("first_seed", range(0, 160, 40))
def test_disturbed_at_every_tick(first_seed):
    lengths = [check_seed(seed) for seed in range(first_seed, first_seed + 40)]
    assert sum(length >= TICKS for length in lengths) >= 4


def test_a_cancelled_run_ends_however_long_its_interrupts_hold():
    for seed in range(150):
        rng = random.Random(seed)
        stuck = {name: int(rng.random() < 0.7) for name in "abc"}
        programs = random_programs(rng)
        text = acl.write(*nodes(programs)).replace(":at-most 9", "")
        prepared = acl.parse(text).prepare("main", ROBOT)
        longest = 3 * (text.count("unwind-protect") + text.count("with-interrupt") + 1)
        for cancel_at in range(1, 5):
            run, ledger = prepared.start(cleanup_limit=1), Ledger()
            for tick in range(cancel_at + longest):
                if tick == cancel_at:
                    run.cancel()
                readings = {name: int(rng.random() < 0.3) for name in "abc"}
                results = ledger.driver.results(rng, 0.5)
                ledger.record(run, run.tick(tick, readings if tick < cancel_at else stuck, results))
            assert run.outcome, (seed, cancel_at)


def scatter(node, rng, comments):
    """The node with comments and empty lines in any place where they can stand."""
    if not isinstance(node, acl.List):
        return node
    items = []
    for item in [*node.items, None]:
        while rng.random() < 0.08:
            comments.append(f"; note ) {len(comments)}")
            items += [acl.Blank()] * rng.randint(0, 2) + [acl.Comment(comments[-1], rng.random() < 0.5)]
        items += [] if item is None else [scatter(item, rng, comments)]
    return acl.List(tuple(items))


def test_formatting_keeps_meaning_and_comments():
    for seed in range(60):
        rng = random.Random(seed)
        definitions, comments = nodes(random_programs(rng)), []
        text = acl.write(*(scatter(node, rng, comments) for node in definitions))
        assert acl.reformat(text) == text
        ragged = "\r\n".join(" " * rng.randint(0, 9) + line.strip() for line in text.splitlines())
        assert acl.reformat(ragged) == text
        read = [node for node in acl.read(text) if isinstance(node, acl.List)]
        assert list(map(acl.one_line, read)) == list(map(acl.one_line, definitions))
        assert [line[line.index(";") :] for line in text.splitlines() if ";" in line] == comments
