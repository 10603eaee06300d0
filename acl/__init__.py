"""ACL: a small Lisp for robot controllers."""

from acl.engine.coverage import Branch, Coverage
from acl.engine.interpreter import Run
from acl.engine.watch import Watch, Watcher
from acl.engine.world import Event
from acl.language.definitions import Definition, Parameter, Read, reader
from acl.language.formatter import one_line, reformat, write
from acl.language.parser import is_name, is_unfinished, literal, read
from acl.language.syntax import (
    Blank,
    Comment,
    Keyword,
    List,
    Node,
    Number,
    String,
    Symbol,
    Value,
    code,
    form,
    show,
)
from acl.language.vocabulary import DEFINING_FORMS, FORMS, FUNCTIONS, RESERVED_FORMS, RESERVED_VALUES, Builtin
from acl.module import CLEANUP_LIMIT, Module, Prepared, load, parse
from acl.robot import Action, Command, Commands, Readings, Result, Results, Robot, Skill
from qsl.errors import Error

__all__ = [
    "CLEANUP_LIMIT",
    "DEFINING_FORMS",
    "FORMS",
    "FUNCTIONS",
    "RESERVED_FORMS",
    "RESERVED_VALUES",
    "Action",
    "Blank",
    "Branch",
    "Builtin",
    "Command",
    "Commands",
    "Comment",
    "Coverage",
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
    "Result",
    "Results",
    "Robot",
    "Run",
    "Skill",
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
