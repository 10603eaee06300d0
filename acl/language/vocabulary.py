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
    ("(define-variable NAME EXPR)", "Names a value that set! can change. It is new for each run."),
    ("(define-macro (NAME PARAMETER...) TEMPLATE)", "Defines a hygienic template."),
    ("(define-test NAME CLAUSE...)", "Defines a unit test, which acl test runs."),
    ('(load "FILE")', "Adds the definitions of an .acl file or the formulas of a .qsl file."),
    ("(initiate ACTIVITY [(termination-conditions ...)])", "Runs an activity until a test holds or it ends."),
    ("(termination-conditions (OUTCOME TEST)...)", "The tests that end an initiate, tried in order."),
    ("(run-to-completion ACTIVITY)", "Runs an activity until it ends by itself."),
    ("(conditional (TEST FORM...)... [(else FORM...)])", "Runs the first clause whose test holds."),
    ("(terminate-on (OUTCOME TEST)...)", "Ends the program when a test holds, or renames its outcome."),
    ("(sequence FORM...)", "Runs forms in order, for as long as they succeed."),
    ("(finish OUTCOME EXPR...)", "Ends at once with this outcome, and these results."),
    ("(wait SECONDS)", "Succeeds once this much time has passed."),
    ("(wait-until TEST)", "Succeeds once the test holds."),
    ("(parallel [:finish-all] FORM...)", "Succeeds when all have. A failure cancels the rest, by default."),
    ("(race FORM...)", "The first form to end gives the outcome and cancels the rest."),
    ("(repeat [N] FORM...)", "Runs the body again after each success, N times or for ever."),
    ("(retry N [:on (OUTCOME...)] [:between FORM] FORM...)", "Tries up to N times, until it succeeds."),
    ("(for-each ((NAME...) LIST) FORM...)", "Runs the body once for each entry."),
    ("(log EXPR...)", "Writes an event and succeeds at once. As a value, it is the natural logarithm."),
    ("(with-timeout SECONDS FORM...)", "Cancels the body after this long, and ends with timeout."),
    ("(with-interrupt (TEST [:at-most N] HANDLER...) FORM...)", "Suspends the body while a handler runs."),
    ("(unwind-protect FORM CLEANUP...)", "Runs the cleanup once when FORM ends or is cancelled."),
    ("(let ((NAME EXPR)...) FORM...)", "Names values that are taken once, on entry."),
    ("(let* ((NAME EXPR)...) FORM...)", "A let in which each value sees the names before it."),
    ("(with-result (NAME...) ACTIVITY FORM...)", "On success, names the activity's results for the body."),
    ("(set! NAME EXPR)", "Changes a variable, and succeeds at once."),
    ("(while TEST FORM...)", "Runs the body again and again, if the test holds before each pass."),
    ("(fallback FORM...)", "Tries each form in turn, until one succeeds."),
    ("(state-machine (STATE FORM (OUTCOME STATE)...)...)", "Goes from state to state by their outcomes."),
    ("(on-missing OUTCOME FORM...)", "A missing reading cancels the body and gives this outcome."),
    # The macros of the standard library.
    ("(when TEST FORM...)", "Runs the body if the test holds, and otherwise succeeds."),
    ("(unless TEST FORM...)", "Succeeds if the test holds, and otherwise runs the body."),
    ("(check TEST [OUTCOME])", "Succeeds if the test holds, and otherwise ends with OUTCOME, or failure."),
    ("(increment! NAME [STEP])", "Adds STEP, or 1, to a variable."),
    ("(push! NAME X)", "Adds one entry at the end of the list in a variable."),
    ("(ignore-failure FORM...)", "Runs the body, and succeeds whatever its outcome."),
    ("(invert FORM...)", "Ends with failure if the body succeeds, and otherwise with success."),
    ("(every SECONDS FORM...)", "Repeats the body while it succeeds, starting at most this often."),
    ("(with-recovery N FORM RECOVERY...)", "Tries FORM up to N times, with the recovery between tries."),
)

