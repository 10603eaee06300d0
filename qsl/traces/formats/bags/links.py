"""The transforms in a bag's /tf topics, link by link, and which of them tf2 would take."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from qsl.core.channels import Transform
from qsl.errors import Error
from qsl.traces.formats.bags.jumps import is_latched
from qsl.traces.formats.bags.messages.fields import EXACT
from qsl.traces.formats.bags.storage import OUT_OF_TURN
from qsl.traces.formats.bags.topics import Topic
from qsl.traces.series import Array, Integers, Mask
from qsl.wording import counted

PARENT, CHILD = "transforms.header.frame_id", "transforms.child_frame_id"
STAMP = f"transforms.header.stamp{EXACT}"
POSE = [f"transforms.transform.translation.{axis}" for axis in "xyz"]
POSE += [f"transforms.transform.rotation.{axis}" for axis in "xyzw"]
FIELDS = (PARENT, CHILD, STAMP, *POSE)

# Foxglove's FrameTransform has the same fields by other names, and its FrameTransforms a list of those.
_FOXGLOVE = ["parent_frame_id", "child_frame_id", f"timestamp{EXACT}"]
_FOXGLOVE += [path.removeprefix("transforms.transform.") for path in POSE]
_FOXGLOVE_LAYOUTS = (_FOXGLOVE, [f"transforms.{path}" for path in _FOXGLOVE])

_NORM_TOLERANCE = 0.01  # tf2's, on a quaternion's squared length
_CACHE = 10 * 10**9  # tf2 ignores what is this much older than a link's newest transform
_LONGEST_LATE_RUN = 32


def is_static(topic: Topic) -> bool:
    return is_latched(topic.name)


def own_fields(topic: Topic) -> Sequence[str]:
    """What this topic calls each of FIELDS; none unless it has transforms."""
    is_ros = topic.stream.encoding in ("ros1", "cdr")
    for layout in [FIELDS] if is_ros else [FIELDS, *_FOXGLOVE_LAYOUTS]:
        if all(path.removesuffix(EXACT) in topic.fields for path in layout):
            return layout
    return ()


def has_transforms(topic: Topic) -> bool:
    return bool(own_fields(topic))


def entries(topic: Topic, path: str) -> Array:
    """One of FIELDS, as a list for each message."""
    stored = topic.values[own_fields(topic)[FIELDS.index(path)]]
    return stored if isinstance(stored, Array) else Array.around(stored, np.ones(len(stored), np.int64))


def topics_for(channel: Transform, topics: Sequence[Topic], owner: str) -> list[Topic]:
    """One tree's moving and static topics: those named in the call, else /tf, else the only such pair."""
    trees: dict[str, list[Topic]] = {}
    for topic in filter(has_transforms, topics):
        trees.setdefault(_tree_name(topic.name), []).append(topic)
    if named := channel.topic:
        for name in (_tree_name(named), _tree_name(f"{named.rstrip('/')}/tf")):
            if name in trees:
                return trees[name]
        raise Error(f"{owner} has no transforms on {named}; it has {', '.join(trees) or 'none'}")
    usual = [name for name in trees if name.endswith("/tf")] or list(trees)
    choices = [name for name in usual if not all(map(is_static, trees[name]))] or usual
    if not choices:
        raise Error(f"{channel} needs /tf or /tf_static, and {owner} has neither")
    if len(choices) > 1 and "/tf" not in choices:
        raise Error(
            f"{owner} has transforms on {' and '.join(choices)}; name one, as in "
            f'tf("{channel.parent}", "{channel.child}", "{choices[0]}")'
        )
    return trees["/tf" if "/tf" in choices else choices[0]]


def _tree_name(topic: str) -> str:
    name = "/" + topic.strip("/")
    return name.removesuffix("_static") if is_latched(name) else name


def frame_codes(topic: Topic, path: str, codes: dict[str, int]) -> Integers:
    """Each transform's frame as its number in `codes`, which grows. -1 if it has none."""
    frames = entries(topic, path).entries
    names = (label.lstrip("/") for label in frames.labels or ())
    own = [codes.setdefault(name, len(codes)) if name else -1 for name in names]
    found: Integers = np.array([*own, -1])[frames.values]
    return found


