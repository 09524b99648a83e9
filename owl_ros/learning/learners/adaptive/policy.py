"""`adaptive`'s discovery policy, which revises its classes while it keeps their ids steady."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning.discovery.policy import DiscoveryPolicy, DiscoveryState
from owl_ros.learning.discovery.track_buffers import TrackUpdates
from owl_ros.learning.learners.adaptive.constants import C
from owl_ros.learning.learners.adaptive.learner import Adaptive
from owl_ros.learning.learners.adaptive.lifecycle import ClassLifecycle
from owl_ros.learning.learners.adaptive.object_association import ObjectAssociation
from owl_ros.learning.learners.adaptive.reclustering import Reclustering
from owl_ros.learning.learners.adaptive.track_association import TrackAssociation
from owl_ros.learning.memory.records import Event, Sighting, unit_embeddings
from owl_ros.learning.verdicts import UNKNOWN_ID


class AdaptivePolicy(DiscoveryPolicy):
    """Reclusters the independent sightings, and then associates tracks and objects with classes.

    A sighting is independent if it is not part of a video track, as a photo is. Those are kept as
    residuals until a round has clustered them.
    """

    def __init__(self, learner: Adaptive) -> None:
        self._learner = learner

    def observe(self, state: DiscoveryState, sightings: Sequence[Sighting]) -> None:
        """Buffers the tracked sightings, and makes residuals of the others.

        A later round treats a track that has had only one frame as a photo.
        """
        for sighting in sightings:
            state.tracks.add(sighting)  # It ignores one that has no track.
        _add_independent(state, [sighting for sighting in sightings if not sighting.track_id])

    def learn(self, state: DiscoveryState, tracks: TrackUpdates) -> list[Event]:
        _add_independent(state, tracks.singles)
        planes = self._learner.boundaries(state.learned)
        for track in tracks.ended:  # It was too short for a class, but several may add up to one.
            if not self._learner.is_known(planes, track.views.embeddings, C.known_track):
                _add_independent(state, [replace(view, track_id=0) for view in track.pending])
        lifecycle = ClassLifecycle(state)
        if state.has_new_residuals:
            self._recluster(state, lifecycle)
        association = TrackAssociation(self._learner, state.learned, lifecycle)
        for track in (track for track in tracks.continued if not track.object_id):
            association.associate(track)
        if mapped := [track for track in tracks.continued if track.object_id]:
            by_object = ObjectAssociation(self._learner, state.learned, lifecycle)
            for track in mapped:
                by_object.associate(track)
        return lifecycle.events

    def buffered(self, state: DiscoveryState) -> list[Sighting]:
        views = [view for track in state.tracks if track.is_unassigned for view in track.pending]
        return [track.first for track in state.tracks.singles()] + views

    def flush(self, state: DiscoveryState) -> None:
        _add_independent(state, [track.first for track in state.tracks.singles()])

    def _recluster(self, state: DiscoveryState, lifecycle: ClassLifecycle) -> None:
        """Reclusters the residuals with the exemplars of the classes that they were recognised as.

        Only those classes are reopened, so a round's cost follows the evidence and not the memory.
        A class from a track or an operator is closed: its exemplars are known to be one object,
        however much they differ. Its residuals have been counted already, and are dropped.
        """
        learner, memory = self._learner, state.memory
        claims = state.classes_of(memory.residuals)
        closed = {record.class_id for record in memory.discovered() if record.is_multi_view}
        reopened = sorted(set(claims) - closed - {UNKNOWN_ID})
        pairs = [(i, sighting) for i in reopened for sighting in memory.classes[i].exemplars]
        pairs += [(i, s) for i, s in zip(claims, memory.residuals, strict=True) if i not in closed]
        if not pairs:
            memory.residuals = []
            return

        labels, sightings = zip(*pairs, strict=True)
        embeddings, fixed = (
            learner.project(unit_embeddings(sightings)),
            self._fixed(state, reopened),
        )
        protected = {record.class_id for record in memory.discovered() if record.protected}
        seen = {class_id: memory.classes[class_id].sightings for class_id in reopened}
        next_id = memory.next_discovered_id()
        result = Reclustering(
            learner, embeddings, np.array(labels), seen, fixed, protected, next_id
        ).run()
        groups: dict[int, list[Sighting]] = defaultdict(list)
        for class_id, sighting in zip(result.labels.tolist(), sightings, strict=True):
            groups[class_id].append(sighting)
        for label in groups.keys() - memory.classes.keys() - {UNKNOWN_ID}:
            frames = {(s.robot, s.camera, s.stamp) for s in groups[label]}
            if (
                len(frames) < learner.thresholds.min_frames
            ):  # One photo of a full shelf is no class.
                groups[UNKNOWN_ID] += groups.pop(label)
        is_sample = (result.labels == UNKNOWN_ID) & learner.is_confidently_known(embeddings)
        limit = max(int(C.known_sample * state.settings.residual_capacity), 1)
        oldest = set([*compress(sightings, is_sample)][:-limit])
        memory.residuals = [s for s in groups.pop(UNKNOWN_ID, []) if s not in oldest]
        _apply(lifecycle, reopened, groups, result.merged)

    def _fixed(self, state: DiscoveryState, reopened: list[int]) -> dict[int, Array]:
        """By id, the mean of each known class, and of each discovered one that is not reopened."""
        fixed, learned = dict(enumerate(self._learner.known_means)), state.learned
        for row, class_id in enumerate(learned["class_id"].tolist() if learned else ()):
            # A class has a row for each centroid. The first is its mean, stored at unit length.
            if class_id not in reopened:
                fixed.setdefault(class_id, learned["mean"][row] * learned["length"][row])
        return fixed


def _add_independent(state: DiscoveryState, sightings: Sequence[Sighting]) -> None:
    """Counts each sighting for its class, if it has one, and makes residuals of them all.

    Even a recognised sighting is reclustered, since it may refine or split its class.
    """
    state.count(sightings)
    state.add_residuals(sightings)


def _apply(
    lifecycle: ClassLifecycle,
    reopened: list[int],
    groups: dict[int, list[Sighting]],
    merged: dict[int, int],
) -> None:
    """Changes the memory's classes to match the result of a reclustering.

    Args:
        reopened: The classes whose exemplars were reclustered.
        groups: Each cluster's sightings, by label. A label that the memory lacks is a new cluster.
            It becomes a class, which is split from the former owner of most of its sightings.
        merged: For each class that was absorbed, the one that absorbed it.
    """
    memory = lifecycle.memory
    owners = {s: class_id for class_id in reopened for s in memory.classes[class_id].exemplars}
    new = sorted(groups.keys() - memory.classes.keys(), key=lambda i: (-len(groups[i]), i))
    for class_id in reopened:
        memory.set_exemplars(class_id, [])
    for class_id in groups.keys() - set(new):
        if not memory.classes[class_id].is_multi_view:
            memory.add_exemplars(class_id, groups[class_id])
    for class_id in reopened:
        if merged.get(class_id) in groups:
            lifecycle.merge([memory.resolve_id(merged[class_id]), class_id])
        elif class_id not in groups:
            lifecycle.retire(class_id)
    for label in new:
        [(parent, _)] = Counter(owners.get(s, UNKNOWN_ID) for s in groups[label]).most_common(1)
        lifecycle.create(
            groups[label], memory.resolve_id(parent) if parent in groups else UNKNOWN_ID
        )
