import numpy as np
import pytest

from owl_ros.vision.image.boxes import iou
from owl_ros.vision.keyframes.templates import align_boxes

SIDES = np.array([320, 240] * 2, np.float32)


def picture(x, y):
    pixels = np.full((240, 320, 3), 150, np.uint8)
    pixels[y : y + 24, x : x + 20] = 200, 30, 30
    return pixels


@pytest.mark.parametrize("drift", [(0, 0), (7, 0), (-5, 8)])
def test_a_box_that_has_drifted_returns_to_its_object(drift):
    box, truth = np.array([[[100, 100, 20, 24]], [[140, 90, 20, 24]]]) / SIDES
    moved = truth + np.array([*drift, 0, 0]) / SIDES

    assert iou(align_boxes(picture(100, 100), box, picture(140, 90), moved), truth) > 0.85


def test_a_box_stays_where_it_is_if_nothing_matches_better():
    box, blank = np.array([[100, 100, 20, 24]]) / SIDES, np.full((240, 320, 3), 150, np.uint8)

    assert np.allclose(align_boxes(picture(100, 100), box, blank, box), box)
