"""`adaptive` on video, where all the views of a track are evidence for one class."""

from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.discovery.track_buffers import TrackBuffer
from owl_ros.learning.learners.adaptive.constants import C
from owl_ros.learning.learners.adaptive.learner import Adaptive
from owl_ros.learning.memory.records import Event, Memory, Sighting, unit_embeddings
from owl_ros.learning.tracks import DistinctViews
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID


def looks_known(learner: Adaptive, track: TrackBuffer) -> bool:
    return learner.is_known(track.views.embeddings, C.known_track)


class TrackAssociation:
    """One round: each track joins a class, founds one, or waits for more views.

    A track can slide from one thing to the next without a cut. So it is believed only about views
    and classes that are akin: as close as the points of one cluster.
    """

    def __init__(self, learner: Adaptive, memory: Memory, learned: Arrays, room: int) -> None:
        self._learner, self._memory, self._room = learner, memory, room
        self._ids = learned["class_id"].tolist() if learned else []
        self._sides = learned.get("mean", np.zeros((0, learner.examples.train.x.shape[1])))

    def run(self, tracks: Iterable[TrackBuffer]) -> list[Event]:
        return [event for track in tracks for event in self._place(track)]

    def _place(self, track: TrackBuffer) -> Iterator[Event]:
        if not (shown := self._classes_shown(track)):
            yield from self._found(track)
            return
        # Two classes in one track are one thing. A person's class lasts, or else the oldest.
        memory, first = self._memory, self._mean(shown[0], C.first_views)
        shown = [
            i
            for i in shown
            if i == shown[0]
            or self._mean(i, C.first_views) @ first >= self._learner.thresholds.link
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
        embeddings = unit_embeddings(memory.classes[own].exemplars)
        if not memory.classes[own].protected and self._learner.is_known(embeddings, C.known_class):
            track.close()  # It began as an odd side of a known thing.
            yield memory.retire(own)

    def _join(self, track: TrackBuffer, class_id: int) -> None:
        """The class takes the views that are akin to it, and that no other class fits better."""
        views, scales = track.views, self._learner.thresholds
        embeddings = self._learner.project(views.embeddings)
        own = self._rows_of(class_id)
        cosines = embeddings @ self._sides.T
        ours, theirs = (cosines[:, columns].max(axis=1, initial=-1) for columns in (own, ~own))
        akin = (embeddings @ self._mean(class_id) >= scales.link) | (ours >= scales.merge)
        taken = set(compress(views.sightings, akin & (theirs < np.maximum(ours, scales.accept))))
        self._add(class_id, offered := [view for view in track.fresh if view in taken])
        track.given = {*track.given, *offered} & set(self._memory.classes[class_id].exemplars)
        self._memory.count_sightings(class_id, track.uncounted, track.stamp)
        track.settle(class_id)
        if not akin[-C.window // 2 :].any():
            track.restart(list(compress(views.sightings[-C.window :], ~akin[-C.window :])))

    def _has_left(self, track: TrackBuffer, class_id: int) -> bool:
        """Whether its last frames are all unlike the class as it was when the track met it."""
        anchors = [a for i, a in track.anchors.items() if self._memory.resolve_id(i) == class_id]
        cosines = self._learner.project(unit_embeddings(track.latest)) @ np.vstack(anchors).T
        return bool(cosines.max() < C.drift * self._learner.thresholds.link)

    def _withdraw(self, track: TrackBuffer, class_id: int) -> None:
        """Takes back the track's views: those on the way to another thing resemble that too."""
        exemplars = self._memory.classes[class_id].exemplars
        if own := [view for view in exemplars if view not in track.given]:
            self._memory.set_exemplars(class_id, own)
        track.restart([track.latest[-1]])

    def _found(self, track: TrackBuffer) -> Iterator[Event]:
        seconds = (track.stamp - track.first.stamp) / 1e9
        watched = max(track.frames / C.frames_per_view, seconds / C.seconds_per_view)
        enough = len(track.views) + watched >= C.min_sightings
        if not (enough and self._room) or looks_known(self._learner, track):
            return
        self._room -= 1
        views = track.views.sightings
        event = self._memory.create_class(views, sightings=track.frames, last_seen=track.stamp)
        track.settle(event.record.class_id)
        track.anchors[track.class_id] = self._mean(track.class_id, C.first_views)[None]
        self._ids.append(track.class_id)
        self._sides = np.vstack([self._sides, self._mean(track.class_id)])
        yield event

    def _classes_shown(self, track: TrackBuffer) -> list[int]:
        """The track's own class, then those with a side that some run of it matches, best first."""
        embeddings = self._learner.project(track.views.embeddings)
        starts = range(max(len(embeddings) - C.window, 0), -1, -2)
        runs = unit(
            np.stack([embeddings[start : start + C.window].sum(axis=0) for start in starts])
        )
        cosines = (runs @ self._sides.T).max(axis=0)
        least = self._learner.thresholds.match
        matched = [self._ids[row] for row in np.argsort(-cosines) if cosines[row] >= least]
        in_use = map(self._memory.resolve_id, [track.class_id, *matched])
        return [class_id for class_id in dict.fromkeys(in_use) if class_id >= FIRST_DISCOVERED_ID]

    def _rows_of(self, class_id: int) -> Array:
        """Which of the sides are this class's."""
        return np.array([self._memory.resolve_id(i) == class_id for i in self._ids], bool)

    def _mean(self, class_id: int, first: int | None = None) -> Array:
        embeddings = unit_embeddings(self._memory.classes[class_id].exemplars[:first])
        return unit(self._learner.project(embeddings).sum(axis=0))

    def _add(self, class_id: int, offered: Iterable[Sighting]) -> None:
        views = DistinctViews(self._memory.classes[class_id].exemplars)
        self._memory.add_exemplars(class_id, [view for view in offered if views.add(view)])
