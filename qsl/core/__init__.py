"""The core language: what a formula is once its names are resolved against a log.

The checker, the monitor and the reasoner read only this. Formulas form a graph in which a named part
is one node however often it is used, so nodes compare by identity and a walk must remember where it
has been. Times are whole microseconds. A term is a float a row, NaN where it is unknown.
"""

from qsl.core.bound import *  # noqa: F403
from qsl.core.formulas import *  # noqa: F403
from qsl.core.graph import *  # noqa: F403
from qsl.core.node import *  # noqa: F403
from qsl.core.terms import *  # noqa: F403
