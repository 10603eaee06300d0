"""From experiences to operator models."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace

import numpy as np

from acl.learn.arrays import Flags, Integers
from acl.learn.operators.activities import ActivityNote
from acl.learn.operators.effects import Effects
from acl.learn.operators.evidence import Evidence
from acl.learn.operators.experiences import Experience, Experiences
from acl.learn.operators.model import Group, Mark, Operator, Operators, Outcome
from acl.learn.operators.outcomes import Clustering, find_outcomes
from acl.learn.operators.preconditions import predict
from acl.learn.operators.prototypes import prototype
from acl.learn.operators.sensors import study
from qsl.errors import Error
from qsl.traces import Names

_MOST_MARKS = 4
MOST_EXPERIENCES = 5000  # of one activity: time and memory grow with the square of this


def learn_operators(
    experiences: Experiences,
    *,
    groups: Sequence[Sequence[str]] = (),
    notes: Mapping[str, ActivityNote] | None = None,
    linkage: str = "average",
    rule: str = "silhouette",
    advance: Callable[[float], object] = lambda _: None,
) -> Operators:
    """`groups` names the sensors to cluster together; `advance` is told of experiences as they are done."""
    sensors, cleaned = study(experiences)
    if not sensors:
        raise Error("there is nothing to learn from: no sensor ever has a reading")
    by_activity: dict[str, list[Experience]] = defaultdict(list)
    for one in cleaned:
        by_activity[one.activity].append(one)
    for activity, members in by_activity.items():
        if len(members) > MOST_EXPERIENCES:
            raise Error(f"{activity} has {len(members):,} experiences; give at most {MOST_EXPERIENCES:,}")
    names = Names((sensor.name for sensor in sensors), owner="the experiences' data")
    columns = [sorted({names.all.index(names.require(name)) for name in group}) for group in groups]
    noted = {activity: (notes or {}).get(activity, ActivityNote()) for activity in by_activity}
    evidence = {
        activity: Evidence(sensors, members, experiences.tick, noted[activity].ends_itself)
        for activity, members in sorted(by_activity.items())
    }
    controlled: dict[str, set[str]] = {}
    for activity, seen in evidence.items():
        for name in seen.controlled():
            controlled.setdefault(name, set()).add(activity)
    clustering = Clustering(linkage, rule)
    operators = (
        _operator(one, noted[activity], columns, clustering, controlled, advance)
        for activity, one in evidence.items()
    )
    return Operators(experiences.tick, sensors, tuple(operators))


def _operator(
    evidence: Evidence,
    note: ActivityNote,
    groups: Sequence[Sequence[int]],
    clustering: Clustering,
    controlled: Mapping[str, Set[str]],
    advance: Callable[[float], object],
) -> Operator:
    sensors, members = evidence.sensors, evidence.members
    grouped, together = find_outcomes(
        sensors, members, groups, clustering, lambda share: advance(share * len(members))
    )
    effects = Effects(evidence, [labels for _, labels in grouped], controlled)
    ramps = effects.ramps()
    return Operator(
        members[0].activity,
        note,
        tuple(one.origin for one in members),
        tuple(
            Group(tuple(sensors[column].name for column in columns), _outcomes(evidence, labels, columns))
            for columns, labels in grouped
        ),
        tuple(
            replace(outcome, marks=_marks(evidence, together == label))
            for label, outcome in enumerate(_outcomes(evidence, together, ()))
        ),
        ramps,
        tuple(effects.arrivals()),
        evidence.disturbed,
        settles=float(np.median([ramp.settles for ramp in ramps] or [0])),
    )


def _outcomes(evidence: Evidence, labels: Integers, columns: Sequence[int]) -> tuple[Outcome, ...]:
    outcomes = []
    for label in range(labels.max() + 1):
        indices = np.flatnonzero(labels == label).tolist()
        members = [evidence.members[index] for index in indices]
        prototypes = (
            prototype(evidence.sensors[column].name, column, members, evidence.tick) for column in columns
        )
        prediction = predict(
            evidence.sensors,
            evidence.starts,
            labels == label,
            others=[sensor.name for sensor in evidence.sensors],
        )
        outcomes.append(Outcome(tuple(indices), prediction, tuple(prototypes)))
    return tuple(outcomes)


def _marks(evidence: Evidence, members: Flags) -> tuple[Mark, ...]:
    """What most sets these experiences apart from the activity's others."""
    if members.all():
        return ()
    before, after = np.isnan(evidence.starts), np.isnan(evidence.ends)
    readings = {"lost": ~before & after, "found": before & ~after}
    marks = []
    for column, sensor in enumerate(evidence.sensors):
        ours, theirs = (float(np.median(evidence.changes[chosen, column])) for chosen in (members, ~members))
        event = next((name for name, shown in readings.items() if shown[members, column].mean() > 0.5), None)
        size = abs(ours - theirs) / (sensor.span or 1) + (0.5 if event and not sensor.seen_with else 0)
        if size > 0.1 and (event or abs(ours) > sensor.notable or sensor.name in evidence.drifting):
            marks.append((size, Mark(sensor.name, ours, event)))
    return tuple(mark for _, mark in sorted(marks, key=lambda sized: -sized[0])[:_MOST_MARKS])
