"""ACL: a small Lisp for robot controllers."""

from acl.robot import Action, Command, Robot
from qsl.errors import Error

__all__ = ["Action", "Command", "Error", "Robot"]
