"""`nno`: the nearest non-outlier, in a learned metric (TOWL §4.6.2)."""

from collections.abc import Mapping, Sequence

import numpy as np

from owl_ros.arrays import Array, Arrays, squared_distances
from owl_ros.learning.learners.towl.two_stage import SURE, TwoStage, most_probable

RANK = 4
_STEPS = 30
_PENALTY = 1e-4  # Separable classes would otherwise drive the metric, and with it τ, to infinity.


class NearestNonOutlier(TwoStage):
    """q = softmax(−‖W(x − μ)‖² / 2), and unknown if that distance² is τ or more (Eq. 14 to 18).

    W has rank 4, and is trained anew by cross-entropy whenever the classes change. Eq. 18 has its
    two cases swapped.
    """

    name = "nno"
    constants = ("threshold", "tau")
    incremental = False

    @classmethod
    def scales(cls, spread: float) -> list[dict[str, float]]:
        return [{"tau": tau} for tau in (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)]

    def fit(self, learned: Arrays, classes: Mapping[int, Array], fresh: Sequence[int]) -> Arrays:
        means = np.stack([embeddings.mean(axis=0) for embeddings in classes.values()])
        labels = np.repeat(
            np.arange(len(classes)), [len(embeddings) for embeddings in classes.values()]
        )
        metric = _learn_metric(np.concatenate(list(classes.values())), labels, means)
        return {"class_id": np.array(list(classes)), "metric": metric, "mean": means @ metric}

    def best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        squares = squared_distances(embeddings @ learned["metric"], learned["mean"])
        class_id, q = most_probable(learned["class_id"], -squares / 2)
        inside = squares.min(axis=1) < self.calibration.constants["tau"]
        return class_id, inside * np.maximum(q, SURE)  # Eq. 18 takes any q above 0.


def _learn_metric(embeddings: Array, labels: Array, means: Array) -> Array:
    """NCMML (Mensink et al.), starting from the directions in which the means differ most."""
    from scipy.optimize import minimize

    centre = means.mean(axis=0)
    spread = max(float(np.linalg.norm(embeddings - centre, axis=1).mean()), 1e-3)
    embeddings, means = (embeddings - centre) / spread, (means - centre) / spread
    start = 5 * np.linalg.svd(means, full_matrices=False)[2][:RANK].T
    rows = np.arange(len(embeddings))

    def loss(flat: Array) -> tuple[float, Array]:
        metric = flat.reshape(start.shape).astype(np.float32)
        x, m = embeddings @ metric, means @ metric
        logits = x @ m.T - np.square(m).sum(axis=1) / 2
        logits -= logits.max(axis=1, keepdims=True)
        error = np.exp(logits)
        totals = error.sum(axis=1)
        entropy = float(np.mean(np.log(totals) - logits[rows, labels]))
        error /= totals[:, None]
        error[rows, labels] -= 1
        slope = embeddings.T @ (error @ m) + means.T @ (
            error.T @ x - error.sum(axis=0)[:, None] * m
        )
        penalty = _PENALTY * float(flat @ flat)
        return entropy + penalty, slope.ravel() / len(embeddings) + 2 * _PENALTY * flat

    best = minimize(
        loss, start.ravel().astype(float), jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}
    )
    return (best.x.reshape(start.shape) / spread).astype(np.float32)
