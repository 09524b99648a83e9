"""`cbcl`: centroid-based concept learning (TOWL §4.6.4)."""

from collections.abc import Mapping, Sequence

import numpy as np

from owl_ros.arrays import Array, Arrays, squared_distances
from owl_ros.learning.learners.base import updated
from owl_ros.learning.learners.towl.two_stage import TwoStage, most_probable

VOTERS = 5


class Centroids(TwoStage):
    """Each of the five nearest centroids votes 1 / (n · distance) for its class of n exemplars.

    q is the softmax of the votes (Eq. 21 and 22), here over a calibrated temperature.
    """

    name = "cbcl"
    constants = ("threshold", "distance", "temperature")

    @classmethod
    def scales(cls, spread: float) -> list[dict[str, float]]:
        return [
            {"distance": distance * spread, "temperature": temperature / spread}
            for distance in (0.25, 0.5, 0.75, 1.0, 1.25)
            for temperature in (0.003, 0.01, 0.03, 0.1, 0.3)
        ]

    def fit(self, learned: Arrays, classes: Mapping[int, Array], fresh: Sequence[int]) -> Arrays:
        def one(embeddings: Array) -> Arrays:
            centroids = _centroids(embeddings, self.calibration.constants["distance"])
            return {"centroid": centroids, "size": np.full(len(centroids), len(embeddings))}

        return updated(learned, classes, {i: one(classes[i]) for i in fresh})

    def best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        distances = np.sqrt(squared_distances(embeddings, learned["centroid"]))
        count = min(VOTERS, distances.shape[1])
        voters = np.argpartition(distances, count - 1, axis=1)[:, :count]
        rows = np.arange(len(embeddings))[:, None]
        class_ids, columns = np.unique(learned["class_id"], return_inverse=True)
        votes = np.zeros((len(embeddings), len(class_ids)))
        weights = 1 / (learned["size"][voters] * np.maximum(distances[rows, voters], 1e-6))
        np.add.at(votes, (rows, columns[voters]), weights)
        logits = np.where(votes > 0, votes / self.calibration.constants["temperature"], -np.inf)
        return most_probable(class_ids, logits)


def _centroids(embeddings: Array, reach: float) -> Array:
    """In order, each point joins the nearest centroid within reach, or starts a new one."""
    centroids = np.zeros_like(embeddings)
    counts: list[int] = []
    for embedding in embeddings:
        distances = np.linalg.norm(centroids[: len(counts)] - embedding, axis=1)
        if distances.min(initial=np.inf) < reach:
            row = int(distances.argmin())
        else:
            row = len(counts)
            counts.append(0)
        counts[row] += 1
        centroids[row] += (embedding - centroids[row]) / counts[row]
    return centroids[: len(counts)]