def well_formed(topic: Topic) -> Mask:
    """tf2 ignores a transform without two different frames, with a NaN, or with no unit quaternion."""
    codes: dict[str, int] = {}
    parents, children = frame_codes(topic, PARENT, codes), frame_codes(topic, CHILD, codes)
    pose = [entries(topic, path).entries.values for path in POSE]
    with np.errstate(all="ignore"):
        is_unit = np.abs(sum(part * part for part in pose[3:]) - 1) < _NORM_TOLERANCE
    has_frames = (parents >= 0) & (children >= 0) & (parents != children)
    is_good: Mask = has_frames & is_unit & ~np.isnan(pose[:3]).any(axis=0)
    return is_good


def ignored_note(topic: Topic) -> str | None:
    if count := int(np.count_nonzero(~well_formed(topic))):
        return f"as in tf2, {counted(count, 'malformed transform')} on {topic.name} did not count"
    return None


def messages_of(topic: Topic) -> Integers:
    """The message that each transform is in."""
    return np.repeat(np.arange(len(topic.logged)), entries(topic, CHILD).lengths)


def by_child(topic: Topic) -> Iterator[tuple[str, Integers]]:
    """Each frame, and the positions of its well-formed transforms in the order in which they were written."""
    assert topic.order is not None
    codes: dict[str, int] = {}
    kept = np.flatnonzero(well_formed(topic))
    children = frame_codes(topic, CHILD, codes)[kept]
    kept = kept[np.lexsort((topic.order[messages_of(topic)[kept]], children))]
    groups = np.split(kept, np.cumsum(np.bincount(children, minlength=len(codes)))[:-1])
    return ((name, group) for name, group in zip(codes, groups, strict=False) if len(group))


def above(frames: Iterable[str], topics: Sequence[Topic]) -> dict[Topic, Topic]:
    """Each topic with only the links from these frames upward, and only the messages that have one."""
    codes = {frame: code for code, frame in enumerate({frame.lstrip("/") for frame in frames})}
    found = list(codes.values())
    ends = {topic: [frame_codes(topic, path, codes) for path in (CHILD, PARENT)] for topic in topics}
    children, parents = np.hstack(list(ends.values()))
    for frame in found:
        found += [one for one in np.unique(parents[children == frame]).tolist() if one not in (*found, -1)]
    return {topic: _only(topic, np.flatnonzero(np.isin(own, found))) for topic, (own, _) in ends.items()}


def _only(topic: Topic, kept: Integers) -> Topic:
    assert topic.order is not None
    messages, lengths = np.unique(messages_of(topic)[kept], return_counts=True)
    part = replace(topic, times=topic.logged[messages], order=topic.order[messages], values={})
    for path, own in zip(FIELDS, own_fields(topic), strict=True):
        part.values[own] = Array.of(entries(topic, path).entries.take(kept), lengths)
    return part


def stragglers(stamps: Integers) -> Mask:
    """Those of a link's stamps that lie far back although its clock was not reset: it soon jumps back up."""
    found = np.zeros(len(stamps), bool)
    steps = np.diff(stamps)
    for last in np.flatnonzero(steps < -OUT_OF_TURN).tolist():
        following = stamps[last + 1 : last + 2 + _LONGEST_LATE_RUN]
        is_back = following >= stamps[last]
        count = int(is_back.argmax())
        if is_back.any() and steps[last + count] > OUT_OF_TURN:
            found[last + 1 : last + 1 + count] = True
        elif len(following) == 1:  # one stamp at the end is no run
            found[-1] = True
    return found


def lateness(stamps: Integers) -> Integers:
    """How far each of a link's stamps is behind the newest so far. A reset empties tf2's buffer."""
    in_turn = np.flatnonzero(~stragglers(stamps))
    resets = in_turn[1:][np.diff(stamps[in_turn]) < -OUT_OF_TURN]
    return np.concatenate([np.maximum.accumulate(run) - run for run in np.split(stamps, resets)])


def buffered(topic: Topic) -> Mask:
    """The transforms that get into tf2's buffer."""
    stamps = entries(topic, STAMP).entries.values
    found = np.zeros(len(stamps), bool)
    for _, own in by_child(topic):
        found[own] = is_static(topic) or lateness(stamps[own]) <= _CACHE
    return found
