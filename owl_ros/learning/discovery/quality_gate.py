"""The quality gate of TOWL §4.4: a linear SVM that tells pure clusters from mixed ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array, unit


def variances(cluster: Array) -> Array:
    """The Euclidean and the cosine variance of a cluster about its mean."""
    mean = cluster.mean(axis=0, dtype=np.float64)
    squares = [np.square(cluster - mean).sum(), np.square(1 - unit(cluster) @ unit(mean)).sum()]
    return np.array(squares) / max(len(cluster) - 1, 1)


@dataclass(frozen=True)
class QualityGate:
    """The SVM's plane. The default lets every cluster through."""

    euclidean: float = 0.0
    cosine: float = 0.0
    bias: float = 1.0

    def accepts(self, cluster: Array) -> bool:
        return bool(variances(cluster) @ (self.euclidean, self.cosine) + self.bias > 0)

    @classmethod
    def fit(
        cls, clusters: Sequence[Array], labels: Sequence[Array], positives: int = 5
    ) -> "QualityGate":
        """Positives are the clusters of least label entropy, and any within 0.001 bits of them.

        The gate stays open if the clusters cannot teach that tight is good: when all are equally
        pure, or the plane would refuse a cluster with no spread at all.
        """
        from scipy.stats import entropy
        from sklearn.svm import SVC

        if not 0 < positives < len(clusters):
            return cls()
        bits = np.array([entropy(np.unique(y, return_counts=True)[1], base=2) for y in labels])
        pure = bits <= np.sort(bits)[positives - 1] + 0.001
        if pure.all():
            return cls()
        spread = np.array([variances(cluster) for cluster in clusters])
        # The paper does not scale. Scaling makes C mean the same for every backbone.
        scale = np.maximum(spread.std(axis=0), 1e-30)
        svm = SVC(kernel="linear", C=100, class_weight="balanced").fit(spread / scale, pure)
        euclidean, cosine = (svm.coef_[0] / scale).tolist()
        gate = cls(euclidean, cosine, float(svm.intercept_[0]))
        return gate if gate.bias > 0 else cls()
