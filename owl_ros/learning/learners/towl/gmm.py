"""`gmm`: one Gaussian for each class (TOWL §4.6.3)."""

import numpy as np

from owl_ros.arrays import Array, Arrays, squared_distances
from owl_ros.learning.learners.towl.two_stage import PerClassTwoStage, most_probable

_AXES = 16  # Principal axes kept of each covariance. A full one takes 0.6 MB at a width of 384.


class GaussianMixture(PerClassTwoStage):
    """Models each discovered class by a Gaussian.

    q = softmax(−d² / 2s), where d is the Mahalanobis distance and s is `scale` (Eq. 20).

    A class has fewer exemplars than dimensions, so its covariance is singular. Eq. 19's
    pseudo-inverse then ignores every direction that they do not span, which is most of them. Here
    a calibrated `ridge` is added to the covariance instead, and d² is in units of it.
    """

    name = "gmm"
    constants = ("threshold", "ridge", "scale")

    @classmethod
    def search_grid(cls, spread: float) -> list[dict[str, float]]:
        return [
            {"ridge": ridge * spread**2, "scale": scale * spread**2}
            for ridge in (0.003, 0.03, 0.3)
            for scale in (0.003, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32)
        ]

    def fit_class(self, embeddings: Array) -> Arrays:
        mean = embeddings.mean(axis=0, keepdims=True)
        _, singular, directions = np.linalg.svd(embeddings - mean, full_matrices=False)
        variances = np.square(singular[:_AXES]) / max(len(embeddings) - 1, 1)
        # By Woodbury's identity, the squared distance along each axis shrinks by this fraction.
        discount = variances / (variances + self.calibration.constants["ridge"])
        axes = np.zeros((1, _AXES, embeddings.shape[1]), np.float32)
        axes[0, : len(discount)] = directions[:_AXES] * np.sqrt(discount)[:, None]
        return {"mean": mean, "axes": axes}

    def best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        means, axes = learned["mean"], learned["axes"]
        projected = np.tensordot(embeddings, axes, (1, 2)) - np.einsum("cd,cad->ca", means, axes)
        squares = squared_distances(embeddings, means) - np.square(projected).sum(axis=2)
        logits = -squares / (2 * self.calibration.constants["scale"])
        return most_probable(learned["class_id"], logits)
