"""The known examples that are easiest to lose. `adaptive` tries each discovered class on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array, evenly

ALLOWANCE = 0.015  # Of accuracy on known classes, which discovered classes may cost in all
_MOST = 4000


@dataclass(frozen=True, eq=False)
class HardKnownExamples:
    """They also show what the evidence looks like when nothing is new."""

    embeddings: Array  # Whitened
    bar: Array  # The cosine that a discovered class must beat to take each one
    worth: Array  # The accuracy that is lost with each: none, if it was labelled wrong anyway

    @classmethod
    def none(cls, width: int) -> "HardKnownExamples":
        return cls(np.zeros((0, width), np.float32), np.zeros(0), np.zeros(0))

    @classmethod
    def among(
        cls, classes: Sequence[Array], cosines: Array, right: Array, reach: float
    ) -> "HardKnownExamples":
        """A sample of the half of all points whose best cosine to a known mean is lowest."""
        half = np.flatnonzero(cosines <= np.median(cosines))
        rows = half[evenly(len(half), _MOST)]
        share = len(half) / len(rows) / len(cosines)
        embeddings = np.concatenate(classes)[rows]
        return cls(embeddings, np.maximum(cosines[rows], reach), right[rows] * share)

    def favour(self, means: Array, reach: float) -> float:
        """The greatest head start that keeps classes with these means within the allowance."""
        cosines = (self.embeddings @ means.T).max(axis=1)
        lost_at = np.where(cosines > reach, self.bar - cosines, np.inf)
        order = lost_at.argsort()
        return float(lost_at[order][self.worth[order].cumsum() > ALLOWANCE].min(initial=np.inf))
