"""`nno`: the nearest non-outlier, in a learned metric (TOWL §4.6.2)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array, Arrays, squared_distances
from owl_ros.learning.learners.towl.two_stage import MIN_Q, TwoStage, mean_distance, most_probable


@dataclass(frozen=True)
class Constants:
    """The values for learning the metric W. The rank is TOWL's. The others are set by hand.

    Attributes:
        rank: The dimensions that W projects to.
        max_steps: The most iterations of L-BFGS.
        penalty: The weight of the L2 penalty on W. Separable classes would otherwise drive W, and
            with it τ, to infinity.
    """

    rank: int = 4
    max_steps: int = 30
    penalty: float = 1e-4


C = Constants()


class NearestNonOutlier(TwoStage):
    """Models each discovered class by its mean μ, in a learned low-rank metric W.

    q = softmax(−‖W(x − μ)‖² / 2). An embedding is unknown if its smallest such squared distance is
    τ or more (Eq. 14 to 18). W is trained anew by cross-entropy whenever the classes change. The
    paper prints Eq. 18 with its two cases swapped.
    """

    name = "nno"
    constants = ("threshold", "tau")
    incremental = False

    @classmethod
    def search_grid(cls, spread: float) -> list[dict[str, float]]:
        return [{"tau": tau} for tau in (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)]

    def fit(self, learned: Arrays, classes: Mapping[int, Array], changed: Sequence[int]) -> Arrays:
        groups = list(classes.values())
        means = np.stack([group.mean(axis=0) for group in groups])
        labels = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        metric = _learn_metric(np.concatenate(groups), labels, means)
        return {"class_id": np.array(list(classes)), "metric": metric, "mean": means @ metric}

    def best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        """Each embedding's nearest class and its probability q, which is 0 at a distance of τ.

        Within τ, q is raised to `MIN_Q`, so that a low q alone rejects nothing (Eq. 18).
        """
        squares = squared_distances(embeddings @ learned["metric"], learned["mean"])
        class_id, q = most_probable(learned["class_id"], -squares / 2)
        inside = squares.min(axis=1) < self.calibration.constants["tau"]
        return class_id, inside * np.maximum(q, MIN_Q)


def _learn_metric(embeddings: Array, labels: Array, means: Array) -> Array:
    """Learns W, (d, rank), by nearest-class-mean metric learning (NCMML, Mensink et al.).

    It starts from the directions in which the means differ most. `labels` are rows of `means`.
    """
    from scipy.optimize import minimize

    centre = means.mean(axis=0)
    spread = mean_distance(embeddings, centre)
    embeddings, means = (embeddings - centre) / spread, (means - centre) / spread
    start = 5 * np.linalg.svd(means, full_matrices=False)[2][: C.rank].T
    rows = np.arange(len(embeddings))

    def loss(flat: Array) -> tuple[float, Array]:
        """Gives the penalised cross-entropy of a flattened W, and its gradient."""
        metric = flat.reshape(start.shape).astype(np.float32)
        x, m = embeddings @ metric, means @ metric
        logits = x @ m.T - np.square(m).sum(axis=1) / 2
        logits -= logits.max(axis=1, keepdims=True)
        error = np.exp(logits)
        totals = error.sum(axis=1)
        entropy = float(np.mean(np.log(totals) - logits[rows, labels]))
        error /= totals[:, None]
        error[rows, labels] -= 1
        through_means = error.T @ x - error.sum(axis=0)[:, None] * m
        gradient = embeddings.T @ (error @ m) + means.T @ through_means
        penalty = C.penalty * float(flat @ flat)
        return entropy + penalty, gradient.ravel() / len(embeddings) + 2 * C.penalty * flat

    options = {"maxiter": C.max_steps}
    best = minimize(loss, start.ravel().astype(float), jac=True, method="L-BFGS-B", options=options)
    return (best.x.reshape(start.shape) / spread).astype(np.float32)
