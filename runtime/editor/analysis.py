"""What an editor can be told about a file, found by the languages' own checks."""

import re
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal, TypeAlias

import acl
import qsl
from acl.checks.formulas import contents
from acl.language.definitions import named_in_comment
from acl.language.vocabulary import TEST_CLAUSES, TEST_STEPS
from qsl.calculi import CALCULUS_NAMES, calculus
from qsl.errors import Diagnostic, Error, Place, Source
from qsl.language import KEYWORDS, Reader, gather, standard, syntax
from qsl.language.calls import FUNCTIONS
from qsl.traces import Names
from runtime.drivers import create, portable
from runtime.drivers.pyfile import DriverFile
from runtime.testing.syntax import named_robot, read_case

Kind: TypeAlias = Literal["keyword", "function", "value"]


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    signature: str
    help: str = ""
    place: Place | None = None


@dataclass
class Analysis:
    problems: list[Diagnostic] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)  # a later one hides an earlier one of its name
    is_whole: bool = False  # the file's own definitions could be read

    @contextmanager
    def step(self, blamed: Place | None = None) -> Iterator[None]:
        """A mistake ends this step only."""
        try:
            with _blaming(blamed):
                yield
        except Error as error:
            self.problems += error.diagnostics


@contextmanager
def _blaming(place: Place | None) -> Iterator[None]:
    """A mistake from outside the file is shown at the place that led to it."""
    try:
        yield
    except OSError as error:
        raise Error(str(error), place) from None
    except Error as error:
        raise Error.of(moved(each, place) if place else each for each in error.diagnostics) from None


def moved(problem: Diagnostic, place: Place) -> Diagnostic:
    return Diagnostic(f"{problem.place}: {problem.message}" if problem.place else problem.message, place)


@dataclass(frozen=True)
class Robots:
    """Finds the robot that a file names."""

    default: str
    runs_drivers: bool  # opening a stranger's file must not run their code

    def find(self, named: Place | None) -> acl.Robot:
        """Its files are found from the file that names it."""
        folder = Path(named.source.name).parent if named else Path()
        with chdir(folder if folder.is_dir() else "."):
            name = portable(named.text if named else self.default)
            if named and isinstance(name, DriverFile) and not self.runs_drivers:
                raise Error("not checked: if you trust this driver's code, start acl lsp with --run-drivers")
            try:
                robot = create(name).robot
            except SystemExit as error:
                raise Error(f"the driver exited: {error}") from None
            if robot.library and (library := Path(robot.library.name)).is_file():
                return replace(robot, library=Source(str(library.absolute()), robot.library.text))
        return robot


@dataclass(frozen=True)
class Language:
    name: str
    word: re.Pattern[str]
    key: Callable[[str], str]  # what makes two spellings one name
    analyse: Callable[[Source, Reader, Robots], Analysis]
    reformat: Callable[[str, str], str]


@lru_cache(maxsize=16)
def _log_names(path: Path, modified: float | None) -> Names:
    """Kept until the log changes, since a damaged or compressed bag is too slow to open for each key."""
    return qsl.open_log(path).names


def _sensors(robot: acl.Robot) -> list[Entry]:
    return [Entry(name, "value", name, robot.sensor_help.get(name, "A sensor.")) for name in robot.sensors]


def _acl_vocabulary(with_tests: bool) -> list[Entry]:
    forms = acl.FORMS | (TEST_CLAUSES | TEST_STEPS if with_tests else {})
    options = [
        Entry(option, "keyword", *each)
        for each in (acl.FORMS | acl.FUNCTIONS).values()
        for option in re.findall(r":[a-z-]+|\belse\b", each.signature)
    ]
    functions = [Entry(name, "function", *each) for name, each in acl.FUNCTIONS.items()]
    return [*options, *functions, *(Entry(name, "keyword", *each) for name, each in forms.items())]


def _analyse_acl(source: Source, read: Reader, robots: Robots) -> Analysis:
    # By pattern, since half-typed text does not parse.
    found = Analysis(entries=_acl_vocabulary(with_tests="define-test" in source.text.casefold()))
    robot, module = None, acl.parse("")
    with found.step():
        module = acl.parse(source.text, source.name, read)
        found.is_whole = True
    named = named_in_comment(source, ";", "robot")
    with found.step():
        named = named or next(filter(None, map(_robot_clause, module.tests)), None)
    with found.step(named):
        robot = robots.find(named)
        found.entries += _sensors(robot)
        for name, action in robot.activities.items():
            found.entries.append(Entry(name, "function", robot.signature(name), action.help))
        found.entries += map(_acl_entry, module.visible(robot).values())
    found.entries += map(_acl_entry, module.definitions.values())
    with found.step():
        if robot and not found.problems:
            if module.definitions:
                module.check(robot)
            _check_tests(found, module, robot, robots)
    return found


