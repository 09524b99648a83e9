"""One picture's true objects and labels, and which label shows which object, at IoU 0.5."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID
from owl_ros.sources.boxed import Scene
from owl_ros.vision.image.boxes import inside, iou
from owl_ros.vision.text.words import name_key

IOU = 0.5
SCORE_FLOOR = 0.05
MOST_DETECTIONS = 50  # In one picture
LARGE = 32  # Pixels: the side of a square of the same area


@dataclass(frozen=True, eq=False)
class Truth:
    """One picture's objects, as parallel arrays."""

    boxes: Array
    names: Array  # In their plain spelling
    ignored: Array
    crowd: Array

    @classmethod
    def of(cls, scene: Scene, width: int, height: int) -> "Truth":
        things = scene.things
        boxes = np.array([thing.box for thing in things], float).reshape(-1, 4)
        return cls(
            boxes * ([width, height] * 2 if scene.relative else 1),
            np.array([name_key(thing.name) for thing in things], str),
            np.array([thing.difficult or thing.crowd for thing in things], bool),
            np.array([thing.crowd for thing in things], bool),
        )

    @property
    def large(self) -> Array:
        return self.boxes[:, 2:].prod(axis=1) >= LARGE**2


@dataclass(frozen=True, eq=False)
class Predictions:
    """One picture's labels, as parallel arrays.

    A calibrated detector also gives its `ranking`: the boxes of known classes down to a low floor.
    """

    boxes: Array
    class_id: Array
    names: Sequence[str]
    score: Array  # For a box that is not known: its objectness
    ranking: "Predictions | None" = None
    floor: float = SCORE_FLOOR  # The score that a known box needs to count

    @property
    def known(self) -> Array:
        return (self.class_id != UNKNOWN_ID) & (self.class_id < FIRST_DISCOVERED_ID)

    def counted(self) -> Array:
        """The rows that count, best first."""
        order = np.argsort(-self.score, kind="stable")
        return order[(self.score >= self.floor)[order] | ~self.known[order]][:MOST_DETECTIONS]


@dataclass(frozen=True, eq=False)
class Matching:
    """A picture's labels that count, best first. Those on ignored objects are left out.

    Attributes:
        rows: (n,) each one's row in `found`.
        said: (n,) its class in plain spelling, or "" if it is not a known one.
        objects: (n,) the row in `truth` that it rightly shows, or −1.
        is_known: (objects,) whether each true object is of a known class.
    """

    truth: Truth
    found: Predictions
    rows: Array
    said: Array
    objects: Array
    is_known: Array

    @classmethod
    def of(cls, truth: Truth, found: Predictions, known: Collection[str]) -> "Matching":
        """`known` holds the known classes in their plain spelling."""
        rows, is_known = found.counted(), np.isin(truth.names, list(known))
        said = np.where(found.known, [name_key(name) for name in found.names], "").astype(str)[rows]
        objects = np.full(len(rows), -1)
        for name in set(said.tolist()):
            eligible = truth.names == name if name else ~is_known
            objects[said == name] = _match(found.boxes[rows[said == name]], truth, eligible)
        counts = ~np.append(truth.ignored, False)[objects]
        return cls(truth, found, rows[counts], said[counts], objects[counts], is_known)

    @property
    def is_right(self) -> Array:
        return self.objects >= 0

    @property
    def is_found(self) -> Array:
        """For each true object."""
        return np.isin(np.arange(len(self.truth.boxes)), self.objects)

    def on_unknown_objects(self) -> Array:
        """For each row of `found`, whether it is a known label on an unknown object."""
        unknown = self.truth.boxes[~self.is_known & ~self.truth.ignored]
        return self.found.known & (iou(self.found.boxes, unknown).max(axis=1, initial=0) > IOU)


def _match(boxes: Array, truth: Truth, eligible: Array) -> list[int]:
    """Each box, best first, takes the free object that fits best, or −1. Ignored ones go last."""
    overlaps = np.where(truth.crowd, inside(boxes, truth.boxes), iou(boxes, truth.boxes))
    free, matches = eligible.copy(), []
    for overlap in overlaps:
        fits = free & (overlap >= IOU)
        matches.append(int(np.argmax(fits * (overlap + ~truth.ignored))) if fits.any() else -1)
        if fits.any() and not truth.ignored[matches[-1]]:
            free[matches[-1]] = False
    return matches
