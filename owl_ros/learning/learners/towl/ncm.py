"""`ncm`: the nearest class mean (TOWL §4.6.1)."""

import numpy as np

from owl_ros.arrays import Array, Arrays, softmax, squared_distances
from owl_ros.learning.learners.towl.two_stage import PerClassTwoStage, radius


class NearestClassMean(PerClassTwoStage):
    """Models each discovered class by its mean: q = softmax(−distance / T).

    It departs from Eq. 12 in two ways. Distances are divided by a calibrated temperature T. Each
    mean has a radius, beyond which its class loses to unknown. The paper has none, so it must call
    everything unknown until three classes exist; here the first class is recognised at once.
    """

    name = "ncm"
    constants = ("threshold", "radius", "temperature")
    min_classes = 1

    @classmethod
    def search_grid(cls, spread: float) -> list[dict[str, float]]:
        return [
            {"radius": float(spread * share), "temperature": spread * temperature}
            for share in np.linspace(0.3, 1.2, 10)
            for temperature in (0.01, 0.03, 0.1)
        ]

    def fit_class(self, embeddings: Array) -> Arrays:
        largest = max(radius(embeddings), self.calibration.constants["radius"])
        mean = embeddings.mean(axis=0, keepdims=True)
        return {"mean": mean, "radius": np.array([largest], np.float32)}

    def best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        distances = np.sqrt(squared_distances(embeddings, learned["mean"]))
        nearest = distances.argmin(axis=1)
        with_unknown = np.column_stack([distances, learned["radius"][nearest]])
        q = softmax(-with_unknown / self.calibration.constants["temperature"], axis=1)
        return learned["class_id"][nearest], q[np.arange(len(embeddings)), nearest]