def _robot_clause(test: acl.Definition) -> Place | None:
    name = named_robot(test)
    return contents(name) if name else None


def _check_tests(found: Analysis, module: acl.Module, usual_robot: acl.Robot, robots: Robots) -> None:
    """What `acl test` would refuse before the first tick. Tests share robots and programs, for speed."""
    by_name = {"": usual_robot}

    @cache
    def prepared(program: str | None, robot: str) -> acl.Prepared:
        return module.prepare(program, by_name[robot])

    for test in module.tests:
        with found.step():
            clause = _robot_clause(test)
            robot = clause.text if clause else ""
            if robot not in by_name:
                with _blaming(clause):
                    by_name[robot] = robots.find(clause)
            case = read_case(test, module, by_name[robot])
            with _blaming(test.place):
                prepared(case.program, robot).start(case.arguments)


def _acl_entry(definition: acl.Definition) -> Entry:
    kind: Kind = "value" if definition.kind in ("constant", "variable", "formula") else "function"
    return Entry(definition.name, kind, definition.signature, definition.help, definition.place)


def _qsl_vocabulary() -> list[Entry]:
    entries = [Entry(word, "keyword", *about) for word, about in KEYWORDS.items()]
    entries += [Entry(name, "function", each.usage, each.help) for name, each in FUNCTIONS.items()]
    for name in CALCULUS_NAMES:
        kind = calculus(name)
        signature = f"{name}{{RELATIONS}}({', '.join('abc'[: kind.arity])})"
        entries.append(Entry(name, "function", signature, f"Relations: {', '.join(kind.relations)}."))
    return entries + [_qsl_entry(each) for name, each in standard().definitions.items() if name[0] != "_"]


def _analyse_qsl(source: Source, read: Reader, robots: Robots) -> Analysis:
    found = Analysis()
    found.entries += _qsl_vocabulary()
    names, log, robot = None, named_in_comment(source, "#", "log"), named_in_comment(source, "#", "robot")
    with found.step(log or robot):
        if log:
            path = Path(source.name).parent / log.text
            names = _log_names(path, path.stat().st_mtime if path.exists() else None)
            found.entries += [Entry(_as_typed(name), "value", name, f"In {log.text}.") for name in names.all]
            found.entries += _variables(source, names)
        else:
            sensors = _sensors(robots.find(robot))
            found.entries += [Entry(_as_typed(each.name), "value", each.name, each.help) for each in sensors]
    with found.step():
        scope = gather(source, read)
        found.entries += map(_qsl_entry, scope.definitions.values())
        found.is_whole = True
        spec = qsl.Spec(scope)
        for formula in (*spec.values(), *spec.metrics.values()):
            with found.step():
                if names:
                    formula.bind(names)
    return found


def _variables(source: Source, names: Names) -> Iterator[Entry]:
    """The fields of each quantifier's variable, found by pattern since half-typed text does not parse."""
    lists: dict[str, str] = {}
    for match in re.finditer(r"\(\s*([^\W\d]\w*)\s+in\s+(\w+)([\w.]*)", source.text):
        variable, head, rest = match.groups()
        path = lists[variable] = lists.get(head, head) + rest
        place = Place(source, *match.span(1))
        yield Entry(variable, "value", f"{variable} in {head}{rest}", "Each entry in turn.", place)
        for name in names.within(path):
            field = ".".join(_as_typed(name).split(".")[path.count(".") + 1 :])
            yield Entry(f"{variable}.{field}", "value", name, f"A field of {variable}.", place)


def _as_typed(column: str) -> str:
    plain = re.sub("[- ]", "_", column.lstrip("/")).replace("/", ".")
    return plain if re.fullmatch(r"[^\W\d]\w*(\.\w+)*", plain) else f"`{column}`"


def _qsl_entry(definition: syntax.Definition) -> Entry:
    place = definition.place
    above = re.search(
        r"(?:^ *#.*\n)+\Z", place.source.text[max(0, place.start - 2000) : place.start], re.MULTILINE
    )
    help = " ".join(line.lstrip("# ") for line in above[0].splitlines()) if above else ""
    kind: Kind = "function" if definition.kind == "relation" else "value"
    return Entry(str(definition.name), kind, place.text, help, definition.name.place)


LANGUAGES = {
    ".acl": Language("acl", re.compile(r'[^\s()";]+'), str.casefold, _analyse_acl, acl.reformat),
    ".qsl": Language("qsl", re.compile(r"[\w.]+"), str, _analyse_qsl, qsl.reformat),
}
