"""Lets pytest collect the files that `acl test` runs. Every pytest loads it, so it imports ACL late."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from runtime.testing.finding import may_hold_tests

if TYPE_CHECKING:
    import acl
    from runtime.testing.suite import Suite


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    return AclFile.from_parent(parent, path=file_path) if may_hold_tests(file_path) else None


class AclFile(pytest.File):
    def collect(self) -> Iterator[AclTest]:
        from qsl.errors import Error
        from runtime.testing.suite import Suite

        try:
            suite = Suite(self.path)
        except Error as error:
            raise self.CollectError(str(error)) from None
        for test in suite.tests:
            yield AclTest.from_parent(self, name=test.name, suite=suite, test=test)


class AclTest(pytest.Item):
    def __init__(self, *, suite: Suite, test: acl.Definition, **node: Any) -> None:
        super().__init__(**node)
        self._suite, self._test = suite, test

    def runtest(self) -> None:
        verdict = self._suite.run(self._test)
        if verdict.outcome != "held":
            pytest.fail(verdict.explanation, pytrace=False)

    def reportinfo(self) -> tuple[Path, int | None, str]:
        place = self._test.place
        return self.path, place.line - 1 if place else None, self.name
