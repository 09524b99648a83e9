"""The methods that `owl evaluate` compares."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal

import numpy as np

from owl_ros.arrays import Array
from owl_ros.evaluation import controls
from owl_ros.learning import Agent
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.known.examples import Labelled
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import Learner, learner_type
from owl_ros.learning.learners.towl.management import TowlLearner, Unmanaged
from owl_ros.learning.learners.towl.two_stage import TwoStage

ManagementName = Literal["managed", "first", "second", "none", "labels"]

_TITLES = {
    "managed": "",
    "first": "unmanaged, first partition",
    "second": "unmanaged, second partition",
    "none": "no learning",
    "labels": "told the labels",
}
_PARTITIONS = {"first": 0, "second": 1}


@dataclass(frozen=True)
class Method:
    """A learner, its options, and the way in which it forms new classes.

    Attributes:
        learner: The learner's name.
        variant: The options of the paper's learners.
        management: "managed" is the learner's own discovery policy. "first" and "second" replace it
            with that partition of the FINCH clustering, unmanaged. The controls are "none", which
            never learns, and "labels", which is given the true classes.
    """

    learner: str
    variant: Variant = field(default_factory=Variant)
    management: ManagementName = "managed"

    @property
    def is_control(self) -> bool:
        return self.management in ("none", "labels")

    @property
    def title(self) -> str:
        """The name in tables. It mentions only the options that differ from the defaults."""
        defaults = vars(Variant())
        choices = [f"{name} {v}" for name, v in vars(self.variant).items() if v != defaults[name]]
        words = ", ".join(filter(None, [self.family, *choices, _TITLES[self.management]]))
        return words.replace("_", " ")

    @property
    def family(self) -> str:
        """The learner's name, or "Algorithm 1" for TOWL's two-stage learners without learning.

        Those differ only in their discovered classes, so without any they are one method.
        """
        is_shared = self.management == "none" and issubclass(learner_type(self.learner), TwoStage)
        return "Algorithm 1" if is_shared else self.learner

    def canonical(self) -> "Method":
        """Resets the options that have no effect, so that equivalent methods compare equal."""
        learner, variant = learner_type(self.learner), self.variant
        if not issubclass(learner, TwoStage):
            variant = Variant(gate=variant.gate)
        is_towl = issubclass(learner, TowlLearner)
        if not is_towl or self.management != "managed":
            variant = replace(variant, gate=Variant().gate)
        unmanaged = not is_towl and self.management in _PARTITIONS
        return Method(self.learner, variant, "managed" if unmanaged else self.management)

    def run(self, learner: Learner, batches: Sequence[Labelled]) -> Array:
        """Returns the class id that each row was given before it was learned from, (n,)."""
        if self.management == "labels":
            return np.concatenate(list(controls.supervised(learner, batches)))
        partition = _PARTITIONS.get(self.management)
        management = None if partition is None else Unmanaged(partition)
        agent = Agent(NoveltyManager.blank(learner, management, learning=self.management != "none"))
        return np.concatenate([agent.step(batch.x).class_id for batch in batches])


def combinations(
    learners: Sequence[str], variants: Sequence[Variant], managements: Sequence[ManagementName]
) -> list[Method]:
    """Lists each distinct combination, and then each distinct control that never learns."""
    methods = [Method(*choice).canonical() for choice in product(learners, variants, managements)]
    methods += [replace(method, management="none").canonical() for method in methods]
    return list({method.title: method for method in methods}.values())
