"""The interface of a learner: the algorithm that classifies embeddings and models new classes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from owl_ros.arrays import Array, Arrays
from owl_ros.learning.discovery.policy import DiscoveryPolicy
from owl_ros.learning.discovery.quality_gate import QualityGate
from owl_ros.learning.known.examples import Examples
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.learning.verdicts import Kind, Verdicts


@dataclass(frozen=True, eq=False)
class Calibration:
    """What a profile stores for one learner.

    Attributes:
        constants: Its thresholds and scales, by name.
        gate, variant: The choices of TOWL's learners. Other learners leave the defaults.
        arrays: The fitted known classes.
    """

    constants: Mapping[str, float]
    gate: QualityGate = field(default_factory=QualityGate)
    arrays: Arrays = field(default_factory=dict)
    variant: Variant = field(default_factory=Variant)


class Separation(NamedTuple):
    """How well two groups of examples are told apart.

    Attributes:
        accuracy: From 0 to 1, on examples that are left out in turn.
        is_close: Whether their means are as close as those of two groups of one class.
    """

    accuracy: float
    is_close: bool


class Learner(ABC):
    """Classifies embeddings as known, discovered or unknown.

    A learner never changes. Its model of the discovered classes is `learned`, a mapping of named
    arrays that `learn` returns, and that the manager sends to every classifier. `learned` is empty
    before the first class. All `embeddings` are (n, d) and of unit length.

    Attributes:
        name: Its value of the `learner` setting.
        constants, optional_constants: The keys that its `Calibration.constants` must and may have.
        incremental: Whether the result of `learn` depends on the order in which classes came. If
            so, a restart repeats that order.
        takes_corrections: Whether it heeds counter-examples, and examples of known classes.
        known_ids: (known classes,) the memory's id for each position, once it is `bound`.
    """

    name: ClassVar[str]
    constants: ClassVar[tuple[str, ...]]
    optional_constants: ClassVar[tuple[str, ...]] = ()
    incremental: ClassVar[bool] = True
    takes_corrections: ClassVar[bool] = False

    def __init__(self, examples: Examples, calibration: Calibration) -> None:
        self.examples = examples
        self.calibration = calibration
        self.known_ids: Array = np.arange(len(examples.names))

    def bound(self, known_ids: Array) -> "Learner":
        """A copy that knows the ids that one memory has for the known classes."""
        other = copy(self)
        other.known_ids = known_ids
        return other

    @classmethod
    def load(cls, examples: Examples, calibration: Calibration) -> "Learner":
        """The learner for a profile's known examples and its calibration."""
        return cls(examples, calibration)

    @classmethod
    def calibrate(cls, fitting: Fitting, variant: Variant) -> Calibration:
        """Fits the known classes, and chooses the constants on the validation examples."""
        raise NotImplementedError

    @abstractmethod
    def policy(self) -> DiscoveryPolicy:
        """The rules by which sightings become this learner's classes."""

    @abstractmethod
    def classify(
        self, learned: Arrays, embeddings: Array, known_scores: Array | None, threshold: float
    ) -> Verdicts:
        """A verdict for each embedding. A known class's id is its position among the known names.

        Args:
            known_scores: (n, known classes) from the network's own head, if it has one.
            threshold: The score that a known verdict needs, or 0 for the calibrated one.
        """

    @abstractmethod
    def recognise(self, learned: Arrays, embeddings: Array) -> Array:
        """Each embedding's discovered class, or −1, as in `classify` without a head's scores."""

    @abstractmethod
    def learn(
        self, learned: Arrays, classes: Mapping[int, Array], changed: Sequence[ClassRecord]
    ) -> Arrays:
        """The new `learned`, which models exactly these discovered classes.

        Args:
            classes: By class id, the unit-length embeddings of each class's exemplars.
            changed: Those of the classes that are new, or have changed since `learned`. If it
                `takes_corrections`, both include known classes, and one in `changed` may have no
                exemplars.
        """

    def is_evidence(self, verdicts: Verdicts, in_video: Array) -> Array:
        """Which regions the manager needs to see. `in_video` marks tracks of several frames."""
        return np.asarray(verdicts.kind != Kind.KNOWN)

    def is_confidently_known(self, whitened: Array) -> Array:
        """Which of n `project`ed sightings are only a sample of what the known classes get."""
        return np.zeros(len(whitened), bool)

    def separation(self, first: Array, second: Array) -> "Separation | None":
        """How well it can tell two groups of examples apart, or None if it does not try to."""
        return None

    @property
    def match_cosine(self) -> float:
        """The cosine between two `project`ed embeddings from which they may show one thing."""
        return 1.0

    def project(self, embeddings: Array) -> Array:
        """The embeddings in the space in which this learner compares them, at unit length."""
        return embeddings


def updated(learned: Arrays, classes: Mapping[int, Array], fresh: Mapping[int, Arrays]) -> Arrays:
    """Replaces some classes' rows in `learned`, for a learner whose rows each belong to one class.

    It keeps the rows of the other `classes`, appends each `fresh` class's, and adds `class_id`.
    """
    parts = []
    if learned:
        kept = np.isin(learned["class_id"], [i for i in classes if i not in fresh])
        parts.append({name: array[kept] for name, array in learned.items()})
    for class_id, arrays in fresh.items():
        parts.append({**arrays, "class_id": np.full(len(next(iter(arrays.values()))), class_id)})
    if not classes:
        return {}
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
