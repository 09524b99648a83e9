"""`scail`: a linear classifier whose old classes are scaled up to the new ones (TOWL §4.6.5)."""

from collections.abc import Mapping, Sequence

import numpy as np

from owl_ros.arrays import Array, Arrays, evenly
from owl_ros.learning.known import linear
from owl_ros.learning.learners.base import updated
from owl_ros.learning.learners.towl.two_stage import TwoStage, most_probable

BUFFER = 250  # Exemplars of old classes that are trained on again, but at least one of each


class ScaledLinear(TwoStage):
    """Models the discovered classes by a linear classifier: q = softmax((Wx + b) / T).

    T is a calibrated temperature. Each round trains a new classifier on the new classes and the
    buffer. An old class's weight of rank r is then scaled by μ_new(r) / μ_first(r): the mean
    magnitude of such weights among the new classes, over the same in the round that created the
    old class (Eq. 23 and 24). The paper also scales the biases. Here they start near zero, so their
    ratios are unstable, and they are left alone.
    """

    name = "scail"
    constants = ("threshold", "temperature")

    @classmethod
    def search_grid(cls, spread: float) -> list[dict[str, float]]:
        return [{"temperature": t} for t in (0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0)]

    def fit(self, learned: Arrays, classes: Mapping[int, Array], changed: Sequence[int]) -> Arrays:
        if not changed:
            return updated(learned, classes, {})
        ids = np.array(list(classes))
        new = np.isin(ids, changed)
        per_class = max(1, BUFFER // max(1, int((~new).sum())))
        groups = [x if i in changed else x[evenly(len(x), per_class)] for i, x in classes.items()]
        labels = np.repeat(np.arange(len(ids)), [len(group) for group in groups])
        fitted = linear.fit(np.concatenate(groups), labels)

        sizes = np.abs(fitted["weights"])
        mu_new = np.sort(sizes[new], axis=1).mean(axis=0)
        earlier = dict(zip(learned.get("class_id", ()), learned.get("sizes", ()), strict=True))
        mu_first = np.stack([mu_new if i in changed else earlier[i] for i in classes])
        ranks = sizes.argsort(axis=1).argsort(axis=1)
        fitted["weights"] *= np.take_along_axis(mu_new / np.maximum(mu_first, 1e-9), ranks, axis=1)
        return {"class_id": ids, "sizes": mu_first, **fitted}

    def best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        logits = linear.logits(learned, embeddings) / self.calibration.constants["temperature"]
        return most_probable(learned["class_id"], logits)
