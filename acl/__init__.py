"""ACL: a small Lisp for robot controllers."""

from acl.definitions import Definition, Parameter, Read, reader
from acl.formatter import one_line, reformat, write
from acl.interpreter import Run
from acl.module import CLEANUP_LIMIT, Module, Prepared, load, parse
from acl.parser import is_name, is_unfinished, literal, read
from acl.robot import Action, Command, Commands, Readings, Robot
from acl.syntax import Blank, Comment, Keyword, List, Node, Number, String, Symbol, Value, code, form, show
from acl.vocabulary import DEFINING_FORMS, FORMS, FUNCTIONS, RESERVED_VALUES, Builtin
from acl.watch import Watch, Watcher
from acl.world import Event
from qsl.errors import Error

__all__ = [
    "CLEANUP_LIMIT",
    "DEFINING_FORMS",
    "FORMS",
    "FUNCTIONS",
    "RESERVED_VALUES",
    "Action",
    "Blank",
    "Builtin",
    "Command",
    "Commands",
    "Comment",
    "Definition",
    "Error",
    "Event",
    "Keyword",
    "List",
    "Module",
    "Node",
    "Number",
    "Parameter",
    "Prepared",
    "Read",
    "Readings",
    "Robot",
    "Run",
    "String",
    "Symbol",
    "Value",
    "Watch",
    "Watcher",
    "code",
    "form",
    "is_name",
    "is_unfinished",
    "literal",
    "load",
    "one_line",
    "parse",
    "read",
    "reader",
    "reformat",
    "show",
    "write",
]
