"""How a name in a formula finds its column."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from qsl.errors import Error, Place, suggestion

_UNIT = re.compile(r"\s*(\([^()]*\)|\[(?!\d+\])[^\[\]]*\])$")
_MOST_LISTED = 12
KEY_FIELDS = ("name", "key")  # of an entry that names itself
NAME_LISTS = ("name", "names", "joint_names")  # beside an array, or further up


@lru_cache(maxsize=1 << 12)
def fold(name: str) -> str:
    """A name without what matching ignores: case, a leading / or #, a unit, the kind of separator."""
    bare = _UNIT.sub("", name.strip().lstrip("/# "))
    return re.sub(r"[- ]", "_", bare.casefold()).replace("/", ".")


class Names:
    """The signals of a log or a stream. `arrays` are those of them that hold several values a row.

    If `arrays` is a mapping, it gives each one's `lists`.
    """

    def __init__(self, names: Iterable[str], arrays: Iterable[str] = (), owner: str = "the trace") -> None:
        self.arrays = frozenset(arrays)
        self._lists: Mapping[str, tuple[str, ...]] = arrays if isinstance(arrays, Mapping) else {}
        self.empty_lists: frozenset[str] = frozenset()  # whose entries' fields no row shows
        self.identities: Mapping[str, str] = {}  # by a list's folded path, the field that is its key
        self.numbered: Collection[str] = ()  # the arrays that have a column for each entry
        self.topics: Sequence[str] = ()  # the groups of signals that report together
        self.events: Collection[str] = ()  # the topics that have no fields
        self.all = tuple(dict.fromkeys([*names, *sorted(self.arrays)]))
        self.owner = owner
        self._by_folded: dict[str, list[str]] = defaultdict(list)
        for name in self.all:
            self._by_folded[fold(name)].append(name)

    def find(self, name: str, place: Place | None = None) -> str | None:
        """The log's own name for `name`, if it has one. Two matches are an error."""
        matches = self._by_folded.get(fold(name), [])
        if name in matches:
            return name
        if len(matches) > 1:
            listed = " or ".join(f"`{match}`" for match in matches)
            raise Error(f"{name} matches more than one signal of {self.owner}; write {listed}", place)
        return matches[0] if matches else None

    def require(self, name: str, place: Place | None = None) -> str:
        found = self.find(name, place)
        if found is None:
            raise Error(f"{self.owner} has no signal {name}{self._candidates(name)}", place)
        return found

    def lists(self, name: str) -> tuple[str, ...]:
        """The paths of the lists on the way to a signal, outermost first."""
        return self._lists.get(name) or ((name,) if name in self.arrays else ())

    def levels(self, name: str) -> int:
        return len(self.lists(name))

    def constants(self, name: str) -> Mapping[str, float | str]:
        """Those of the message that holds this field, or of its enum."""
        return {}

    def is_topic(self, name: str) -> bool:
        """Whether it has messages whose times can be read without their contents."""
        return False

    def within(self, group: str) -> list[str]:
        """The signals under a topic or a path: `odom.pose` has `/odom/pose/x`."""
        prefix = fold(group) + "."
        return [name for key, names in self._by_folded.items() if key.startswith(prefix) for name in names]

    def _candidates(self, name: str) -> str:
        parts = self.within(name)
        if not parts and (near := suggestion(fold(name), self._by_folded)):
            return near
        choices = parts or self._overview(name)
        more = ", ..." if len(choices) > _MOST_LISTED else ""
        return f"; it has {', '.join(choices[:_MOST_LISTED])}{more}" if choices else ""

    def _overview(self, name: str) -> Sequence[str]:
        return self.all
