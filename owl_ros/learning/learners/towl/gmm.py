"""`gmm`: one Gaussian for each class (TOWL §4.6.3)."""

from collections.abc import Mapping, Sequence

import numpy as np

from owl_ros.arrays import Array, Arrays, squared_distances
from owl_ros.learning.learners.base import updated
from owl_ros.learning.learners.towl.two_stage import TwoStage, most_probable

_AXES = 16  # Of each covariance. A full one would take 0.6 MB a class at a width of 384.


class GaussianMixture(TwoStage):
    """q = softmax(−d² / 2s), where d is the Mahalanobis distance (Eq. 20).

    A class has fewer exemplars than dimensions, so its covariance is singular. Eq. 19's
    pseudo-inverse then ignores every direction that they do not span, which is most of them. Here
    a calibrated `ridge` is added to the covariance instead, and d² is in units of it.
    """

    name = "gmm"
    constants = ("threshold", "ridge", "scale")

    @classmethod
    def scales(cls, spread: float) -> list[dict[str, float]]:
        return [
            {"ridge": ridge * spread**2, "scale": scale * spread**2}
            for ridge in (0.003, 0.03, 0.3)
            for scale in (0.003, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32)
        ]

    def fit(self, learned: Arrays, classes: Mapping[int, Array], fresh: Sequence[int]) -> Arrays:
        def one(embeddings: Array) -> Arrays:
            mean = embeddings.mean(axis=0, keepdims=True)
            _, singular, directions = np.linalg.svd(embeddings - mean, full_matrices=False)
            variances = np.square(singular[:_AXES]) / max(len(embeddings) - 1, 1)
            # By Woodbury's identity, each axis forgives this share of the distance along it.
            forgiven = variances / (variances + self.calibration.constants["ridge"])
            axes = np.zeros((1, _AXES, embeddings.shape[1]), np.float32)
            axes[0, : len(forgiven)] = directions[:_AXES] * np.sqrt(forgiven)[:, None]
            return {"mean": mean, "axes": axes}

        return updated(learned, classes, {i: one(classes[i]) for i in fresh})

    def best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        means, axes = learned["mean"], learned["axes"]
        along = np.tensordot(embeddings, axes, (1, 2)) - np.einsum("cd,cad->ca", means, axes)
        squares = squared_distances(embeddings, means) - np.square(along).sum(axis=2)
        return most_probable(
            learned["class_id"], -squares / (2 * self.calibration.constants["scale"])
        )
