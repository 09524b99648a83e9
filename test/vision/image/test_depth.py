import cv2
import numpy as np
import pytest
from sensor_msgs.msg import RegionOfInterest

from owl_ros.errors import ImageError
from owl_ros.pipeline.offline import label_frames
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.image.depth import DepthProjector
from owl_ros.vision.image.lens import Lens
from owl_ros.vision.masks.points import add_positions
from support.stage import calibration, depth, frames, scene

MILLISECOND = 10**6


@pytest.fixture(scope="module")
def place(stage_profile):
    """Of a cup around the pixel (420, 240), seen at the stamp 0."""
    shown = frames([scene(cup=(400, 200, 40, 80))])
    [result] = label_frames(shown, {"profile": str(stage_profile.folder)}, print)

    def place(*messages, topic="/image_raw", **settings):
        projector = DepthProjector("/depth", "/info")
        for message in messages:
            projector.add_message(message)
        found = projector.depth_of(topic, 0, (640, 480), "cam", ExtractorSettings(**settings))
        return add_positions(result.regions, found).positions[0]

    return place


@pytest.mark.parametrize(
    "messages",
    [
        [calibration(), depth(2, 0)],
        [calibration(), depth(2, 0, "32FC1")],
        [calibration(), depth(2, 0, size=(320, 240))],
        [calibration(), depth(9, -30 * MILLISECOND), depth(2, 10 * MILLISECOND), depth(9, 10**9)],
        [calibration([0] * 9), calibration(), depth(2, 0)],
        [calibration((1000, 0, 640, 0, 1000, 480, 0, 0, 1), (1280, 960)), depth(2, 0)],
    ],
)
def test_the_position_and_extent_are_in_metres(place, messages):
    assert place(*messages) == pytest.approx([0.4, 0, 2, 0.16, 0.32, 0], abs=1e-3)


def test_holes_and_the_wall_behind_do_not_move_it(place):
    metres = np.full((480, 640), 6.0)
    metres[205:275, 405:435] = np.linspace(1.95, 2.05, 30)
    metres[::2] = 0
    _, _, z, _, _, thickness = place(calibration(), depth(metres, 0))
    assert (z, thickness) == pytest.approx((2, 0.09), abs=0.01)


@pytest.mark.parametrize("nothing", [(0, 0), (np.nan, 0, "32FC1"), (np.inf, 0, "32FC1")])
def test_without_valid_depth_there_is_no_position(place, nothing):
    assert np.isnan(place(calibration(), depth(*nothing))).all()


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([calibration()], "no depth image"),
        ([depth(2, 0)], "no calibration has come on /info"),
        ([calibration([np.nan] * 9), depth(2, 0)], "K on /info is not valid"),
        ([calibration([0] * 9), depth(2, 0)], "K on /info is not valid"),
        ([calibration(), depth(2, 60 * MILLISECOND)], "within depth_tolerance"),
        ([calibration(), depth(2, 0, frame_id="ir")], "aligned"),
        ([calibration(), depth(2, 0, size=(848, 480))], "aligned"),
        ([calibration(), depth(2, 0, "rgba8")], "not 16UC1 or 32FC1"),
        ([calibration(size=(852, 480)), depth(2, 0)], "is for 852x480 pixels.*cropped"),
        ([calibration(d=[0.1], distortion_model="omni"), depth(2, 0)], "'omni' with 1 coeff"),
        ([calibration(d=[0.1] * 12), depth(2, 0)], "12 coefficients"),
        ([calibration(), depth(2000, 0, "32FC1")], "If they are millimetres"),
        ([calibration(), depth(0.002, 0)], "under 0.03 m"),
    ],
)
def test_a_fault_is_named(place, messages, cause):
    with pytest.raises(ImageError, match=cause):
        place(*messages)


def test_an_object_with_a_hole_is_not_placed_on_the_wall_behind_it(place):
    metres = np.full((480, 640), 3.0)
    metres[200:280, 400:440] = 2.0
    metres[208:272, 404:436] = 3.0
    assert place(calibration(), depth(metres, 0))[:3] == pytest.approx([0.4, 0, 2], abs=1e-3)


