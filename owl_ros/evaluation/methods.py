"""What `owl evaluate` compares: a learner, its variant, and how its evidence is managed."""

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

_MANAGEMENTS = {
    "managed": "",
    "first": "unmanaged, first partition",
    "second": "unmanaged, second partition",
    "none": "no learning",
    "labels": "told the labels",
}
_PARTITIONS = {"first": 0, "second": 1}


@dataclass(frozen=True)
class Method:
    learner: str
    variant: Variant = field(default_factory=Variant)
    management: ManagementName = "managed"

    @property
    def is_control(self) -> bool:
        return self.management in ("none", "labels")

    @property
    def title(self) -> str:
        usual = vars(Variant())
        choices = [f"{name} {v}" for name, v in vars(self.variant).items() if v != usual[name]]
        return ", ".join(filter(None, [self.family, *choices, _MANAGEMENTS[self.management]]))

    @property
    def family(self) -> str:
        """The learner. But without discovered classes, Algorithm 1's learners are all one."""
        alike = self.management == "none" and issubclass(learner_type(self.learner), TwoStage)
        return "Algorithm 1" if alike else self.learner

    def plain(self) -> "Method":
        """Without the choices that mean nothing to it, so that equal methods compare equal."""
        learner, variant = learner_type(self.learner), self.variant
        if not issubclass(learner, TwoStage):
            variant = Variant(gate=variant.gate)
        is_towl = issubclass(learner, TowlLearner)
        if not is_towl or self.management != "managed":
            variant = replace(variant, gate=Variant().gate)
        unmanaged = not is_towl and self.management in _PARTITIONS
        return Method(self.learner, variant, "managed" if unmanaged else self.management)

    def run(self, learner: Learner, batches: Sequence[Labelled]) -> Array:
        """The id that each row got, before it was learned from."""
        if self.management == "labels":
            return np.concatenate(list(controls.told_the_labels(learner, batches)))
        partition = _PARTITIONS.get(self.management)
        management = None if partition is None else Unmanaged(partition)
        agent = Agent(NoveltyManager.blank(learner, management, learning=self.management != "none"))
        return np.concatenate([agent.step(batch.x).class_id for batch in batches])


def combinations(
    learners: Sequence[str], variants: Sequence[Variant], managements: Sequence[ManagementName]
) -> list[Method]:
    """Each distinct one, and then each distinct way of not learning at all."""
    methods = [Method(*choice).plain() for choice in product(learners, variants, managements)]
    methods += [replace(method, management="none").plain() for method in methods]
    return list({method.title: method for method in methods}.values())
