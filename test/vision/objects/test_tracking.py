import numpy as np
import pytest

from owl_ros.vision.extractor import CameraFrame
from owl_ros.vision.objects.tracking import ObjectTracker
from support.stage import scene

WALL = scene((128, 96))
CUP, GEAR = np.eye(2, dtype=np.float32)


def ids(tracker, seconds, *objects, pixels=WALL, camera="a", similarity=0.83):
    """Each object is its left edge and its embedding."""
    boxes = np.array([[x, 0.4, 0.1, 0.2] for x, _ in objects]).reshape(-1, 4)
    embeddings = np.array([embedding for _, embedding in objects]).reshape(-1, 2)
    frame = CameraFrame(pixels, round(seconds * 1e9), camera)
    tracks, _ = tracker.update(frame, boxes, embeddings, similarity)
    return [track.track_id for track in tracks]


def test_twins_side_by_side_keep_their_ids_in_any_order():
    tracker = ObjectTracker()
    assert ids(tracker, 0, (0.2, CUP), (0.3, CUP)) == [1, 2]
    assert ids(tracker, 0.1, (0.31, CUP), (0.19, CUP)) == [2, 1]


@pytest.mark.parametrize(("back_at", "expected"), [(2.5, [1]), (3.5, [2]), (-1, [2])])
def test_an_id_outlasts_a_short_occlusion_but_not_a_long_one_or_a_restart(back_at, expected):
    tracker = ObjectTracker()
    ids(tracker, 0, (0.2, CUP))
    assert ids(tracker, 0.1) == []
    assert ids(tracker, back_at, (0.2, CUP)) == expected


def test_a_moving_object_is_expected_on_the_other_side_of_what_hid_it():
    tracker = ObjectTracker()
    for step in range(10):
        ids(tracker, step / 10, (step * 0.03, CUP))
    assert ids(tracker, 2.4, (0.27, GEAR), (0.72, CUP)) == [2, 1]


def test_boxes_follow_a_pan_that_is_wider_than_they_are():
    wide = np.hstack([WALL, WALL[::-1, ::-1]])
    tracker = ObjectTracker()
    first = ids(tracker, 0, (0.5, CUP), (0.7, CUP), pixels=wide[:, :128])
    assert ids(tracker, 0.5, (0.3, CUP), (0.5, CUP), pixels=wide[:, 26:154]) == first


def test_a_lookalike_in_the_same_place_of_another_scene_or_camera_is_another_object():
    tracker = ObjectTracker()
    ids(tracker, 0, (0.2, CUP))
    assert ids(tracker, 0, (0.2, CUP), camera="b") == [2]
    assert ids(tracker, 0.1, (0.2, CUP), pixels=255 - WALL) == [3]
    assert ids(tracker, 0.2, (0.2, CUP)) == [1]


def test_a_similarity_of_one_leaves_every_frame_alone():
    tracker = ObjectTracker()
    assert [ids(tracker, t, (0.2, CUP), similarity=1) for t in (0, 0.1)] == [[1], [2]]