def test_something_in_front_of_one_side_does_not_take_the_position(place):
    metres = np.full((480, 640), 2.0)
    metres[:, :410] = 1.0
    assert place(calibration(), depth(metres, 0))[2] == 2


BARREL = {"distortion_model": "plumb_bob", "d": [-0.35, 0.12, 0.0, 0.0, 0.0]}
P = [320.0, 0, 320, 0, 0, 320, 240, 0, 0, 0, 1, 0]
RIGHT_P = [320.0, 0, 320, -32, 0, 320, 240, 0, 0, 0, 1, 0]  # A baseline of 0.1 m
SENSOR = (1000, 0, 840, 0, 1000, 580, 0, 0, 1), (2000, 1200)
WINDOW = RegionOfInterest(x_offset=200, y_offset=100, width=1280, height=960)


@pytest.mark.parametrize(
    ("info", "options", "x"),
    [
        (calibration(p=P, **BARREL), {"topic": "/cam/image_rect_color/compressed"}, 0.625),
        (calibration(p=P, **BARREL), {"image_rectified": "true"}, 0.625),
        (calibration(p=P, **BARREL), {}, 0.4058),
        (calibration(p=P, **BARREL), {"topic": "/direct/image"}, 0.4058),
        (calibration(p=P, **BARREL), {"topic": "/image_rect", "image_rectified": "false"}, 0.4058),
        (calibration(), {"topic": "/image_rect"}, 0.4),
        (calibration(p=RIGHT_P), {"topic": "/right/image_rect"}, 0.725),
        (calibration(distortion_model="equidistant", d=[0.0] * 5), {}, 2 * np.tan(0.2)),
        (calibration(*SENSOR, roi=WINDOW, binning_x=2, binning_y=2), {}, 0.4),
        (calibration((1000, 0, 640, 0, 500, 240, 0, 0, 1), (1280, 480), binning_x=2), {}, 0.4),
    ],
)
def test_every_field_of_the_calibration_counts(place, info, options, x):
    assert place(info, depth(2, 0), **options)[:3] == pytest.approx([x, 0, 2], abs=1e-3)


@pytest.mark.parametrize(
    ("message", "setting"),
    [
        (depth(2, 0, frame_id="ir"), {"depth_aligned": True}),
        (depth(2000, 0, "32FC1"), {"depth_scale": 0.001}),
        (depth(10, 0), {"depth_scale": 0.0002}),
    ],
)
def test_a_setting_says_what_the_depth_does_not(place, message, setting):
    assert place(calibration(), message, **setting)[:3] == pytest.approx([0.4, 0, 2], abs=1e-3)


@pytest.mark.parametrize(
    "lens",
    [
        Lens((-0.28, 0.07, 0.002, -0.001, 0, 0, 0, 0)),
        Lens((0.5, -2.6, 0.001, 0.0005, 1.5, 0.38, -2.4, 1.4)),
        Lens((-0.01, 0.04, -0.04, 0.007), is_fisheye=True),
    ],
)
def test_a_lens_agrees_with_opencv_in_both_directions(lens):
    rays = np.random.default_rng(0).uniform(-0.6, 0.6, (100, 2))
    project = cv2.fisheye.projectPoints if lens.is_fisheye else cv2.projectPoints
    points, zero = np.c_[rays, np.ones(100)][None], np.zeros(3)
    images = project(points, zero, zero, np.eye(3), np.array(lens.coefficients))[0].reshape(-1, 2)

    assert np.transpose(lens.distort(*rays.T)) == pytest.approx(images, abs=1e-4)
    assert np.transpose(lens.undistort(*images.T)) == pytest.approx(rays, abs=1e-4)


def test_a_point_far_outside_the_view_does_not_fold_back_into_it():
    assert np.isnan(Lens((-0.3, 0, 0, 0, 0, 0, 0, 0)).distort(np.array(1.8), np.array(0.0))).all()
