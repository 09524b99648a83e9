"""The quality gate of TOWL §4.4: a linear SVM that tells pure clusters from mixed ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array, unit


def variances(cluster: Array) -> Array:
    """Gives the Euclidean and the cosine variance, (2,), of (n, d) embeddings about their mean."""
    mean = cluster.mean(axis=0, dtype=np.float64)
    squares = [np.square(cluster - mean).sum(), np.square(1 - unit(cluster) @ unit(mean)).sum()]
    return np.array(squares) / max(len(cluster) - 1, 1)


@dataclass(frozen=True)
class QualityGate:
    """Accepts a cluster if a linear function of its `variances` is positive.

    The default accepts every cluster.

    Attributes:
        euclidean, cosine: The SVM's weights for the two variances.
        bias: Its intercept.
    """

    euclidean: float = 0.0
    cosine: float = 0.0
    bias: float = 1.0

    def accepts(self, cluster: Array) -> bool:
        return bool(variances(cluster) @ (self.euclidean, self.cosine) + self.bias > 0)

    @classmethod
    def fit(
        cls, clusters: Sequence[Array], labels: Sequence[Array], positives: int = 5
    ) -> "QualityGate":
        """Trains the SVM to accept the purest clusters.

        It gives the default gate if the clusters cannot show that tight ones are pure: when all are
        equally pure, or the SVM would refuse a cluster with no variance at all.

        Args:
            clusters, labels: Each cluster's (n, d) embeddings, and their (n,) true class names.
            positives: How many clusters, those of the lowest label entropy, count as pure. So does
                any within 0.001 bits of them. 0 gives the default gate.
        """
        from scipy.stats import entropy
        from sklearn.svm import SVC

        if not 0 < positives < len(clusters):
            return cls()
        entropies = np.array([entropy(np.unique(y, return_counts=True)[1], base=2) for y in labels])
        pure = entropies <= np.sort(entropies)[positives - 1] + 0.001
        if pure.all():
            return cls()
        features = np.array([variances(cluster) for cluster in clusters])
        # The paper does not scale. Scaling makes C mean the same for every backbone.
        scale = np.maximum(features.std(axis=0), 1e-30)
        svm = SVC(kernel="linear", C=100, class_weight="balanced").fit(features / scale, pure)
        euclidean, cosine = (svm.coef_[0] / scale).tolist()
        gate = cls(euclidean, cosine, float(svm.intercept_[0]))
        return gate if gate.bias > 0 else cls()
