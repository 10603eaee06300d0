"""What the far Python runs first: it makes a package of the sources that came with it."""

import importlib
import importlib.util
import json
import linecache
import os
import sys
import traceback
from typing import Any

PACKAGE = "acl_bridge"


class Importer:
    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = {f"{PACKAGE}.{name}": text for name, text in sources.items()} | {PACKAGE: ""}

    def find_spec(self, name: str, *_: object) -> Any:
        loader: Any = self
        is_ours = name in self._sources
        return importlib.util.spec_from_loader(name, loader, is_package=name == PACKAGE) if is_ours else None

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        name, text = module.__name__, self._sources[module.__name__]
        linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
        exec(compile(text, name, "exec"), vars(module))


def boot(sources: dict[str, str]) -> None:
    """It never returns, or the interactive prompt would read our orders."""
    output = os.dup(1)
    os.dup2(2, 1)  # what ROS prints must not get into the reports
    os.write(output, b"\n")  # nor what a login script has printed
    try:
        sys.path[:] = [folder for folder in sys.path if folder]
        sys.meta_path.insert(0, Importer(sources))
        importlib.import_module(f"{PACKAGE}.main").main(output)
    except BaseException as error:
        traceback.print_exc()
        os.write(output, json.dumps({"fault": f"{type(error).__name__}: {error}"}).encode() + b"\n")
    finally:
        os._exit(0)
