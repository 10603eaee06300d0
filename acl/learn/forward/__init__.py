"""Forward models: what an action's parameters do, and which parameters reach a goal."""

from acl.learn.forward.bootstrap import planned_actions, round_after
from acl.learn.forward.examples import Examiner, Examples, Finding, require_task, table_examples
from acl.learn.forward.fitting import Fitted, best_model, errors_on_rows_of, fit_filters, fit_model
from acl.learn.forward.model import Effect, ForwardModel, Performer, Range
from acl.learn.forward.planner import Plan, Planner
from acl.learn.forward.sampler import drawn_from
from acl.learn.forward.sensed import PlanTable, plan_table
from acl.learn.forward.tree import ModelTree, cross_validate, depth, leaves, predict
from acl.learn.forward.writing import export_model, tree_lines, write_plan, write_table

__all__ = [
    "Effect",
    "Examiner",
    "Examples",
    "Finding",
    "Fitted",
    "ForwardModel",
    "ModelTree",
    "Performer",
    "Plan",
    "PlanTable",
    "Planner",
    "Range",
    "best_model",
    "cross_validate",
    "depth",
    "drawn_from",
    "errors_on_rows_of",
    "export_model",
    "fit_filters",
    "fit_model",
    "leaves",
    "plan_table",
    "planned_actions",
    "predict",
    "require_task",
    "round_after",
    "table_examples",
    "tree_lines",
    "write_plan",
    "write_table",
]
