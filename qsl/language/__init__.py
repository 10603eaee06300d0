"""From QSL text to the core language: parse, gather definitions, bind to a log.

Binding needs numpy, so it is not imported here: `qsl.Formula` is the way to it.
"""

from qsl.language import syntax
from qsl.language.parser import parse_expression
from qsl.language.scope import Reader, Scope, gather, standard, whole
from qsl.language.vocabulary import KEYWORDS

__all__ = [
    "KEYWORDS",
    "Reader",
    "Scope",
    "gather",
    "parse_expression",
    "standard",
    "syntax",
    "whole",
]
