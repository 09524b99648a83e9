"""Scores the labels of a real walk against an inventory of its objects' positions."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.rooms.bags import FOCAL, HEIGHT, WIDTH, RgbdFrame
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID

IN_VIEW = 0.75  # The middle share of the frame's sides in which an object counts as in view
RADIUS, LARGEST = 0.15, 0.6  # Metres: a label's distance from an object's place, and its size


def score(
    frames: Sequence[RgbdFrame], things: Mapping[str, np.ndarray], lines: Sequence[dict]
) -> dict[str, dict[str, int]]:
    """Returns counts for each object of the inventory.

    `in_view`, `one_label` and `with_class` count frames. `classed` counts its labels that have a
    class, and `same_class` those with its commonest. `in_its_classes` counts all labels of the
    discovered classes that it gets, and `of_its_kind` those that are at an object of its kind,
    which is the last word of its name.
    """
    counts: dict[str, Counter] = {name: Counter() for name in things}
    classes: dict[str, Counter] = {name: Counter() for name in things}
    members: dict[int, list[set[str]]] = defaultdict(list)
    for frame, line in zip(frames, lines, strict=True):
        to_camera = Rotation.from_quat(frame.orientation).inv()
        places = {name: to_camera.apply(place - frame.position) for name, place in things.items()}
        for label in line["labels"]:
            near = {_kind(name) for name, place in places.items() if is_at(label, place)}
            members[label["class_id"]].append(near)
        for name, place in places.items():
            offset = np.abs(FOCAL * place[:2] / place[2]) / [WIDTH / 2, HEIGHT / 2]
            if place[2] > 0 and offset.max() <= IN_VIEW:
                ids = [label["class_id"] for label in line["labels"] if is_at(label, place)]
                classed = [class_id for class_id in ids if class_id != UNKNOWN_ID]
                classes[name].update(classed)
                counts[name].update(in_view=1, one_label=len(ids) == 1, with_class=bool(classed))
    for name, ids in classes.items():
        shown = [near for i in ids if i >= FIRST_DISCOVERED_ID for near in members[i]]
        counts[name].update(
            classed=sum(ids.values()),
            same_class=max(ids.values(), default=0),
            in_its_classes=len(shown),
            of_its_kind=sum(_kind(name) in near for near in shown),
        )
    return {name: {key: int(n) for key, n in own.items()} for name, own in counts.items()}


def _kind(name: str) -> str:
    """Returns an object's type: the last word of its name, without a plural s."""
    return name.split()[-1].removesuffix("s")


def is_at(label: dict, place: np.ndarray) -> bool:
    """Returns whether a label is near `place`, in the camera's frame, and small enough."""
    if "position" not in label:
        return False
    return bool(
        np.linalg.norm(label["position"] - place) <= RADIUS and max(label["extent"]) < LARGEST
    )
