"""`adaptive` on video, where all the views of a track are evidence for one class."""

from collections.abc import Iterable, Iterator

import numpy as np

from owl_ros.arrays import Arrays, unit
from owl_ros.learning.intake import Track
from owl_ros.learning.learners.adaptive import Adaptive
from owl_ros.learning.memory import Event, Memory, points_of
from owl_ros.learning.tracks import Views
from owl_ros.learning.verdicts import UNKNOWN_ID

_ENOUGH = 8.0  # Views that found a class, as with independent sightings
# A round thing shows few views however it turns, so time counts too. Without stamps, frames do.
_FRAMES_A_VIEW, _SECONDS_A_VIEW = 10, 1 / 3
_RUN = 8  # Consecutive views, whose mean stands for one side of a thing
_MATCH = 0.25  # How much closer than the halves of a typical class a run and a side must be
# How far inside the known classes' reach a mean must be, in `softness`. The gap stops flapping.
_KNOWN_TRACK, _KNOWN_CLASS = 0.55, 0.85


def looks_known(learner: Adaptive, track: Track) -> bool:
    return learner.is_known(track.views.points, _KNOWN_TRACK)


class Following:
    """One round: each track joins a class, founds one, or waits for more views."""

    def __init__(self, learner: Adaptive, memory: Memory, learned: Arrays, room: int) -> None:
        self._learner, self._memory, self._room = learner, memory, room
        self._ids = list(learned.get("class_id", ()))
        self._sides = learned.get("mean", np.zeros((0, learner.examples.train.x.shape[1])))

    def run(self, tracks: Iterable[Track]) -> list[Event]:
        return [event for track in tracks for event in self._place(track)]

    def _place(self, track: Track) -> Iterator[Event]:
        memory = self._memory
        shown = self._classes_shown(track)
        if not shown:
            yield from self._found(track)
            return
        # Two classes in one track are one thing. A person's class lasts, or else the oldest.
        others = sorted(i for i in shown if not memory.classes[i].protected)
        own = next((i for i in shown if i not in others), None) or others.pop(0)
        views = Views(memory.classes[own].exemplars)
        offered = [*(s for other in others for s in memory.classes[other].exemplars), *track.fresh]
        memory.extend(own, [sighting for sighting in offered if views.add(sighting)])
        memory.count(own, track.uncounted, track.stamp)
        track.class_id, track.fresh, track.uncounted = own, [], 0
        for other in others:
            yield memory.merge(other, own)
        points = points_of(memory.classes[own].exemplars)
        if not memory.classes[own].protected and self._learner.is_known(points, _KNOWN_CLASS):
            track.close()  # It began as an odd side of a known thing.
            yield memory.retire(own)

    def _found(self, track: Track) -> Iterator[Event]:
        views = track.views
        seconds = (track.stamp - track.first.stamp) / 1e9
        watched = max(track.frames / _FRAMES_A_VIEW, seconds / _SECONDS_A_VIEW)
        enough = len(views) + watched >= _ENOUGH
        if not (enough and self._room) or looks_known(self._learner, track):
            return
        self._room -= 1
        event = self._memory.found(views.sightings, sightings=track.frames, last_seen=track.stamp)
        track.class_id, track.fresh, track.uncounted = event.record.class_id, [], 0
        self._ids.append(track.class_id)
        mean = unit(self._learner.project(views.points).sum(axis=0))
        self._sides = np.vstack([self._sides, mean])
        yield event

    def _classes_shown(self, track: Track) -> list[int]:
        """The track's own class, then those with a side that some run of it matches, best first."""
        points = self._learner.project(track.views.points)
        starts = range(max(len(points) - _RUN, 0), -1, -2)
        runs = unit(np.stack([points[start : start + _RUN].sum(axis=0) for start in starts]))
        cosines = (runs @ self._sides.T).max(axis=0)
        least = 1 - (1 - _MATCH) * (1 - self._learner.scales.merge)
        matched = [int(self._ids[row]) for row in np.argsort(-cosines) if cosines[row] >= least]
        in_use = map(self._memory.successor, [track.class_id, *matched])
        return [class_id for class_id in dict.fromkeys(in_use) if class_id != UNKNOWN_ID]
