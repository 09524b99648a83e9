"""`lc-evm`: an Extreme Value Machine for the discovered classes alone (TOWL §4.6.6)."""

from collections.abc import Mapping, Sequence

from owl_ros.arrays import Array, Arrays
from owl_ros.learning.known import evm
from owl_ros.learning.known.fitting import MULTIPLIERS
from owl_ros.learning.learners.base import updated
from owl_ros.learning.learners.towl.two_stage import TwoStage


class DiscoveredEvm(TwoStage):
    """Models the discovered classes by an EVM, whose inclusion probability Ψ is q.

    A new class is fitted against the other discovered classes, not the known ones.
    """

    name = "lc-evm"
    constants = ("threshold", "multiplier")

    @classmethod
    def search_grid(cls, spread: float) -> list[dict[str, float]]:
        return [{"multiplier": multiplier} for multiplier in MULTIPLIERS]

    def fit(self, learned: Arrays, classes: Mapping[int, Array], changed: Sequence[int]) -> Arrays:
        multiplier = self.calibration.constants["multiplier"]
        tail = evm.tail_for(len(self.examples.train))
        return updated(learned, classes, evm.fit_against(classes, changed, [], tail, multiplier))

    def best(self, learned: Arrays, embeddings: Array) -> tuple[Array, Array]:
        class_id, hazard = evm.best(learned, embeddings)
        return class_id, evm.inclusion(hazard)
