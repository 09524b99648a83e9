"""Decides whether two clusters are one class, from their cosine and how often each was seen."""

import numpy as np

from owl_ros.arrays import Array, evenly
from owl_ros.learning.learners.adaptive.constants import C, Thresholds

_MAX_CLASSES = 1000  # The known classes whose pairs are measured


class MergeTest:
    """A significance test of the hypothesis that two clusters are different classes.

    The known classes show how close different classes come. Two clusters are one class if the
    chance is under `merge_chance` that any other discovered class would come so close.

    A much-seen class sheds small clusters of its unusual examples. So where one cluster has a share
    p of the pair's sightings, that level is divided by (4p(1 − p)) ** `imbalance_power`. Sightings
    count up to `max_counted`, so that a class's age alone does not let it take its neighbours.
    """

    def __init__(self, known_means: Array, limits: Thresholds) -> None:
        means = known_means[evenly(len(known_means), _MAX_CLASSES)]
        pairs = (means @ means.T)[np.triu_indices(len(means), 1)]
        # Highest first. The 1 stands for a pair that is closer than any that was measured.
        self._cosines, self._limits = np.r_[1, np.sort(pairs)[::-1]], limits

    def threshold(self, classes: int, first: Array, second: Array) -> Array:
        """The cosine between two corrected means from which the clusters are one class.

        It lies between `accept` and `merge`, and is `merge` with few or no known means.

        Args:
            classes: How many discovered classes there are.
            first, second: The sightings of the two clusters. They are broadcast.
        """
        first, second = np.minimum(first, C.max_counted), np.minimum(second, C.max_counted)
        balance = 4 * first * second / (first + second) ** 2  # 1 for equal sizes
        share = np.minimum(C.merge_chance / max(classes, 2) / balance**C.imbalance_power, 1)
        cosines = self._cosines[(share * (len(self._cosines) - 1)).astype(int)]
        return np.minimum(np.maximum(cosines, self._limits.accept), self._limits.merge)
