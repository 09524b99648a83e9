"""`ncm`: the nearest class mean (TOWL §4.6.1)."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import softmax

from owl_ros.arrays import Array, Arrays, squared_distances
from owl_ros.learning.learners.base import updated
from owl_ros.learning.learners.towl.two_stage import TwoStage

_OWN_SHARE = 0.9  # A class reaches at least this share of its own exemplars.


class NearestClassMean(TwoStage):
    """q = softmax(−distance / T).

    It departs from Eq. 12 in two ways. Distances are over a calibrated temperature T. And each
    mean has a radius, beyond which its class loses to unknown. The paper has none, so it must call
    everything unknown until three classes exist; here the first class is recognised at once.
    """

    name = "ncm"
    constants = ("threshold", "radius", "temperature")
    least_classes = 1

    @classmethod
    def scales(cls, spread: float) -> list[dict[str, float]]:
        return [
            {"radius": float(spread * radius), "temperature": spread * temperature}
            for radius in np.linspace(0.3, 1.2, 10)
            for temperature in (0.01, 0.03, 0.1)
        ]

    def fit(self, learned: Arrays, classes: Mapping[int, Array], fresh: Sequence[int]) -> Arrays:
        def one(embeddings: Array) -> Arrays:
            mean = embeddings.mean(axis=0, keepdims=True)
            own = np.quantile(np.linalg.norm(embeddings - mean, axis=1), _OWN_SHARE)
            radius = max(own, self.calibration.constants["radius"])
            return {"mean": mean, "radius": np.array([radius], np.float32)}

        return updated(learned, classes, {i: one(classes[i]) for i in fresh})

    def best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        distances = np.sqrt(squared_distances(embeddings, learned["mean"]))
        nearest = distances.argmin(axis=1)
        rivals = np.column_stack([distances, learned["radius"][nearest]])
        q = softmax(-rivals / self.calibration.constants["temperature"], axis=1)
        return learned["class_id"][nearest], q[np.arange(len(embeddings)), nearest]
