"""The linear classifier (TOWL §4.1), and the threshold of 95% true positives (§4.2)."""

import warnings

import numpy as np

from owl_ros.arrays import Array, Arrays

TRUE_POSITIVE_RATE = 0.95


def fit(
    embeddings: Array, labels: Array, inverse_penalty: float = 30, balanced: bool = False
) -> Arrays:
    """Fits a softmax regression. Gives `weights`, (classes, d), and `bias`, (classes,).

    Args:
        embeddings: (n, d), of unit length.
        labels: (n,) integers from 0.
        inverse_penalty: scikit-learn's C. It is high, since such short inputs need large weights.
        balanced: Whether every class weighs the same, whatever its size.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The threshold is set afterwards.
        warnings.filterwarnings("ignore", "The number of unique classes")  # Tiny classes are fine.
        weighting = "balanced" if balanced else None
        model = LogisticRegression(C=inverse_penalty, class_weight=weighting, max_iter=200)
        model.fit(embeddings, labels)
    weights, bias = model.coef_, model.intercept_
    if len(weights) == 1:  # For two classes, scikit-learn fits only the difference.
        weights, bias = np.vstack([-weights, weights]) / 2, np.r_[-bias, bias] / 2
    return {"weights": weights.astype(np.float32), "bias": bias.astype(np.float32)}


def logits(arrays: Arrays, embeddings: Array) -> Array:
    return embeddings @ arrays["weights"].T + arrays["bias"]


def threshold(known_scores: Array, rate: float = TRUE_POSITIVE_RATE) -> float:
    """The score that this share of the validation knowns reach."""
    return float(np.quantile(known_scores, 1 - rate, method="lower"))
