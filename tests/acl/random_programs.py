"""Random programs, as the nested tuples that acl.form and the transcription both take."""

import itertools

import acl
from tests.acl.transcription import PRIMITIVES

OUTCOMES = ["success", "success", "success", "failure", "odd"]


class Generator:
    def __init__(self, rng):
        self.rng = rng
        self.programs = {}
        self.numbers = itertools.count(1)

    def test(self, timed=False):
        sensor = ("=", self.rng.choice("abc"), 1)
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
        if primitives and rng.random() < 0.6:
            primitive = (rng.choice(primitives), rng.choice([rng.randint(-1, 1), "a"]))
            return ("initiate", primitive, self.conditions("termination-conditions", 1))
        waits = [("wait", rng.randint(0, 3)), ("wait-until", self.test(timed=True))]
        return rng.choice([*waits, ("finish", rng.choice(OUTCOMES)), self.log("at")])

    def form(self, depth, primitives):
        rng = self.rng
        if depth <= 0:
            return self.leaf(primitives)

        def inner(most=1):
            return self.form(depth - rng.randint(1, most), primitives)

        match rng.randrange(12):
            case 0:
                return ("sequence", inner(2), inner(2), inner(3))
            case 1:
                tests = [rng.choice([":success", ":failure", self.test()]) for _ in range(2)]
                return ("sequence", inner(2), ("conditional", *((test, inner(2)) for test in tests)))
            case 2 | 3:
                shuffled, cut = rng.sample(primitives, len(primitives)), rng.randint(0, len(primitives))
                branches = [self.form(depth - 1, share) for share in (shuffled[:cut], shuffled[cut:])]
                return (rng.choice(["parallel", "race"]), *branches)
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
    return generator.programs


def nodes(programs):
    def written(part):
        if not isinstance(part, tuple):
            return part
        return part[1] if part[0] == "call" else tuple(map(written, part))

    return [acl.form("define-control-program", name, *written(parts)) for name, parts in programs.items()]
