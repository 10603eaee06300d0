"""`--robot FILE.py:CLASS`: a driver in a Python file that has not been installed."""

from __future__ import annotations

import re
import sys
import traceback
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from zlib import crc32

from qsl.errors import Error, Source, suggestion
from runtime.drivers.driver import Driver

_SPELLING = re.compile(r"(?P<path>.+?\.py)(:(?P<name>[^:]*)(:(?P<argument>.*))?)?", re.IGNORECASE)


class DriverFile(str):
    """The robot's name, which pickles with the file's text, so that a worker elsewhere needs no file."""

    path: Path
    text: str

    @staticmethod
    def of(robot: str) -> DriverFile | None:
        if isinstance(robot, DriverFile):
            return robot
        if not (spelling := _SPELLING.fullmatch(robot)):
            return None
        named = DriverFile(robot)
        named.path, named.text = Path(spelling["path"]).absolute(), Source.read(spelling["path"]).text
        return named

    def __eq__(self, other: object) -> bool:
        """A worker that outlives an edit must not answer from its caches."""
        return super().__eq__(other) is True and getattr(other, "text", self.text) == self.text

    __hash__ = str.__hash__

    def load(self) -> tuple[type[Driver], str]:
        """The class, and the argument to make it with."""
        spelling = _SPELLING.fullmatch(self)
        assert spelling is not None
        file, name = spelling["path"], spelling["name"] or ""
        defined = vars(_module(self.path, self.text))
        drivers = {
            key: value
            for key, value in defined.items()
            if isinstance(value, type) and issubclass(value, Driver) and value is not Driver
        }
        if name in drivers:
            if lacking := sorted(drivers[name].__abstractmethods__):
                raise Error(f"{name} in {file} needs a method {' and a method '.join(lacking)}")
            return drivers[name], spelling["argument"] or ""
        if name in defined or not drivers:
            raise Error(f"{file} has no subclass of runtime.drivers.Driver{name and f' called {name}'}")
        if not name:
            raise Error(f"name the driver's class, as in {file}:{next(iter(drivers))}")
        raise Error(
            f"{file} has no class {name}{suggestion(name, drivers) or '; it has ' + ', '.join(drivers)}"
        )


@lru_cache(maxsize=8)
def _module(path: Path, text: str) -> ModuleType:
    """It can import the modules beside it, but they hide none that is installed."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = ModuleType(f"acl_driver_{crc32(f'{path}{text}'.encode()):08x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        raise Error(f"{error.filename}:{error.lineno}: {error.msg}") from None
    except (Exception, SystemExit) as error:  # the user's own code may raise anything
        lines = [
            each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == str(path)
        ]
        raise Error(f"{path}:{lines[-1]}: {type(error).__name__}: {error}") from None
    return module
