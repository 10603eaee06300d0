"""Random programs, as the nested tuples that acl.form and the transcription both take."""

import itertools

import acl
from tests.acl.transcription.nodes import PRIMITIVES

OUTCOMES = ["success", "success", "success", "failure", "odd"]
SKILL_OF = {"move": "go", "turn": "aim", "grip": "lift"}  # on the same actuator


class Generator:
    def __init__(self, rng):
        self.rng = rng
        self.programs = {}
        self.numbers = itertools.count(1)

    def test(self, timed=False):
        sensor = ("=", self.rng.choice("abcn"), 1)
        choices = [sensor, ("and", sensor, ("=", self.rng.choice("abc"), 0))]
        return self.rng.choice(choices + [(">=", "elapsed", self.rng.randint(1, 4))] * 2 * timed)

    def conditions(self, head, least):
        count = self.rng.randint(least, least + 1)
        return (head, *((self.rng.choice(OUTCOMES), self.test(timed=True)) for _ in range(count)))

    def log(self, word, number=None):
        return ("log", acl.String(f"{word} {number or next(self.numbers)}"))

    def program(self, name, depth, primitives):
        declared = self.conditions("terminate-on", 0) if self.rng.random() < 0.3 else ("terminate-on",)
        if self.rng.random() < 0.3:
            declared += ((self.rng.choice(OUTCOMES), self.rng.choice([":success", ":failure"])),)
        self.programs[name] = (self.form(depth, primitives), declared)
        return ("call", name)

    def leaf(self, primitives):
        rng = self.rng
        if primitives and rng.random() < 0.4:
            return self.skill(primitives)
        if primitives and rng.random() < 0.6:
            primitive = (rng.choice(primitives), rng.choice([rng.randint(-1, 1), "a", "n"]))
            return ("initiate", primitive, self.conditions("termination-conditions", 1))
        count = ("set!", "n", ("mod", ("+", "n", 1), 2))
        waits = [("wait", rng.randint(0, 3)), ("wait-until", self.test(timed=True))]
        return rng.choice([*waits, ("finish", rng.choice(OUTCOMES)), self.log("at"), count])

    def skill(self, primitives):
        return (SKILL_OF[self.rng.choice(primitives)], self.rng.choice([7, 8, "b", "n"]))

    def producer(self, depth, primitives):
        """A form whose every success has one result."""
        rng = self.rng
        if depth <= 0:
            finish = ("sequence", ("wait", rng.randint(0, 1)), ("finish", "success", rng.choice([5, "c"])))
            return self.skill(primitives) if primitives and rng.random() < 0.8 else finish
        inner = self.producer(depth - 1, primitives)
        return rng.choice(
            [
                ("unwind-protect", inner, self.leaf(primitives)),
                ("race", inner, self.producer(0, [])),
                ("fallback", inner, self.producer(0, primitives)),
                ("with-timeout", 3, ("retry", 2, inner)),
                ("sequence", inner, ("conditional", (":failure", self.producer(0, primitives)))),
            ]
        )

    def mission_form(self, depth, primitives, inner):
        rng, name = self.rng, f"v{next(self.numbers)}"

        def using_name():
            return ("sequence", (*self.log("at"), name), inner())

        match rng.randrange(9):
            case 0:
                return ("with-result", (name,), self.producer(rng.randint(0, 2), primitives), using_name())
            case 1:
                return ("for-each", ((name,), ("list", 4, "a", "n")), using_name())
            case 2:
                return ("let*", ((f"{name}-first", rng.choice("an")), (name, f"{name}-first")), using_name())
            case 3:
                return ("while", rng.choice([self.test(), ("=", "n", 0)]), inner())
            case 4:
                return ("fallback", inner(2), inner(2), inner(3))
            case 5:
                return ("retry", rng.choice([2, 3]), ":between", inner(3), inner())
            case 6:
                return ("state-machine", *((each, inner(2), *self.transitions()) for each in ("s1", "s2")))
        return ("on-missing", rng.choice(OUTCOMES), inner())

    def transitions(self):
        tests = self.rng.sample([":success", ":failure"], self.rng.randint(0, 2))
        return [(test, self.rng.choice(["s1", "s2"])) for test in tests]

    def form(self, depth, primitives):
        rng = self.rng
        if depth <= 0:
            return self.leaf(primitives)

        def inner(most=1):
            return self.form(depth - rng.randint(1, most), primitives)

        is_mission = rng.random() < 0.35
        return (self.mission_form if is_mission else self.control_form)(depth, primitives, inner)

    def control_form(self, depth, primitives, inner):
        rng = self.rng
        match rng.randrange(12):
            case 0:
                return ("sequence", inner(2), inner(2), inner(3))
            case 1:
                tests = [rng.choice([":success", ":failure", self.test()]) for _ in range(2)]
                return ("sequence", inner(2), ("conditional", *((test, inner(2)) for test in tests)))
            case 2 | 3:
                shuffled, cut = rng.sample(primitives, len(primitives)), rng.randint(0, len(primitives))
                branches = [self.form(depth - 1, share) for share in (shuffled[:cut], shuffled[cut:])]
                return (*rng.choice([["parallel"], ["parallel", ":finish-all"], ["race"]]), *branches)
            case 4:
                return (rng.choice(["repeat", "repeat", "retry"]), rng.choice([2, 3, 99]), inner())
            case 5:
                return ("with-timeout", rng.randint(1, 5), inner())
            case 6 | 7:
                return ("with-interrupt", (self.test(), ":at-most", rng.choice([1, 9, 9]), inner(3)), inner())
            case 8:
                activity = self.program(f"p{next(self.numbers)}", depth - 1, primitives)
                return ("initiate", activity, self.conditions("termination-conditions", 0))
        number = next(self.numbers)
        body = ("sequence", self.log("enter", number), inner())
        return ("unwind-protect", body, self.log("clean", number), inner(4), self.log("cleaned", number))


def random_programs(rng, depth=4):
    generator = Generator(rng)
    generator.program("main", depth, list(PRIMITIVES))
    if rng.random() < 0.3:
        body, declared = generator.programs["main"]
        generator.programs["main"] = (("on-missing", "odd", body), declared)
    return generator.programs


def nodes(programs):
    def written(part):
        if not isinstance(part, tuple):
            return part
        return part[1] if part[0] == "call" else tuple(map(written, part))

    defined = [acl.form("define-control-program", name, *written(parts)) for name, parts in programs.items()]
    return [acl.form("define-variable", "n", 0), *defined]
