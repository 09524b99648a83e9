"""The classifier's results for a batch of regions, and the ranges of class ids."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from owl_ros.arrays import Array

UNKNOWN_ID = -1
UNKNOWN_NAME = "unknown"
FIRST_DISCOVERED_ID = 30_000


class Kind(IntEnum):
    """Whether a label is unknown, known or discovered. The values are `owl_ros/Label.kind`'s."""

    UNKNOWN = 0
    KNOWN = 1
    DISCOVERED = 2

    @classmethod
    def of(cls, class_id: int) -> "Kind":
        if class_id == UNKNOWN_ID:
            return cls.UNKNOWN
        return cls.KNOWN if class_id < FIRST_DISCOVERED_ID else cls.DISCOVERED


@dataclass(frozen=True, eq=False)
class Verdicts:
    """The classifier's results for n regions, as parallel arrays.

    Attributes:
        class_id: (n,) from 0 for a known class, from 30,000 for a discovered one, −1 for unknown.
        score: (n,) from 0 to 1, the confidence in the verdict, also if that is unknown.
        novelty: (n,) 1 − the score of the best known class.
    """

    class_id: Array
    score: Array
    novelty: Array

    @classmethod
    def choose(
        cls,
        known_id: Array,
        known_score: Array,
        is_known: Array,
        new_id: Array,
        new_score: Array,
        is_new: Array,
    ) -> "Verdicts":
        """Gives the discovered class where `is_new`, else the known where `is_known`, else unknown.

        Each argument is (n,), and describes a region's best known or best discovered ("new") class.
        An unknown scores 1 − the higher of their scores.
        """
        conditions, unknown_score = [is_new, is_known], 1 - np.maximum(known_score, new_score)
        class_id = np.select(conditions, [new_id, known_id], UNKNOWN_ID)
        score = np.select(conditions, [new_score, known_score], unknown_score)
        return cls(class_id, score, 1 - known_score)

    @property
    def kind(self) -> Array:
        """Each region's `Kind`, as (n,) uint8."""
        return np.array([Kind.of(class_id) for class_id in self.class_id], np.uint8)

    def select(self, rows: Array) -> "Verdicts":
        return Verdicts(self.class_id[rows], self.score[rows], self.novelty[rows])

    def row(self, index: int) -> tuple[int, float, float]:
        """One region's class id, score and novelty."""
        return int(self.class_id[index]), float(self.score[index]), float(self.novelty[index])

    def __len__(self) -> int:
        return len(self.class_id)
