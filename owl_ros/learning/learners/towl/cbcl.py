"""`cbcl`: centroid-based concept learning (TOWL §4.6.4)."""

import numpy as np

from owl_ros.arrays import Array, Arrays, squared_distances
from owl_ros.learning.learners.towl.two_stage import PerClassTwoStage, most_probable

NEIGHBOURS = 5  # The centroids that vote, as in TOWL


class Centroids(PerClassTwoStage):
    """Models each discovered class by several centroids, which vote for their classes.

    Each of the five nearest centroids votes 1 / (n · distance) for its class of n exemplars. q is
    the softmax of the votes (Eq. 21 and 22), here divided by a calibrated `temperature`. The
    constant `distance` is how near a centroid an exemplar must be to join it.
    """

    name = "cbcl"
    constants = ("threshold", "distance", "temperature")

    @classmethod
    def search_grid(cls, spread: float) -> list[dict[str, float]]:
        return [
            {"distance": distance * spread, "temperature": temperature / spread}
            for distance in (0.25, 0.5, 0.75, 1.0, 1.25)
            for temperature in (0.003, 0.01, 0.03, 0.1, 0.3)
        ]

    def fit_class(self, embeddings: Array) -> Arrays:
        centroids = _centroids(embeddings, self.calibration.constants["distance"])
        return {"centroid": centroids, "size": np.full(len(centroids), len(embeddings))}

    def best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        distances = np.sqrt(squared_distances(embeddings, learned["centroid"]))
        count = min(NEIGHBOURS, distances.shape[1])
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        rows = np.arange(len(embeddings))[:, None]
        class_ids, columns = np.unique(learned["class_id"], return_inverse=True)
        votes = np.zeros((len(embeddings), len(class_ids)))
        weights = 1 / (learned["size"][nearest] * np.maximum(distances[rows, nearest], 1e-6))
        np.add.at(votes, (rows, columns[nearest]), weights)
        logits = np.where(votes > 0, votes / self.calibration.constants["temperature"], -np.inf)
        return most_probable(class_ids, logits)


def _centroids(embeddings: Array, max_distance: float) -> Array:
    """Clusters in one pass: each embedding joins the nearest centroid in range, or starts one."""
    centroids = np.zeros_like(embeddings)
    counts: list[int] = []
    for embedding in embeddings:
        distances = np.linalg.norm(centroids[: len(counts)] - embedding, axis=1)
        if distances.min(initial=np.inf) < max_distance:
            row = int(distances.argmin())
        else:
            row = len(counts)
            counts.append(0)
        counts[row] += 1
        centroids[row] += (embedding - centroids[row]) / counts[row]
    return centroids[: len(counts)]