FUNCTIONS = _table(
    ("(+ X...)", "The sum."),
    ("(- X Y...)", "X less the others; alone, its negative."),
    ("(* X...)", "The product."),
    ("(/ X Y...)", "X divided by the others; alone, its reciprocal."),
    ("(abs X)", "X without its sign."),
    ("(^ X POWER)", "X raised to a power."),
    ("(sign X)", "-1, 0 or 1."),
    ("(floor X)", "The whole number at or below X."),
    ("(ceil X)", "The whole number at or above X."),
    ("(round X)", "The nearest whole number."),
    ("(mod X Y)", "The remainder of X divided by Y, with the sign of Y."),
    ("(exp X)", "e raised to X."),
    ("(bit X N)", "Whether bit N of a whole number is set; the lowest is 0."),
    ("(min X Y...)", "The least."),
    ("(max X Y...)", "The greatest."),
    ("(sqrt X)", "The square root."),
    ("(hypot X Y...)", "The length of a vector."),
    ("(sin RADIANS)", "The sine."),
    ("(cos RADIANS)", "The cosine."),
    ("(tan RADIANS)", "The tangent."),
    ("(asin X)", "The angle of this sine, in radians."),
    ("(acos X)", "The angle of this cosine, in radians."),
    ("(wrap RADIANS)", "The same direction, from -pi up to pi."),
    ("(unwrap RADIANS)", "An angle without its jumps of a whole turn."),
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
    ("(contains TEXT PART)", "Whether the text has this part."),
    ("(number TEXT)", "The number that a text spells."),
    ("(list X...)", "A list of these entries."),
    ("(nth N LIST)", "An entry of a list; the first is 0."),
    ("(length LIST)", "The number of entries."),
    ("(append LIST X...)", "The lists joined. Any other value is one more entry."),
    ('(table "FILE" [:text (COLUMN...)] [:header TRUTH])', "The rows of a CSV file, read at loading."),
    ("(first LIST)", "The first entry."),
    ("(last LIST)", "The last entry."),
    ("(empty LIST)", "Whether the list has no entries."),
    ("(known SENSOR)", "Whether the sensor has a reading on this tick."),
    ("(rate X)", "The change of X a second since the last tick; 0 on the first."),
    ("(integral X LO HI)", "The sum of X over time, kept between LO and HI."),
    ("(held-for SECONDS TEST)", "Whether the test has held on every tick for this long."),
    ("(violated FORMULA)", "Whether a QSL formula is now certain to fail."),
    ("(satisfied FORMULA)", "Whether a QSL formula is now certain to hold."),
    ("(holds FORMULA)", "The present value of a QSL formula that has no future operator."),
    ("elapsed", "Seconds since the enclosing initiate, wait-until or program started."),
    ("pi", "Half a turn, in radians."),
    ("true", "The test that always holds."),
    ("false", "The test that never holds."),
)

TEST_CLAUSES = _table(
    ('(robot "ROBOT")', "The robot of this test, in place of the one that the file names."),
    ("(run PROGRAM) or (run (PROGRAM VALUE...))", "The program to test, and its arguments."),
    ("(limit SECONDS)", "The longest that a run may last."),
    ("(at SECONDS STEP...)", "What happens on one tick of a scripted test."),
    ("(answers SKILL RESULT...)", "Each goal gets the next result; the last repeats."),
    ("(seeds N...) or (seeds N to N)", "Runs the test on the simulator, once for each seed."),
    ("(settings (NAME NUMBER)...)", "Settings of the simulator, like --set."),
    ('(fault "FAULT")', "Injects a fault into the simulator, like --fault."),
    ("(coast SECONDS)", "How long a simulator runs on after the program, like --coast."),
    ("(outcome OUTCOME VALUE...)", "How the program must end."),
    ("(goals (SKILL VALUE...)...)", "Every goal that the program must send, in order."),
    ('(holds "FORMULA") or (holds NAME)', "A QSL formula that must hold on the run."),
)
TEST_STEPS = _table(
    ("(given (SENSOR VALUE)...)", "Readings, which last until they are changed."),
    ("(answer SKILL RESULT)", "The result of a running goal."),
    ("(expect DEED...)", "Every command, log and finish of this tick."),
    ("(cancel)", "Cancels the program, so that its cleanups run."),
    ("(abort)", "Aborts the program, with no cleanup."),
    ("(pause)", "Pauses the program."),
    ("(resume)", "Resumes a paused program."),
)

DEFINING_FORMS = (
    "define-control-program",
    "define",
    "define-variable",
    "define-macro",
    "define-test",
    "load",
)
RESERVED_VALUES = ("elapsed", "true", "false", "else")
# A definition, action or skill hides any other built-in of its name.
RESERVED_FORMS = (
    *("define-control-program", "define", "define-macro", "load", "initiate", "termination-conditions"),
    *("conditional", "terminate-on", "sequence", "finish", "wait", "wait-until", "parallel", "race"),
    *("repeat", "retry", "for-each", "log", "with-timeout", "with-interrupt", "unwind-protect", "let"),
)
