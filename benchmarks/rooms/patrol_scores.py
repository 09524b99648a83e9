"""Scores the labels of one patrol against its ground truth."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.rooms.layout import FIRST_FURNITURE_ID, RATE
from owl_ros.learning.metrics import b_cubed
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID
from owl_ros.vision.image.boxes import iou

IOU = 0.5
LEAST_SIDE = 24  # Pixels: the side of a square with the area of an object's box
WARM_UP = 10  # Seconds, before which there are too few classes to mistake a new kind for


@dataclass(frozen=True)
class Sighting:
    """A true object in one frame, a label, or the two matched."""

    frame: int
    lap: int
    kind: str  # Empty for a label that shows no object, and "furniture" for a table or shelf
    counts: bool  # The object is whole, and large enough.
    label: dict | None
    object_id: int = 0


def match(truth: dict, lines: Sequence[dict]) -> Iterator[Sighting]:
    """Pairs labels and true boxes one to one, so that a second box on an object is false."""
    kinds = {each["object_id"]: each["kind"] for lap in truth["laps"] for each in lap}
    for index, (frame, line) in enumerate(zip(truth["frames"], lines, strict=True)):
        things, labels = frame["boxes"], line["labels"]
        boxes = (np.reshape([each["box"] for each in side], (-1, 4)) for side in (things, labels))
        overlaps = iou(*boxes)
        rows, columns = linear_sum_assignment(overlaps * (overlaps >= IOU), maximize=True)
        pairs = {r: c for r, c in zip(rows, columns, strict=True) if overlaps[r, c] >= IOU}
        is_furniture = np.array([t["object_id"] >= FIRST_FURNITURE_ID for t in things], bool)
        for row, thing in enumerate(things):
            counts = thing["whole"] and np.prod(thing["box"][2:]) >= LEAST_SIDE**2
            kind = kinds.get(thing["object_id"], "furniture")
            label = labels[pairs[row]] if row in pairs else None
            yield Sighting(index, frame["lap"], kind, bool(counts), label, thing["object_id"])
        for column in set(range(len(labels))) - set(pairs.values()):
            kind = "furniture" * bool((overlaps[is_furniture, column] >= IOU).any())
            yield Sighting(index, frame["lap"], kind, False, labels[column])


def score(truth: dict, lines: Sequence[dict]) -> dict[str, float]:
    """Returns the figures of docs/benchmarks/rooms.md. All but the last two are of lap two."""
    sightings = list(match(truth, lines))
    second = [each for each in sightings if each.lap == 1]
    wanted = [each for each in second if each.counts]
    found = [(each.kind, each.label["class_id"]) for each in wanted if each.label]
    kinds, class_ids = map(np.array, zip(*found, strict=True))
    labels = [each for each in second if each.label and each.kind != "furniture"]
    fresh = _first_sights(sightings)
    recall, grouping = len(found) / len(wanted), b_cubed(kinds, class_ids)
    return {
        "found": recall,
        "precision": float(np.mean([bool(each.kind) for each in labels])),
        "b_cubed": grouping,
        "score": recall * grouping,
        "classes": len(set(class_ids[class_ids >= FIRST_DISCOVERED_ID].tolist())),
        "kinds": len({each.kind for each in wanted}),
        "new_kinds": len(fresh),
        "new_kinds_kept_apart": sum(fresh),
    }


def _first_sights(sightings: Sequence[Sighting]) -> list[bool]:
    """Returns whether each kind first found after the warm-up was unknown or in its own class.

    A class is a kind's own if most of its labels so far, these included, were of that kind.
    """
    members: dict[int, Counter] = defaultdict(Counter)
    first: dict[str, tuple[int, bool]] = {}
    for each in (each for each in sightings if each.label):
        class_id = each.label["class_id"]
        members[class_id][each.kind] += 1
        if each.counts and each.kind not in first:
            own = 2 * members[class_id][each.kind] > sum(members[class_id].values())
            is_apart = class_id == UNKNOWN_ID or (own and class_id >= FIRST_DISCOVERED_ID)
            first[each.kind] = each.frame, is_apart
    return [is_apart for frame, is_apart in first.values() if frame >= WARM_UP * RATE]
