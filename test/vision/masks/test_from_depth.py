import numpy as np
import pytest

from owl_ros.vision.image.depth import DepthImage
from owl_ros.vision.masks.from_depth import segment
from owl_ros.vision.masks.instances import index_image

Y, X = np.mgrid[:480, :640] + 0.5
TABLE = np.minimum(250 / np.maximum(Y, 1), 3.0)  # A level plane that meets a wall
BOX = np.array([280, 220, 80, 80.0])
BALL = np.hypot(X - 320, Y - 260) < 36


def iou_with(truth, metres, noise=0.0):
    noisy = metres + np.random.default_rng(0).normal(0, noise, metres.shape)
    depth = DepthImage(noisy, np.array([500 / 640, 500 / 480]), np.full(2, 0.5))
    mask = index_image([segment(depth, BOX / [640, 480, 640, 480])], BOX[None], (640, 480)) > 0
    return (mask & truth).sum() / (mask | truth).sum()


@pytest.mark.parametrize("noise", [0, 0.002])
def test_the_table_is_cut_away(noise):
    assert iou_with(BALL, np.where(BALL, 0.8, TABLE), noise) > 0.93


def test_what_stands_in_front_and_reaches_out_of_the_box_is_cut_away():
    pole = (X > 340) & (X < 356)
    assert iou_with(BALL & ~pole, np.select([pole, BALL], [0.5, 0.8], TABLE)) > 0.9


@pytest.mark.parametrize("metres", [TABLE, TABLE * np.nan], ids=["flat", "no depth"])
def test_where_nothing_stands_out_the_mask_is_the_box(metres):
    assert iou_with((np.abs(X - 320) < 40) & (np.abs(Y - 260) < 40), metres, 0.001) > 0.99
