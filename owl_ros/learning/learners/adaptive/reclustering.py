"""Clusters independent sightings together with the exemplars of the classes that they resemble."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.learners.adaptive import geometry
from owl_ros.learning.learners.adaptive.constants import C
from owl_ros.learning.learners.adaptive.learner import Adaptive
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID


class Reclustering:
    """One pass of k-means in which clusters can also be created, split, dissolved and merged.

    It works on arrays alone, and changes no memory.

    Args:
        embeddings: (n, d) whitened, of unit length.
        labels: (n,) each one's class id so far, or −1.
        seen: By class id, how many sightings each class in `labels` has had.
        fixed: By class id, the `corrected_mean` of each class that takes part but cannot change.
        protected: The ids of those that nothing is merged into.
        next_id: The first id for a new cluster.

    Attributes:
        labels: (n,) after `run`, each embedding's new class id, or −1.
        merged: After `run`, the id that each merged cluster went into.
    """

    def __init__(
        self,
        learner: Adaptive,
        embeddings: Array,
        labels: Array,
        seen: Mapping[int, int],
        fixed: Mapping[int, Array],
        protected: Collection[int],
        next_id: int,
    ) -> None:
        self.labels = labels.copy()
        self.merged: dict[int, int] = {}
        self._limits, self._hard = learner.thresholds, learner.hard_examples
        self._merge_test, self._seen = learner.merge_test, dict(seen)
        self._known_means = learner.known_means
        self._embeddings, self._next_id = embeddings, next_id
        self._fixed_ids, self._protected = list(fixed), protected
        self._fixed = np.array(list(fixed.values()), np.float32).reshape(-1, embeddings.shape[1])
        # The cosine that a cluster must exceed to take each embedding
        self._to_beat = (embeddings @ unit(self._fixed).T).max(axis=1, initial=self._limits.accept)

    def run(self) -> "Reclustering":
        self._assign()
        self._create()
        self._split()
        self._assign()
        self._dissolve()
        self._merge()
        self._merge_into_fixed()
        return self

    def _clusters(self) -> Iterator[tuple[int, Array]]:
        """Each cluster's id and rows."""
        for class_id in np.unique(self.labels[self.labels != UNKNOWN_ID]).tolist():
            yield class_id, np.flatnonzero(self.labels == class_id)

    def _assign(self) -> None:
        """Two steps of k-means, in which no embedding counts towards its own cluster's mean."""
        for _ in range(2):
            if not (clusters := dict(self._clusters())):
                return
            sums = np.stack([self._embeddings[rows].sum(axis=0) for rows in clusters.values()])
            cosines = self._embeddings @ unit(sums).T
            for column, rows in enumerate(clusters.values()):
                cosines[rows, column] = geometry.leave_one_out_cosines(self._embeddings[rows])
            nearest = np.array(list(clusters))[cosines.argmax(axis=1)]
            self.labels = np.where(cosines.max(axis=1) > self._to_beat, nearest, UNKNOWN_ID)

    def _create(self) -> None:
        """Starts a cluster where more unassigned rows gather than hard known examples explain."""
        unassigned = np.flatnonzero(self.labels == UNKNOWN_ID)
        for cluster in geometry.average_linkage(self._embeddings[unassigned], self._limits.link):
            if len(rows := unassigned[cluster]) < C.min_sightings:
                continue
            margins = geometry.leave_one_out_cosines(self._embeddings[rows]) - self._to_beat[rows]
            if len(rows := rows[margins > 0]) < C.min_sightings:
                continue
            mean = unit(self._embeddings[rows].sum(axis=0))
            expected = self._hard.expected_support(
                mean, self._to_beat[unassigned], self._limits.margin
            )
            if self._support(margins) >= C.min_support + C.excess * expected:
                self._new_cluster(rows)

    def _support(self, margins: Array) -> float:
        """Counts the embeddings that a cluster takes. One that it wins narrowly counts for less."""
        return float(np.clip(margins / self._limits.margin, 0, 1).sum())

    def _split(self) -> None:
        """Bisects each cluster whose halves are well short of being merged again."""
        gap = C.split_gap * (1 - self._limits.merge)
        for _, rows in list(self._clusters()):
            half = geometry.bisect(self._embeddings[rows])
            if half.sum() >= C.min_sightings:
                cosine = self._mean(rows[half]) @ self._mean(rows[~half])
                if cosine < self._merge_threshold(half.sum(), (~half).sum()) - gap:
                    self._new_cluster(rows[half])

    def _dissolve(self) -> None:
        for _, rows in list(self._clusters()):
            if len(rows) < C.min_size:
                self.labels[rows] = UNKNOWN_ID

    def _merge(self) -> None:
        """Merges the closest two clusters into the older id, until no two are close enough."""
        means = {class_id: self._mean(rows) for class_id, rows in self._clusters()}
        while len(means) > 1:
            stacked = np.stack(list(means.values()))
            seen = np.array([max(self._seen.get(i, 0), np.sum(self.labels == i)) for i in means])
            excess = stacked @ stacked.T - self._merge_threshold(seen[:, None], seen)
            excess[np.tri(len(means), dtype=bool)] = -np.inf
            if excess.max() < 0:
                return
            older, newer = (list(means)[i] for i in divmod(int(excess.argmax()), len(means)))
            self._relabel(newer, older)
            del means[newer]
            means[older] = self._mean(self.labels == older)

    def _merge_into_fixed(self) -> None:
        """Merges a cluster into a fixed discovered class, or dissolves it if it is a known class.

        New classes often have a known sibling, so a known class must be twice as close. Or else
        the cluster is new and the class has no sightings of its own: it may look different here.
        """
        merge = self._limits.merge
        for class_id, rows in list(self._clusters()):
            cosines = self._fixed @ self._mean(rows)
            if (closest := cosines.max(initial=-np.inf)) >= merge:
                if (other := self._fixed_ids[cosines.argmax()]) in self._protected:
                    continue
                if other >= FIRST_DISCOVERED_ID:
                    self._relabel(class_id, other)
                elif closest >= (1 + merge) / 2 or not (
                    class_id in self._seen or self._is_second_mode(rows, self._known_means[other])
                ):
                    self.labels[rows] = UNKNOWN_ID

    def _is_second_mode(self, rows: Array, known_mean: Array) -> bool:
        """Whether a known class has other sightings, which fit it better than these rows do."""
        cosines = self._embeddings @ known_mean
        return bool(np.sum(np.delete(cosines, rows) > np.median(cosines[rows])) >= C.first_mode)

    def _merge_threshold(self, first: Array, second: Array) -> Array:
        others = len(self._fixed_ids) - len(self._known_means)
        return self._merge_test.threshold(len(np.unique(self.labels)) + others, first, second)

    def _mean(self, rows: Array) -> Array:
        return geometry.corrected_mean(self._embeddings[rows])

    def _new_cluster(self, rows: Array) -> None:
        self.labels[rows] = self._next_id
        self._next_id += 1

    def _relabel(self, class_id: int, into: int) -> None:
        self.labels[self.labels == class_id] = into
        self.merged = {old: into if new == class_id else new for old, new in self.merged.items()}
        self.merged[class_id] = into
