"""The manual's table of behaviour tree nodes: it is complete, and each ACL form in it runs."""

import inspect
import re

import py_trees

from runtime.control.jobs import Job, Script
from runtime.control.loop import Loop
from runtime.drivers import create
from tests.runtime.bench import ROOT

PAGE = (ROOT / "docs" / "behaviour-trees.md").read_text()


def test_every_node_of_py_trees_is_there():
    modules = (py_trees.composites, py_trees.decorators, py_trees.behaviours, py_trees.timers)
    nodes = {
        name
        for module in modules
        for name, node in inspect.getmembers(module, inspect.isclass)
        if issubclass(node, py_trees.behaviour.Behaviour)
    }
    assert {name for name in nodes if f"`{name}`" not in PAGE} == {"Composite", "Decorator"}


def test_each_form_runs():
    forms = re.findall(r"`(\([^`]+\))`", PAGE)
    with create("sim:pioneer:walls") as driver:
        script = Script().extended(re.search(r"```acl.*?\n(.*?)```", PAGE, re.DOTALL)[1], driver.robot)
        reports = {form: Loop(driver).run(Job(script, form=f"(with-timeout 3 {form})")) for form in forms}
    assert len(reports) > 40
    assert {form: report.reason for form, report in reports.items() if report.outcome == "error"} == {}
