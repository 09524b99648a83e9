"""`adaptive` on video, where all the views of a track are evidence for one class."""

from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.intake import Track
from owl_ros.learning.learners.adaptive import Adaptive
from owl_ros.learning.memory import Event, Memory, Sighting, points_of
from owl_ros.learning.regrouping import LEAST_TO_FOUND
from owl_ros.learning.tracks import Views
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID

# A round thing shows few views however it turns, so time counts too. Without stamps, frames do.
_FRAMES_A_VIEW, _SECONDS_A_VIEW = 10, 1 / 3
_RUN = 8  # Consecutive views, whose mean stands for one side of a thing
_ORIGIN = 4  # A class's first views, which no later slide can have moved
# Of `link`. Frames that are less like a class, as their track met it, show another thing.
_DRIFT = 0.6
# How far inside the known classes' reach a mean must be, in `softness`. The gap stops flapping.
_KNOWN_TRACK, _KNOWN_CLASS = 0.55, 0.85


def looks_known(learner: Adaptive, track: Track) -> bool:
    return learner.is_known(track.views.points, _KNOWN_TRACK)


class Following:
    """One round: each track joins a class, founds one, or waits for more views.

    A track can slide from one thing to the next without a cut. So it is believed only about views
    and classes that are akin: as close as the points of one cluster.
    """

    def __init__(self, learner: Adaptive, memory: Memory, learned: Arrays, room: int) -> None:
        self._learner, self._memory, self._room = learner, memory, room
        self._ids = learned["class_id"].tolist() if learned else []
        self._sides = learned.get("mean", np.zeros((0, learner.examples.train.x.shape[1])))

    def run(self, tracks: Iterable[Track]) -> list[Event]:
        return [event for track in tracks for event in self._place(track)]

    def _place(self, track: Track) -> Iterator[Event]:
        if not (shown := self._classes_shown(track)):
            yield from self._found(track)
            return
        # Two classes in one track are one thing. A person's class lasts, or else the oldest.
        memory, first = self._memory, self._mean(shown[0], _ORIGIN)
        shown = [
            i
            for i in shown
            if i == shown[0] or self._mean(i, _ORIGIN) @ first >= self._learner.scales.link
        ]
        for class_id in shown:
            track.anchors.setdefault(class_id, self._sides[self._rows_of(class_id)])
        twins = sorted(i for i in shown if not memory.classes[i].protected)
        own = next((i for i in shown if i not in twins), None) or twins.pop(0)
        for twin in twins:
            self._add(own, memory.classes[twin].exemplars)
            yield memory.merge(twin, own)
        if self._has_left(track, own):
            self._withdraw(track, own)
            return
        self._join(track, own)
        points = points_of(memory.classes[own].exemplars)
        if not memory.classes[own].protected and self._learner.is_known(points, _KNOWN_CLASS):
            track.close()  # It began as an odd side of a known thing.
            yield memory.retire(own)

    def _join(self, track: Track, class_id: int) -> None:
        """The class takes the views that are akin to it, and that no other class fits better."""
        views, scales = track.views, self._learner.scales
        points = self._learner.project(views.points)
        own = self._rows_of(class_id)
        cosines = points @ self._sides.T
        ours, theirs = (cosines[:, columns].max(axis=1, initial=-1) for columns in (own, ~own))
        akin = (points @ self._mean(class_id) >= scales.link) | (ours >= scales.merge)
        taken = set(compress(views.sightings, akin & (theirs < np.maximum(ours, scales.reach))))
        self._add(class_id, offered := [view for view in track.fresh if view in taken])
        track.given = {*track.given, *offered} & set(self._memory.classes[class_id].exemplars)
        self._memory.count(class_id, track.uncounted, track.stamp)
        track.settle(class_id)
        if not akin[-_RUN // 2 :].any():
            track.restart(list(compress(views.sightings[-_RUN:], ~akin[-_RUN:])))

    def _has_left(self, track: Track, class_id: int) -> bool:
        """Whether its last frames are all unlike the class as it was when the track met it."""
        anchors = [a for i, a in track.anchors.items() if self._memory.successor(i) == class_id]
        cosines = self._learner.project(points_of(track.latest)) @ np.vstack(anchors).T
        return bool(cosines.max() < _DRIFT * self._learner.scales.link)

    def _withdraw(self, track: Track, class_id: int) -> None:
        """Takes back the track's views: those on the way to another thing resemble that too."""
        exemplars = self._memory.classes[class_id].exemplars
        if own := [view for view in exemplars if view not in track.given]:
            self._memory.refine(class_id, own)
        track.restart([track.latest[-1]])

    def _found(self, track: Track) -> Iterator[Event]:
        seconds = (track.stamp - track.first.stamp) / 1e9
        watched = max(track.frames / _FRAMES_A_VIEW, seconds / _SECONDS_A_VIEW)
        enough = len(track.views) + watched >= LEAST_TO_FOUND
        if not (enough and self._room) or looks_known(self._learner, track):
            return
        self._room -= 1
        views = track.views.sightings
        event = self._memory.found(views, sightings=track.frames, last_seen=track.stamp)
        track.settle(event.record.class_id)
        track.anchors[track.class_id] = self._mean(track.class_id, _ORIGIN)[None]
        self._ids.append(track.class_id)
        self._sides = np.vstack([self._sides, self._mean(track.class_id)])
        yield event

    def _classes_shown(self, track: Track) -> list[int]:
        """The track's own class, then those with a side that some run of it matches, best first."""
        points = self._learner.project(track.views.points)
        starts = range(max(len(points) - _RUN, 0), -1, -2)
        runs = unit(np.stack([points[start : start + _RUN].sum(axis=0) for start in starts]))
        cosines = (runs @ self._sides.T).max(axis=0)
        least = self._learner.match
        matched = [self._ids[row] for row in np.argsort(-cosines) if cosines[row] >= least]
        in_use = map(self._memory.successor, [track.class_id, *matched])
        return [class_id for class_id in dict.fromkeys(in_use) if class_id >= FIRST_DISCOVERED_ID]

    def _rows_of(self, class_id: int) -> Array:
        """Which of the sides are this class's."""
        return np.array([self._memory.successor(i) == class_id for i in self._ids], bool)

    def _mean(self, class_id: int, first: int | None = None) -> Array:
        points = points_of(self._memory.classes[class_id].exemplars[:first])
        return unit(self._learner.project(points).sum(axis=0))

    def _add(self, class_id: int, offered: Iterable[Sighting]) -> None:
        views = Views(self._memory.classes[class_id].exemplars)
        self._memory.extend(class_id, [view for view in offered if views.add(view)])
