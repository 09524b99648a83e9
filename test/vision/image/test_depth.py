import numpy as np
import pytest

from owl_ros.errors import ImageError
from owl_ros.pipeline.offline import label_frames
from owl_ros.vision.image.depth import DepthProjector
from owl_ros.vision.masks.points import add_positions
from support.stage import calibration, depth, frames, scene

MILLISECOND = 10**6


@pytest.fixture(scope="module")
def place(stage_profile):
    """Of a cup around the pixel (420, 240), seen at the stamp 0."""
    shown = frames([scene(cup=(400, 200, 40, 80))])
    [result] = label_frames(shown, {"profile": str(stage_profile.folder)}, print)

    def place(*messages):
        projector = DepthProjector("/depth", "/info")
        for message in messages:
            projector.add_message(message)
        return add_positions(
            result.regions, projector.depth_of(0, (640, 480), "cam", 0.05)
        ).positions[0]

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
        ([calibration()], "no raw depth image"),
        ([depth(2, 0)], "no calibration has come on /info"),
        ([calibration([np.nan] * 9), depth(2, 0)], "K on /info is not valid"),
        ([calibration([0] * 9), depth(2, 0)], "K on /info is not valid"),
        ([calibration(), depth(2, 60 * MILLISECOND)], "within depth_tolerance"),
        ([calibration(), depth(2, 0, frame_id="ir")], "aligned"),
        ([calibration(), depth(2, 0, size=(848, 480))], "aligned"),
        ([calibration(), depth(2, 0, "rgba8")], "not 16UC1 or 32FC1"),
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
