"""The built-in objects profile on a real, hand-held walk, as a red game controller comes in."""

import numpy as np
import pytest

from owl_ros.learning import Kind
from owl_ros.pipeline.offline import label_frames
from owl_ros.vision.image.boxes import iou
from owl_ros.vision.image.decoding import read_picture
from support.stage import frames

CONTROLLER = {
    133: [268, 258, 103, 77],
    139: [175, 295, 102, 88],
}  # Its model-labelled box, by frame


@pytest.fixture
def walk(built_in_objects, unpacked):
    """Gives each kind and name that the controller gets, and the names of the other tracks."""
    folder = unpacked("walks").with_name("kitchen")

    def walk(numbers, **values):
        shown = frames([read_picture(folder / f"colour/{n:03}.jpg") for n in numbers], 0.1)
        results = list(label_frames(shown, {"mode": "objects", **values}, pytest.fail))
        last, box = results[-1].regions, np.array([CONTROLLER[numbers[-1]]])
        [track] = last.track_ids[iou(last.boxes, box)[:, 0] > 0.5]
        labels = [
            (track_id == track, Kind.of(class_id), name)
            for r in results
            for track_id, class_id, name in zip(
                r.regions.track_ids, r.verdicts.class_id, r.names, strict=True
            )
        ]
        others = {name for is_it, _, name in labels if not is_it}
        return [(kind, name) for is_it, kind, name in labels if is_it], others

    return walk


def test_a_built_in_word_does_not_veto_the_users_name(walk):
    labels, _ = walk(range(128, 134), classes="red game controller,chair,table")
    assert set(labels) == {(Kind.KNOWN, "red game controller")}


@pytest.mark.timeout(900)
def test_a_new_kind_is_unknown_at_first_and_then_has_a_class_of_its_own(walk):
    labels, others = walk(range(108, 140))
    assert any(name.startswith("discovered") for name in others)
    assert (labels[0][0], labels[-1][0]) == (Kind.UNKNOWN, Kind.DISCOVERED)
    assert labels[-1][1] not in others
