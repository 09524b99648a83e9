"""Known classes added to a network's own head, which has no training features to refit from."""

import numpy as np
from scipy.special import expit

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.known import linear
from owl_ros.learning.known.examples import Examples

_SOFTNESS = 0.02  # The change in cosine over which a class fades out


def fit(examples: Examples) -> Arrays:
    """For each class that has examples: its mean, and the cosine to it that 95% of them reach."""
    means, floors = [], []
    for name in examples.names:
        if (train := examples.train.of([name])).any():
            embeddings = unit(examples.train.x[train])
            means.append(unit(embeddings.mean(axis=0)))
            # Training rows lie nearer to their mean than new ones will, so take the lower floor.
            groups = [embeddings, unit(examples.val.x[examples.val.of([name])])]
            floors.append(min(linear.threshold(g @ means[-1]) for g in groups if len(g)))
    return {"mean": np.array(means), "floor": np.array(floors, np.float32) - _SOFTNESS}


def extend(head_scores: Array, arrays: Arrays, embeddings: Array) -> Array:
    """The head's scores, then the added classes'. The nearest added class has the first claim."""
    cosines = embeddings @ arrays["mean"].T
    nearest = cosines == cosines.max(axis=1, keepdims=True)
    claims = nearest * expit((cosines - arrays["floor"]) / _SOFTNESS)
    return np.hstack([head_scores * (1 - claims.max(axis=1, keepdims=True)), claims])
