"""Learns from the object map, where all views of one object are evidence for one class."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.discovery.track_buffers import TrackBuffer
from owl_ros.learning.learners.adaptive.constants import C
from owl_ros.learning.learners.adaptive.learner import Adaptive
from owl_ros.learning.learners.adaptive.lifecycle import ClassLifecycle
from owl_ros.learning.memory.objects import MappedObject
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID


class ObjectAssociation:
    """One round in which each mapped object joins a class, leaves one, or creates one.

    The map vouches for an object's views, so none of them is tested. It also knows the object's
    size, which a crop does not show. An object's *affinity* to a class is the highest cosine of its
    mean embedding to that of another member, less a penalty if their sizes differ. For a class with
    no other mapped member, it is the cosine to the nearest centroid. An object that matches both
    its own class and another merges the two.
    """

    def __init__(self, learner: Adaptive, learned: Arrays, lifecycle: ClassLifecycle) -> None:
        self._learner, self._match = learner, learner.thresholds.match
        self._lifecycle, self._memory = lifecycle, lifecycle.memory
        self._centroids = learned.get("mean", learner.known_means[:0])
        self._ids = learned["class_id"].tolist() if learned else []
        self._boundaries = learner.boundaries(learned)
        self._members: dict[int, list[int]] = defaultdict(list)  # Object ids, by class id
        resolve = cache(self._memory.resolve_id)
        for object_id, entry in self._memory.objects.items():
            self._members[resolve(entry.discovered_id)].append(object_id)

    def associate(self, track: TrackBuffer) -> None:
        """Adds the new views of this buffer's object to its class, which it may change first."""
        memory = self._memory
        if not (entry := memory.objects.get(track.object_id)) or entry.known_votes > 0:
            return
        mean = self._learner.project(unit(entry.embedding[None]))[0]
        own = former = memory.resolve_id(entry.discovered_id)
        affinities = self._affinities(entry, mean, own)
        stays = affinities.get(own, 1) >= self._match - C.leave_margin  # Or it is alone there.
        stays |= own >= FIRST_DISCOVERED_ID and memory.classes[own].protected
        is_rejected = self._boundaries.rejects(mean[None], np.array([own]))[0]
        if own < FIRST_DISCOVERED_ID or not stays or is_rejected:
            own = UNKNOWN_ID
            self._withdraw(track, former)
        ranks = {
            i: affinity + self._learner.priority * memory.classes[i].protected
            for i, affinity in affinities.items()
            if i != own and affinity >= self._match
        }
        if classes := [own] * (own != UNKNOWN_ID) + sorted(ranks, key=ranks.__getitem__)[-1:]:
            class_id = self._lifecycle.merge(classes)
            if class_id != memory.resolve_id(own):
                track.pending = list(track.views.sightings)
            for merged in (i for i in classes if memory.resolve_id(i) != i):
                self._members[class_id] += self._members.pop(merged, [])
            self._lifecycle.add_views(class_id, track.pending)
            memory.count_sightings(class_id, track.uncounted, track.stamp)
        else:
            counts: dict = {"sightings": track.frames, "last_seen": track.stamp}
            parent = former if former >= FIRST_DISCOVERED_ID else UNKNOWN_ID
            class_id = self._lifecycle.create(track.views.sightings, parent, **counts)
            if class_id == UNKNOWN_ID:
                return
            self._ids.append(class_id)
            self._centroids = np.vstack([self._centroids, mean])
        track.assign(class_id)
        if class_id != memory.resolve_id(former):
            memory.objects[entry.object_id] = replace(entry, discovered_id=class_id)
            self._members[memory.resolve_id(former)].remove(entry.object_id)
            self._members[class_id].append(entry.object_id)

    def _affinities(self, entry: MappedObject, mean: Array, own: int) -> dict[int, float]:
        """By id, for the classes that are near. Its `own` is left out if it is alone there."""
        excluded = self._boundaries.excludes(mean[None], np.array(self._ids))[0]
        memory, cosines = self._memory, np.where(excluded, -1, self._centroids @ mean)
        near = np.flatnonzero(cosines >= self._match - C.leave_margin)
        affinities = {
            memory.resolve_id(self._ids[row]): float(cosines[row])
            for row in near[np.argsort(cosines[near])]
        }
        affinities.pop(own, None)
        for class_id in {*affinities, own} - {UNKNOWN_ID}:
            newest = self._members[class_id][-C.compared_members :]
            if others := [memory.objects[i] for i in newest if i != entry.object_id]:
                means = self._learner.project(unit(np.stack([o.embedding for o in others])))
                penalties = [C.size_penalty * entry.size_misfit(other) for other in others]
                affinities[class_id] = float((means @ mean - penalties).max())
        return {i: affinity for i, affinity in affinities.items() if i >= FIRST_DISCOVERED_ID}

    def _withdraw(self, track: TrackBuffer, class_id: int) -> None:
        """Takes the object's views back from a class that it leaves, unless that has no others."""
        track.pending = list(track.views.sightings)
        if class_id >= FIRST_DISCOVERED_ID:
            exemplars = self._memory.classes[class_id].exemplars
            own = set(track.pending)
            if rest := [view for view in exemplars if view not in own]:
                self._memory.set_exemplars(class_id, rest)
