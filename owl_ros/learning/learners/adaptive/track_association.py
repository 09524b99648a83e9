"""Learns from video, where all the views of a track are evidence for one class."""

from itertools import compress

import numpy as np

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.discovery.track_buffers import TrackBuffer
from owl_ros.learning.learners.adaptive.constants import C
from owl_ros.learning.learners.adaptive.learner import Adaptive
from owl_ros.learning.learners.adaptive.lifecycle import ClassLifecycle
from owl_ros.learning.memory.records import unit_embeddings
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID


class TrackAssociation:
    """One round in which each track joins a class, creates one, or waits for more views.

    A track can slide from one object to the next without a cut. So a track links two views, or two
    classes, only if they are also about as similar as the members of one cluster.

    The limits are cosines between whitened embeddings, from the learner's `Thresholds`. At `link`,
    two embeddings may be of one class. At `accept`, a class claims a view. At `match`, a window of
    views shows a class. At `merge`, the highest, two embeddings surely show one object.
    """

    def __init__(self, learner: Adaptive, learned: Arrays, lifecycle: ClassLifecycle) -> None:
        self._learner, self._limits = learner, learner.thresholds
        self._lifecycle, self._memory = lifecycle, lifecycle.memory
        # The (m, d) centroids of all discovered classes, and the class id of each
        self._centroids = learned.get("mean", learner.known_means[:0])
        self._ids = learned["class_id"].tolist() if learned else []
        self._boundaries = learner.boundaries(learned)

    def associate(self, track: TrackBuffer) -> None:
        """Adds the track's new views to its class, or creates a class of them.

        If the track matches several classes, they show one object and are merged. A class that
        turns out to be a known object is retired.
        """
        if not (matches := self._matching_classes(track)):
            self._create(track)
            return
        for class_id in matches:
            track.anchors.setdefault(class_id, self._centroids[self._rows_of(class_id)])
        class_id = self._lifecycle.merge(matches)
        if self._has_left(track, class_id):
            self._withdraw(track, class_id)
            return
        self._join(track, class_id)
        exemplars = unit_embeddings(self._memory.classes[class_id].exemplars)
        if self._is_known(exemplars, C.known_class) and self._lifecycle.retire(class_id):
            track.close()  # The class began as an unusual side of a known object.

    def _matching_classes(self, track: TrackBuffer) -> list[int]:
        """The track's class if it has one, and then the classes that it matches, best first.

        A class matches if the mean of some window of consecutive views is close to one of its
        centroids. Each class after the first is listed only if the two classes' oldest exemplars
        are similar.
        """
        views = self._learner.project(track.views.embeddings)
        starts = range(max(len(views) - C.window, 0), -1, -2)
        windows = unit(np.stack([views[start : start + C.window].sum(axis=0) for start in starts]))
        cosines = self._cosines(windows).max(axis=0)
        best: dict[int, float] = {}
        for row in np.argsort(-cosines)[: np.count_nonzero(cosines >= self._limits.match)]:
            best.setdefault(self._memory.resolve_id(self._ids[row]), cosines[row])
        own = np.array([self._memory.resolve_id(track.class_id)])
        own = own[~self._boundaries.excludes(windows[:1], own)[0]]
        ids = [i for i in dict.fromkeys([*own.tolist(), *best]) if i >= FIRST_DISCOVERED_ID]
        if protected := [i for i in ids if self._memory.classes[i].protected]:
            others = [i for i in ids if i not in protected]
            to_beat = max((best.get(i, -1) for i in others), default=-1) - self._learner.priority
            ids = protected[:1] if best.get(protected[0], 1) >= to_beat else others
        firsts = {class_id: self._mean(class_id, C.first_views) for class_id in ids}
        return ids[:1] + [i for i in ids[1:] if firsts[i] @ firsts[ids[0]] >= self._limits.link]

    def _create(self, track: TrackBuffer) -> None:
        """Makes a class of a track that matches none, once it has been watched for long enough."""
        seconds = (track.stamp - track.first.stamp) / 1e9
        # A still object gives few distinct views, so the time in sight counts as views too.
        extra_views = max(track.frames / C.frames_per_view, seconds / C.seconds_per_view)
        is_long = len(track.views) + extra_views >= C.min_sightings
        if not is_long or self._is_known(track.views.embeddings, C.known_track):
            return
        counts: dict = {"sightings": track.frames, "last_seen": track.stamp}
        if (class_id := self._lifecycle.create(track.views.sightings, **counts)) == UNKNOWN_ID:
            return
        track.assign(class_id)
        track.anchors[class_id] = self._mean(class_id, C.first_views)[None]
        self._ids.append(class_id)
        self._centroids = np.vstack([self._centroids, self._mean(class_id)])

    def _join(self, track: TrackBuffer, class_id: int) -> None:
        """Gives the class the track's views that are similar to it.

        A view is left out if another class accepts it, and fits it at least as well. If none of the
        last views is similar, the track starts again from them.
        """
        sightings, limits = track.views.sightings, self._limits
        views = self._learner.project(track.views.embeddings)
        cosines, rows = self._cosines(views), self._rows_of(class_id)
        if self._memory.classes[class_id].protected:  # It may take views from the learner's.
            cosines[:, [not self._memory.classes[i].protected for i in self._ids]] = -1
            if class_id != self._memory.resolve_id(track.class_id):
                track.pending = list(sightings)
        own, other = (cosines[:, columns].max(axis=1, initial=-1) for columns in (rows, ~rows))
        similar = (views @ self._mean(class_id) >= limits.link) | (own >= limits.merge)
        taken = set(compress(sightings, similar & (other < np.maximum(own, limits.accept))))
        offered = [view for view in track.pending if view in taken]
        self._lifecycle.add_views(class_id, offered)
        exemplars = self._memory.classes[class_id].exemplars
        track.contributed = {*track.contributed, *offered} & set(exemplars)
        self._memory.count_sightings(class_id, track.uncounted, track.stamp)
        track.assign(class_id)
        if not similar[-C.window // 2 :].any():
            track.restart(list(compress(sightings[-C.window :], ~similar[-C.window :])))

    def _has_left(self, track: TrackBuffer, class_id: int) -> bool:
        """Whether its last frames are all unlike the class as it was when the track matched it."""
        anchors = [a for i, a in track.anchors.items() if self._memory.resolve_id(i) == class_id]
        cosines = self._learner.project(unit_embeddings(track.latest)) @ np.vstack(anchors).T
        return bool(cosines.max() < C.drift * self._limits.link)

    def _withdraw(self, track: TrackBuffer, class_id: int) -> None:
        """Restarts a track that has left its object, and takes back the views that it added.

        Some of them may show the next object too. They stay if the class has no others.
        """
        exemplars = self._memory.classes[class_id].exemplars
        if rest := [view for view in exemplars if view not in track.contributed]:
            self._memory.set_exemplars(class_id, rest)
        track.restart([track.latest[-1]])

    def _is_known(self, embeddings: Array, by: float) -> bool:
        return self._learner.is_known(self._boundaries, embeddings, by)

    def _cosines(self, whitened: Array) -> Array:
        """(n, centroids), with −1 where a boundary excludes the class."""
        excluded = self._boundaries.excludes(whitened, np.array(self._ids))
        return np.where(excluded, -1, whitened @ self._centroids.T)

    def _rows_of(self, class_id: int) -> Array:
        """A mask of this class's centroids, including those of classes merged into it."""
        return np.array([self._memory.resolve_id(i) == class_id for i in self._ids], bool)

    def _mean(self, class_id: int, count: int | None = None) -> Array:
        """The whitened, unit-length mean of a class's exemplars, or of the first `count`."""
        embeddings = unit_embeddings(self._memory.classes[class_id].exemplars[:count])
        return unit(self._learner.project(embeddings).sum(axis=0))
