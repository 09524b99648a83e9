import numpy as np
import pytest

from owl_ros.vision.objects.confirmation import confirm
from owl_ros.vision.objects.detectors.base import Detections
from owl_ros.vision.objects.tracking import Track
from owl_ros.vision.regions import Queries

BOX = [0.1, 0.1, 0.4, 0.4]
QUERIES = Queries(("cup",))


def new_track():
    return Track(1, 0, np.array(BOX), np.ones(1), np.ones(1))


def step(tracks, objectness, boxes=(BOX,), known=0.0, is_cut=False, queries=QUERIES):
    count = len(boxes)
    scores = np.broadcast_to(known, count)[:, None].astype(float)
    found = Detections(
        np.array(boxes),
        np.ones((count, 1)),
        scores,
        np.array(objectness),
        np.zeros(count, bool),
        [],
    )
    found, rows = confirm(found, tracks, is_cut, queries, 0.4)
    return rows.tolist(), found.known_scores.max()


@pytest.mark.parametrize(("probability", "first"), [(0.9, 0), (0.5, 1), (0.38, 4), (0.3, None)])
def test_a_confident_box_is_reported_at_once_and_a_weak_one_when_it_lasts(probability, first):
    tracks = [new_track()]
    reported = [bool(step(tracks, [probability])[0]) for _ in range(20)]
    assert reported == [first is not None and frame >= first for frame in range(20)]


@pytest.mark.parametrize("box", [[0.5, 0.5, 0.02, 0.03], [0, 0, 1, 0.6]])
def test_a_speck_or_a_wall_is_no_unknown_object(box):
    assert [step([new_track()], [0.9], [box], known)[0] for known in (0, 0.9)] == [[], [0]]


def test_a_photo_has_no_track_to_wait_for():
    assert step([new_track()], [0.2], is_cut=True)[0] == [0]


@pytest.mark.parametrize(
    ("inner", "known", "expected"),
    [
        ([0.1, 0.1, 0.4, 0.2], 0, [0]),  # Half of the object
        ([0.2, 0.2, 0.1, 0.1], 0, [0, 1]),  # A small thing on it
        ([0.1, 0.1, 0.4, 0.2], [0.9, 0.8], [0, 1]),  # A known object before another
    ],
)
def test_a_large_part_of_an_object_has_no_box_of_its_own(inner, known, expected):
    assert step([new_track(), new_track()], [0.9, 0.8], [BOX, inner], known)[0] == expected


def test_a_known_class_survives_poor_views_but_not_its_absence_or_another_class_list():
    def established():
        tracks = [new_track()]
        for _ in range(5):
            step(tracks, [0.9], known=0.6)
        return tracks

    tracks = established()
    assert all(step(tracks, [0.9], known=0.3)[1] >= 0.4 for _ in range(20))
    assert [step(tracks, [0.9], known=0)[1] for _ in range(5)][-1] == 0
    assert step(established(), [0.9], queries=Queries(("car",)))[1] == 0
