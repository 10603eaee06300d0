"""What writes ACL: operator models, forward models and planners."""

from acl.learn.errors import UnreachableError
from acl.learn.forward import ForwardModel, ModelTree
from acl.learn.model_files import read_model, write_model
from acl.learn.operators.activities import ActivityNote, ActivityNotes, activity_call
from acl.learn.operators.clustering import cluster
from acl.learn.operators.dtw import dtw_matrix
from acl.learn.operators.experiences import cut_experiences
from acl.learn.operators.learner import learn_operators
from acl.learn.operators.model import Operators
from acl.learn.operators.planner import plan_program
from acl.learn.operators.plot import plot_operators
from acl.learn.operators.segments import Piece, fit_segments
from acl.learn.operators.summary import summarize

__all__ = [
    "ActivityNote",
    "ActivityNotes",
    "ForwardModel",
    "ModelTree",
    "Operators",
    "Piece",
    "UnreachableError",
    "activity_call",
    "cluster",
    "cut_experiences",
    "dtw_matrix",
    "fit_segments",
    "learn_operators",
    "plan_program",
    "plot_operators",
    "read_model",
    "summarize",
    "write_model",
]
