"""One round of `adaptive`: from points with class ids, to the same points with better ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.learners.adaptive.geometry import (
    average_linkage,
    bisect,
    corrected_mean,
    leave_one_out_cosines,
)
from owl_ros.learning.learners.adaptive.hard_examples import HardKnownExamples
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID

MIN_SIGHTINGS = 8  # Sightings
_LEAST_SUPPORT = 4.0
_LEAST_TO_LAST = 5
_SPLIT_MARGIN = 1.25  # Halves must be this much further apart than merging allows, or they flap.
_EXCESS = 4.0  # How much more often than the known classes explain a new class must be seen


@dataclass(frozen=True)
class Thresholds:
    """Cosines in the whitened space."""

    reach: float  # Between a class's mean and a point that it takes
    clear: float  # How far beyond that a typical point of the class is
    link: float  # Between the points of a cluster, on average
    merge: float  # Between the centres of two parts of one class


class Reclustering:
    """`labels` holds a class id for each point, or −1. A `fixed` class is given by its centre.

    Afterwards, ids from `first_new` on are new classes, and `merged` says where an id went.
    """

    def __init__(
        self,
        embeddings: Array,
        labels: Array,
        fixed: Mapping[int, Array],
        first_new: int,
        scales: Thresholds,
        hard_examples: HardKnownExamples,
    ) -> None:
        self.labels = labels.copy()
        self.merged: dict[int, int] = {}
        self._embeddings, self._scales, self._hard_examples = embeddings, scales, hard_examples
        self._next = first_new
        self._fixed_ids = list(fixed)
        self._fixed = np.array(list(fixed.values()), np.float32).reshape(-1, embeddings.shape[1])
        self._bar = (embeddings @ unit(self._fixed).T).max(axis=1, initial=scales.reach)

    def run(self) -> "Reclustering":
        self._assign()
        self._found()
        self._split()
        self._assign()
        self._dissolve()
        self._merge()
        self._yield_to_fixed()
        return self

    def _groups(self) -> Iterator[tuple[int, Array]]:
        for class_id in np.unique(self.labels[self.labels != UNKNOWN_ID]).tolist():
            yield class_id, np.flatnonzero(self.labels == class_id)

    def _assign(self) -> None:
        """Two steps of k-means, in which no point counts towards its own class's mean."""
        for _ in range(2):
            if not (groups := dict(self._groups())):
                return
            sums = np.stack([self._embeddings[rows].sum(axis=0) for rows in groups.values()])
            cosines = self._embeddings @ unit(sums).T
            for column, rows in enumerate(groups.values()):
                cosines[rows, column] = leave_one_out_cosines(self._embeddings[rows])
            nearest = np.array(list(groups))[cosines.argmax(axis=1)]
            self.labels = np.where(cosines.max(axis=1) > self._bar, nearest, UNKNOWN_ID)

    def _found(self) -> None:
        """A cluster of residuals is new if the known classes' hard cases cannot account for it."""
        residuals, hard_examples = np.flatnonzero(self.labels == UNKNOWN_ID), self._hard_examples
        for cluster in average_linkage(self._embeddings[residuals], self._scales.link):
            if len(rows := residuals[cluster]) < MIN_SIGHTINGS:
                continue
            margins = leave_one_out_cosines(self._embeddings[rows]) - self._bar[rows]
            if len(rows := rows[margins > 0]) < MIN_SIGHTINGS:
                continue
            taken = self._support(
                hard_examples.embeddings @ unit(self._embeddings[rows].sum(axis=0))
                - hard_examples.bar
            )
            expected = len(residuals) * taken / max(len(hard_examples.embeddings), 1)
            if self._support(margins) >= _LEAST_SUPPORT + _EXCESS * expected:
                self._start(rows)

    def _support(self, margins: Array) -> float:
        """A count of the points that a class takes, in which a narrow win counts for less."""
        return float(np.clip(margins / self._scales.clear, 0, 1).sum())

    def _split(self) -> None:
        apart = 1 - _SPLIT_MARGIN * (1 - self._scales.merge)
        for _, rows in list(self._groups()):
            embeddings = self._embeddings[rows]
            side = bisect(embeddings)
            if (
                side.sum() >= MIN_SIGHTINGS
                and corrected_mean(embeddings[side]) @ corrected_mean(embeddings[~side]) < apart
            ):
                self._start(rows[side])

    def _dissolve(self) -> None:
        for _, rows in list(self._groups()):
            if len(rows) < _LEAST_TO_LAST:
                self.labels[rows] = UNKNOWN_ID

    def _merge(self) -> None:
        """The closest two, again and again. The older id lasts."""
        centres = {
            class_id: corrected_mean(self._embeddings[rows]) for class_id, rows in self._groups()
        }
        while len(centres) > 1:
            stacked = np.stack(list(centres.values()))
            cosines = np.where(np.tri(len(centres), dtype=bool), -np.inf, stacked @ stacked.T)
            if cosines.max() < self._scales.merge:
                return
            older, newer = (list(centres)[i] for i in divmod(int(cosines.argmax()), len(centres)))
            self._move(newer, older)
            del centres[newer]
            centres[older] = corrected_mean(self._embeddings[self.labels == older])

    def _yield_to_fixed(self) -> None:
        """A class may join one that was not reopened, or turn out to be a known one's fringe.

        A fringe must be twice as close as a merge. The doubts have already spoken against it, and
        new classes often have a known sibling.
        """
        merge = self._scales.merge
        for class_id, rows in list(self._groups()):
            cosines = self._fixed @ corrected_mean(self._embeddings[rows])
            if (closest := cosines.max(initial=-np.inf)) >= merge:
                if (other := self._fixed_ids[cosines.argmax()]) >= FIRST_DISCOVERED_ID:
                    self._move(class_id, other)
                elif closest >= (1 + merge) / 2:
                    self.labels[rows] = UNKNOWN_ID

    def _start(self, rows: Array) -> None:
        self.labels[rows] = self._next
        self._next += 1

    def _move(self, class_id: int, into: int) -> None:
        self.labels[self.labels == class_id] = into
        self.merged = {old: into if new == class_id else new for old, new in self.merged.items()}
        self.merged[class_id] = into
