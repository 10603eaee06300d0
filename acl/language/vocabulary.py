"""The built-in names, as the checker, the REPL and an editor describe them."""

from typing import NamedTuple


class Builtin(NamedTuple):
    signature: str
    help: str


def _table(*entries: tuple[str, str]) -> dict[str, Builtin]:
    return {signature.strip("()").split()[0]: Builtin(signature, text) for signature, text in entries}


FORMS = _table(
    ("(define-control-program (NAME PARAMETER...) FORM...)", "Defines a program."),
    ("(define NAME EXPR)", "Names a constant or, with (NAME PARAMETER...), a function."),
    ("(define-macro (NAME PARAMETER...) TEMPLATE)", "Defines a hygienic template."),
    ('(load "FILE")', "Adds the definitions of an .acl file or the formulas of a .qsl file."),
    ("(initiate ACTIVITY [(termination-conditions ...)])", "Runs an activity until a test holds or it ends."),
    ("(termination-conditions (OUTCOME TEST)...)", "The tests that end an initiate, tried in order."),
    ("(run-to-completion ACTIVITY)", "Runs an activity until it ends by itself."),
    ("(conditional (TEST FORM...)... [(else FORM...)])", "Runs the first clause whose test holds."),
    ("(terminate-on (OUTCOME TEST)...)", "Ends the program when a test holds, or renames its outcome."),
    ("(sequence FORM...)", "Runs forms in order, for as long as they succeed."),
    ("(finish OUTCOME)", "Ends at once with this outcome."),
    ("(wait SECONDS)", "Succeeds once this much time has passed."),
    ("(wait-until TEST)", "Succeeds once the test holds."),
    ("(parallel FORM...)", "Succeeds when all have; any other outcome cancels the rest."),
    ("(race FORM...)", "The first form to end gives the outcome and cancels the rest."),
    ("(repeat [N] FORM...)", "Runs the body again after each success, N times or for ever."),
    ("(retry N [:on (OUTCOME...)] FORM...)", "Tries the body up to N times, until it succeeds."),
    ("(for-each ((NAME...) (VALUES...)) FORM...)", "Runs the body once for each entry."),
    ("(log EXPR...)", "Writes an event and succeeds at once."),
    ("(with-timeout SECONDS FORM...)", "Cancels the body after this long, and ends with timeout."),
    ("(with-interrupt (TEST [:at-most N] HANDLER...) FORM...)", "Suspends the body while a handler runs."),
    ("(unwind-protect FORM CLEANUP...)", "Runs the cleanup once when FORM ends or is cancelled."),
    ("(let ((NAME EXPR)...) FORM...)", "Names values that are taken once, on entry."),
)

FUNCTIONS = _table(
    ("(+ X...)", "The sum."),
    ("(- X Y...)", "X less the others; alone, its negative."),
    ("(* X...)", "The product."),
    ("(/ X Y...)", "X divided by the others; alone, its reciprocal."),
    ("(abs X)", "X without its sign."),
    ("(min X Y...)", "The least."),
    ("(max X Y...)", "The greatest."),
    ("(sqrt X)", "The square root."),
    ("(hypot X Y...)", "The length of a vector."),
    ("(sin RADIANS)", "The sine."),
    ("(cos RADIANS)", "The cosine."),
    ("(atan2 Y X)", "The direction of a vector, in radians."),
    ("(degrees RADIANS)", "An angle in degrees."),
    ("(radians DEGREES)", "An angle in radians."),
    ("(wrap-degrees DEGREES)", "The same direction, from -180 up to 180."),
    ("(clamp X LO HI)", "X, kept between LO and HI."),
    ("(= X Y...)", "Whether all are equal: numbers, strings or tests."),
    ("(/= X Y)", "Whether the two differ."),
    ("(< X Y...)", "Whether each is less than the next."),
    ("(<= X Y...)", "Whether each is at most the next."),
    ("(> X Y...)", "Whether each is greater than the next."),
    ("(>= X Y...)", "Whether each is at least the next."),
    ("(and TEST...)", "Whether all hold; stops at the first that does not."),
    ("(or TEST...)", "Whether any holds; stops at the first that does."),
    ("(not TEST)", "The opposite."),
    ("(if TEST THEN ELSE)", "THEN if the test holds, and otherwise ELSE."),
    ("(known SENSOR)", "Whether the sensor has a reading on this tick."),
    ("(rate X)", "The change of X a second since the last tick; 0 on the first."),
    ("(integral X LO HI)", "The sum of X over time, kept between LO and HI."),
    ("(held-for SECONDS TEST)", "Whether the test has held on every tick for this long."),
    ("(violated FORMULA)", "Whether a QSL formula is now certain to fail."),
    ("(satisfied FORMULA)", "Whether a QSL formula is now certain to hold."),
    ("(holds FORMULA)", "The present value of a QSL formula that has no future operator."),
    ("elapsed", "Seconds since the enclosing initiate, wait-until or program started."),
    ("true", "The test that always holds."),
    ("false", "The test that never holds."),
)

DEFINING_FORMS = ("define-control-program", "define", "define-macro", "load")
RESERVED_VALUES = ("elapsed", "true", "false", "else")
# A definition, action or skill hides any other built-in of its name.
RESERVED_FORMS = (
    *("define-control-program", "define", "define-macro", "load", "initiate", "termination-conditions"),
    *("conditional", "terminate-on", "sequence", "finish", "wait", "wait-until", "parallel", "race"),
    *("repeat", "retry", "for-each", "log", "with-timeout", "with-interrupt", "unwind-protect", "let"),
)
