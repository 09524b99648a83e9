"""Tries a teach request on a copy of the memory, to say what it would do."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.memory import records
from owl_ros.learning.memory.records import Sighting, unit_embeddings
from owl_ros.learning.verdicts import UNKNOWN_ID, UNKNOWN_NAME, Kind
from owl_ros.pipeline.admin.requests import Affected, Preview, TeachRequest
from owl_ros.pipeline.admin.views import Views
from owl_ros.pipeline.session import LearningSession


@dataclass(frozen=True)
class Constants:
    """What a preview looks at, and when it warns. Set by hand.

    Attributes:
        candidates: The classes, the most similar first, whose examples are tried.
        same_share: The share of a class's examples that must take the name, for it to be the same.
        min_accuracy: On held-out examples, below which two classes cannot be told apart.
        min_independent: The photos and tracks that each class needs for that accuracy to count.
            The views of one track resemble each other, so even two tracks of one object differ.
    """

    candidates: int = 20
    same_share: float = 0.6
    min_accuracy: float = 0.8
    min_independent: int = 3


C = Constants()


def of(session: LearningSession, teaching: TeachRequest, views: Views) -> Preview:
    """What teaching these views would do, before any merge that the request asks for."""
    trial, [event, *_] = session.trial(lambda e: e.teach(teaching.name, views.own, teaching.add))
    class_id, learner = event.record.class_id, trial.learner
    own = learner.project(unit_embeddings(views.own))

    held = {i: list(r.exemplars) for i, r in records.with_examples(session.memory.classes).items()}
    held = {i: exemplars for i, exemplars in held.items() if exemplars and i != class_id}
    similarity = _similarity(trial, {i: unit_embeddings(views) for i, views in held.items()}, own)
    groups = defaultdict(list, {i: held[i] for i in list(similarity)[: C.candidates]})
    groups[UNKNOWN_ID] = [*session.waiting()]
    given = {view.example_id for view in views.own}
    groups[UNKNOWN_ID] = [view for view in groups[UNKNOWN_ID] if view.example_id not in given]
    for other_id, view in views.nearby:
        if Kind.of(other_id) is Kind.KNOWN and other_id != class_id:
            groups[other_id].append(view)
    for entry in session.memory.reported_objects().values():
        if entry.known_votes > 0 and entry.known_id != class_id:
            groups[entry.known_id].append(Sighting(entry.embedding, thumbnail=entry.picture))
    affected = [_affected(trial, class_id, i, group) for i, group in groups.items() if group]
    affected = sorted((each for each in affected if each.taken), key=lambda a: -a.taken / a.total)
    return replace(_nearest(trial, class_id, own, held, teaching.merge), affected=affected)


def _similarity(trial: NoveltyManager, groups: dict[int, Array], own: Array) -> dict[int, float]:
    """By id, best first, the cosine of each group's mean to the nearest of the (n, d) `own`."""
    if not groups:
        return {}
    means = trial.learner.project(unit(np.stack([g.mean(axis=0) for g in groups.values()])))
    cosines = dict(zip(groups, (means @ own.T).max(axis=1).tolist(), strict=True))
    return dict(sorted(cosines.items(), key=lambda item: -item[1]))


def _affected(
    trial: NoveltyManager, class_id: int, other_id: int, views: list[Sighting]
) -> Affected:
    """Which of these views, that are of `other_id` now, the taught class would take."""
    taken = trial.relabel(unit_embeddings(views), np.full(len(views), other_id)) == class_id
    record = trial.memory.classes.get(other_id)
    is_same = Kind.of(other_id) is Kind.DISCOVERED and taken.mean() >= C.same_share
    return Affected(
        other_id,
        record.name if record else UNKNOWN_NAME,
        int(taken.sum()),
        len(views),
        records.thumbnails(list(compress(views, taken))),
        records.thumbnails(list(compress(views, ~taken))),
        bool(is_same and record and not record.ignored),
    )


def _nearest(
    trial: NoveltyManager,
    class_id: int,
    own: Array,
    held: dict[int, list[Sighting]],
    merged: Sequence[int],
) -> Preview:
    """Compares the taught class with the most similar one that has a name, or is ignored."""
    memory, learner = trial.memory, trial.learner
    with_name = (i for i in held if Kind.of(i) is Kind.KNOWN or memory.classes[i].protected)
    rivals = {i: held[i] for i in with_name if i not in merged}
    groups = {i: unit_embeddings(views) for i, views in rivals.items()}
    counts = {i: _independent(views) for i, views in rivals.items()}
    for position, known_id in enumerate(
        learner.known_ids.tolist() if learner.examples.train else ()
    ):
        if known_id != class_id and len(rows := learner.examples.embeddings(position)):
            groups[known_id] = np.vstack(
                [rows, *([groups[known_id]] if known_id in groups else [])]
            )
            counts[known_id] = len(groups[known_id])
    nearest_id = next(iter(_similarity(trial, groups, own)), UNKNOWN_ID)
    taught = memory.classes[class_id].exemplars
    if nearest_id == UNKNOWN_ID or not (
        found := learner.separation(unit_embeddings(taught), groups[nearest_id])
    ):
        return Preview()
    name = memory.classes[nearest_id].name
    if min(counts[nearest_id], _independent(taught)) >= C.min_independent:
        accuracy, is_warning = found.accuracy, found.accuracy < C.min_accuracy
        reason = f"{found.accuracy:.0%} of held-out examples get the right name"
    else:
        accuracy, is_warning = None, found.is_close
        reason = "their examples look like one thing"
    if is_warning:
        verdict = (
            f'It cannot be told reliably from "{name}": {reason}. '
            "Labels may flip between the two, until both have more examples."
        )
    elif accuracy is None:
        verdict = f'It looks unlike its nearest class, "{name}", judging by these few examples.'
    else:
        verdict = f'It can be told from its nearest class, "{name}": {reason}.'
    return Preview((), nearest_id, name, accuracy, verdict, is_warning)


def _independent(views: Sequence[Sighting]) -> int:
    """How many photos and tracks the views come from."""
    return len({(v.robot, v.camera, v.track_id) if v.track_id else v for v in views})
