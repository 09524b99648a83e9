"""What the manager and the classifier need from a learner."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from owl_ros.arrays import Array, Arrays
from owl_ros.learning.discovery.quality_gate import QualityGate
from owl_ros.learning.known.examples import Examples
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.learning.verdicts import Kind, Verdicts


@dataclass(frozen=True, eq=False)
class Calibration:
    """What a profile keeps for one learner."""

    constants: Mapping[str, float]
    gate: QualityGate = field(default_factory=QualityGate)
    arrays: Arrays = field(default_factory=dict)  # The fitted known classes
    variant: Variant = field(default_factory=Variant)


class Learner(ABC):
    """Never changes after it is made: what it learns is passed in and out, as named arrays.

    All embeddings that reach it have unit length.
    """

    name: ClassVar[str]
    constants: ClassVar[tuple[str, ...]]  # The keys of its Calibration.constants
    optional_constants: ClassVar[tuple[str, ...]] = ()
    incremental: ClassVar[bool] = True  # What it learns may depend on the order of the rounds
    revises: ClassVar[bool] = False  # Its classes go on taking exemplars

    def __init__(self, examples: Examples, calibration: Calibration) -> None:
        self.examples = examples
        self.calibration = calibration

    @classmethod
    @abstractmethod
    def calibrate(cls, fitting: Fitting, variant: Variant) -> Calibration:
        """Fits the known classes, and sets every scale on the validation rows."""

    @abstractmethod
    def classify(
        self, learned: Arrays, embeddings: Array, known_scores: Array | None, threshold: float
    ) -> Verdicts:
        """As Model.classify, but a known class is given as its position in `examples.names`."""

    @abstractmethod
    def recognise(self, learned: Arrays, embeddings: Array) -> Array:
        """The id that `classify` gives each point if no known class claims it."""

    def is_evidence(self, verdicts: Verdicts, in_video: Array) -> Array:
        """Which regions the manager needs to see."""
        return np.asarray(verdicts.kind != Kind.KNOWN)

    @abstractmethod
    def learn(self, learned: Arrays, classes: Mapping[int, Array], fresh: Sequence[int]) -> Arrays:
        """The arrays for exactly these discovered classes. The `fresh` are new or have changed.

        `classes` holds each one's exemplars by id. At the start, `learned` is empty.
        """

    def learn_records(
        self, learned: Arrays, classes: Mapping[int, Array], fresh: Sequence[ClassRecord]
    ) -> Arrays:
        """As `learn`, for a learner that minds where a class came from."""
        return self.learn(learned, classes, [record.class_id for record in fresh])


def updated(learned: Arrays, classes: Mapping[int, Array], fresh: Mapping[int, Arrays]) -> Arrays:
    """For `learn`, where each row belongs to one class: the old rows that stand, and the fresh."""
    parts = []
    if learned:
        standing = np.isin(learned["class_id"], [i for i in classes if i not in fresh])
        parts.append({name: array[standing] for name, array in learned.items()})
    for class_id, arrays in fresh.items():
        parts.append({**arrays, "class_id": np.full(len(next(iter(arrays.values()))), class_id)})
    if not classes:
        return {}
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
