"""The known-class examples that a discovered class would take first."""

from typing import NamedTuple

import numpy as np

from owl_ros.arrays import Array, evenly
from owl_ros.learning.learners.adaptive.constants import C

MAX_EXAMPLES = 4000


class HardKnownExamples(NamedTuple):
    """Known-class examples near the decision boundary, used to bound what new classes may cost.

    They also show which clusters to expect among the sightings when nothing is new.

    Attributes:
        embeddings: (n, d) whitened, of unit length.
        to_beat: (n,) the cosine that a discovered class must exceed to take each one.
        cost: (n,) the known accuracy that is lost with each. It is 0 if it was wrong anyway.
    """

    embeddings: Array
    to_beat: Array
    cost: Array

    @classmethod
    def select(
        cls, embeddings: Array, cosines: Array, is_right: Array, accept: float
    ) -> "HardKnownExamples":
        """Samples the half of all examples whose best `cosines` to a known mean are lowest."""
        half = np.flatnonzero(cosines <= np.median(cosines))
        rows = half[evenly(len(half), MAX_EXAMPLES)]
        share = len(half) / len(rows) / len(cosines)
        return cls(embeddings[rows], np.maximum(cosines[rows], accept), is_right[rows] * share)

    def expected_support(self, mean: Array, to_beat: Array, margin: float) -> float:
        """The support that a cluster with this (d,) mean would get if nothing were new.

        Near misses count a little, and more so with few examples, which leave more to chance.

        Args:
            to_beat: (n,) the cosine that the cluster must exceed to take each sighting.
        """
        if not len(self.embeddings):
            return 0.0
        width = min(C.max_smoothing, C.smoothing / np.sqrt(len(self.embeddings)))
        margins = (self.embeddings @ mean - self.to_beat) / margin
        support = np.minimum(width * np.logaddexp(0, margins / width), 1)
        return float(support.mean() * np.count_nonzero(to_beat <= self.to_beat.max()))

    def max_bias(self, centroids: Array, accept: float) -> float:
        """The highest bias with which these centroids, (m, d), stay within the accuracy budget."""
        cosines = (self.embeddings @ centroids.T).max(axis=1, initial=-1)
        lost_at = np.where(cosines > accept, self.to_beat - cosines, np.inf)
        order = lost_at.argsort()
        over_budget = self.cost[order].cumsum() > C.accuracy_budget
        return float(lost_at[order][over_budget].min(initial=np.inf))
