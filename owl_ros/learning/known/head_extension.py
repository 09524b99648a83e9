"""Adds known classes to a network's own head, by a nearest-mean classifier beside it.

The head itself cannot be refitted, since the profile has none of its training embeddings.
"""

import numpy as np

from owl_ros.arrays import Array, Arrays, expit, unit
from owl_ros.learning.known import linear
from owl_ros.learning.known.examples import Examples

_TEMPERATURE = 0.02  # The change in cosine that changes a score's log-odds by 1


def fit(examples: Examples) -> Arrays:
    """Fits the m classes that have training examples. The head's own classes have none.

    Returns:
        `mean`, (m, d) of unit length, and `floor`, (m,), the cosine to the mean at which the score
        is 0.5. That is one temperature below the cosine that 95% of the examples reach.
    """
    means, floors = [], []
    for name in examples.names:
        if (train := examples.train.of([name])).any():
            embeddings = unit(examples.train.x[train])
            means.append(unit(embeddings.mean(axis=0)))
            # Training rows lie nearer to their mean than new ones will, so take the lower floor.
            groups = [embeddings, unit(examples.val.x[examples.val.of([name])])]
            floors.append(min(linear.threshold(g @ means[-1]) for g in groups if len(g)))
    return {"mean": np.array(means), "floor": np.array(floors, np.float32) - _TEMPERATURE}


def extend(head_scores: Array, arrays: Arrays, embeddings: Array) -> Array:
    """Appends the m added classes' scores to the head's (n, k), giving (n, k + m).

    Only the nearest added class scores. It takes priority: the head's scores are multiplied by 1
    minus its score.
    """
    cosines = embeddings @ arrays["mean"].T
    nearest = cosines == cosines.max(axis=1, keepdims=True)
    added_scores = nearest * expit((cosines - arrays["floor"]) / _TEMPERATURE)
    return np.hstack([head_scores * (1 - added_scores.max(axis=1, keepdims=True)), added_scores])
