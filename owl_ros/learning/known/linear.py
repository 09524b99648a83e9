"""The linear classifier (TOWL §4.1), and the threshold of 95% true positives (§4.2)."""

import warnings

import numpy as np

from owl_ros.arrays import Array, Arrays

TRUE_POSITIVES = 0.95


def fit(embeddings: Array, labels: Array, freedom: float = 30, balanced: bool = False) -> Arrays:
    """Softmax regression on unit-length points, whose labels count from 0.

    `freedom` is the inverse of the penalty. Such short inputs need large weights.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The threshold is set afterwards.
        warnings.filterwarnings("ignore", "The number of unique classes")  # Tiny classes are fine.
        weighting = "balanced" if balanced else None
        model = LogisticRegression(C=freedom, class_weight=weighting, max_iter=200)
        model.fit(embeddings, labels)
    weights, bias = model.coef_, model.intercept_
    if len(weights) == 1:  # For two classes, scikit-learn fits only the difference.
        weights, bias = np.vstack([-weights, weights]) / 2, np.r_[-bias, bias] / 2
    return {"weights": weights.astype(np.float32), "bias": bias.astype(np.float32)}


def logits(arrays: Arrays, embeddings: Array) -> Array:
    return embeddings @ arrays["weights"].T + arrays["bias"]


def threshold(known_scores: Array) -> float:
    """The score that 95% of the validation knowns reach."""
    return float(np.quantile(known_scores, 1 - TRUE_POSITIVES, method="lower"))
