"""Prints a syntax tree in the one standard layout.

The layout depends only on the tree, which reading the output gives back, so formatting is idempotent.
"""

from acl.language import limits
from acl.language.parser import is_name, read
from acl.language.syntax import Blank, Comment, Keyword, List, Node, Number, String, Symbol
from qsl.errors import Error

WIDTH = 100
_FURTHEST_ALIGNMENT = 48  # beyond this column, arguments are indented instead of lined up

# For each form with a body: how many items stay on its first line.
_HEADER_LENGTHS = {
    **dict.fromkeys(("sequence", "parallel", "race", "conditional", "repeat"), 0),
    **dict.fromkeys(("termination-conditions", "terminate-on", "unwind-protect"), 0),
    **dict.fromkeys(("define-control-program", "define", "define-macro", "initiate", "retry"), 1),
    **dict.fromkeys(("for-each", "with-timeout", "with-interrupt", "let", "let*", "while"), 1),
    **dict.fromkeys(("define-variable", "on-missing", "when", "unless", "every", "with-recovery"), 1),
    **dict.fromkeys(("fallback", "state-machine", "ignore-failure", "invert"), 0),
    "with-result": 2,
    "define-test": 1,
}
_ALWAYS_BROKEN = {
    "define-test",
    "define-control-program",
    "conditional",
    "termination-conditions",
    "terminate-on",
    "state-machine",
}
_PARAGRAPHS = ("define-control-program", "define-test")
_ESCAPES = str.maketrans({'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r"})


def reformat(text: str, name: str = "<text>") -> str:
    return write(*read(text, name))


def write(*nodes: Node) -> str:
    """The text of a file that holds these nodes."""
    page = _Page()
    after_paragraph = False
    with limits.headroom():
        for node in nodes:
            if after_paragraph and not (isinstance(node, Comment) and node.trailing):
                page.item(Blank(), 0)
                after_paragraph = False
            page.item(node, 0)
            after_paragraph |= isinstance(node, List) and node.head in _PARAGRAPHS
    return "".join(f"{line}\n" for line in page.lines)


def one_line(node: Node) -> str:
    """A node without its comments or any line break of the formatter's."""

    def text(node: Node) -> str:
        return f"({' '.join([text(item) for item in node.code])})" if isinstance(node, List) else _atom(node)

    with limits.headroom():
        return text(node)


def _atom(node: Node) -> str:
    match node:
        case Number(value):
            return node.place.text if node.place else repr(float(value)).removesuffix(".0")
        case String(value):
            return node.place.text if node.place else f'"{value.translate(_ESCAPES)}"'
        case Symbol(name) | Keyword(name):
            if node.place is None and not is_name(name):
                raise Error(f"{name!r} cannot be written as a name in ACL")
            return name if isinstance(node, Symbol) else f":{name}"
    return ""


def _header_length(node: List) -> int | None:
    """How many items after the head belong on the first line of a form; None if it is no form with a body."""
    length = _HEADER_LENGTHS.get(node.head or "")
    match node.code:
        case (*_, Symbol(key="&rest"), _):  # the signature of a macro that is named like a form
            return None
        case (_, Number() | Symbol(), _, *_) if node.head == "repeat":
            return 1
        case (_, _, Keyword(), _, Keyword(), _, *_) if node.head == "retry":
            return 5
        case (_, _, Keyword(), _, *_) if node.head == "retry":
            return 3
        case (_, Keyword(), *_) if node.head == "parallel":
            return 1
    return length


def _trimmed(node: List) -> tuple[Node, ...]:
    """Its items without empty lines at either end, which the parser would not give back."""
    kept = [index for index, item in enumerate(node.items) if not isinstance(item, Blank)]
    return node.items[kept[0] : kept[-1] + 1] if kept else ()


def _flat(node: Node, room: int) -> str | None:
    """The node on one line, if it reads well so and fits."""
    if isinstance(node, Comment | Blank) or room < 0:
        return None
    if not isinstance(node, List):
        text = _atom(node)
        return text if len(text) <= room and "\n" not in text else None
    header, items = _header_length(node), _trimmed(node)
    if header is not None and (node.head in _ALWAYS_BROKEN or len(items) > header + 2):
        return None
    parts = []
    room -= 1
    for item in items:
        part = _flat(item, room - 1)
        if part is None:
            return None
        parts.append(part)
        room -= len(part) + 1
    return f"({' '.join(parts)})"


def _layout(node: List, column: int) -> tuple[int, int]:
    """How many items follow the head on a broken list's first line, and the indent of the rest."""
    if (header := _header_length(node)) is not None:
        return header, column + 2
    if node.head is None:
        options = [index for index, item in enumerate(node.code) if index and isinstance(item, Keyword)]
        return (options[0] + 1 if options else 0), column + 1
    aligned = column + len(node.head) + 2
    if aligned > _FURTHEST_ALIGNMENT or node.head == "else":
        return 0, min(column + 2, WIDTH)
    return 1, aligned


class _Page:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._in_comment = False
        self._owes_blank = False

    def item(self, node: Node, indent: int, same_line: bool = False, closers: int = 0) -> None:
        """Add a node, leaving room for the `closers` parentheses that will follow it."""
        if isinstance(node, Blank):
            self._owes_blank = bool(self.lines)
        elif isinstance(node, Comment):
            self._comment(node, indent)
        else:
            if not same_line or self._in_comment or self._owes_blank:
                self._new_line(indent)
            elif not self.lines[-1].endswith("("):
                self.lines[-1] += " "
            if not isinstance(node, List):
                self.lines[-1] += _atom(node)
            elif text := _flat(node, WIDTH - self._column() - closers):
                self.lines[-1] += text
            else:
                self._broken(node, closers)

    def _column(self) -> int:
        return len(self.lines[-1].rpartition("\n")[2])

    def _new_line(self, indent: int) -> None:
        if self._owes_blank:
            self.lines.append("")
        self.lines.append(" " * indent)
        self._in_comment = self._owes_blank = False

    def _comment(self, comment: Comment, indent: int) -> None:
        for line in comment.text.replace("\r", "\n").split("\n"):
            if comment.trailing and self.lines and not self._in_comment and not self._owes_blank:
                self.lines[-1] += "  "
            else:
                self._new_line(indent)
            self.lines[-1] += (line if line.startswith(";") else f"; {line}").rstrip()
            self._in_comment = True

    def _broken(self, node: List, closers: int) -> None:
        header, indent = _layout(node, self._column())
        self.lines[-1] += "("
        only_atoms = node.head not in _HEADER_LENGTHS and not any(isinstance(x, List) for x in node.items)
        written, items = 0, _trimmed(node)
        for index, item in enumerate(items):
            after = closers + 1 if index == len(items) - 1 else 0
            fills = only_atoms and _flat(item, WIDTH - self._column() - 1 - after) is not None
            self.item(item, indent, written <= header or fills, after)
            written += not isinstance(item, Comment | Blank)
        if self._in_comment:
            self._new_line(indent)
        self.lines[-1] += ")"
