"""What writes ACL: operator models, forward models and planners."""

from acl.learn.operators.clustering import cluster
from acl.learn.operators.dtw import dtw_matrix
from acl.learn.operators.segments import Piece, fit_segments

__all__ = ["Piece", "cluster", "dtw_matrix", "fit_segments"]
