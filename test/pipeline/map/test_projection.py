"""A mapped object that comes back into view is labelled before the network has seen it."""

from contextlib import closing

import numpy as np
import pytest

from owl_ros.pipeline.map.geometry import FrameGeometry
from owl_ros.pipeline.offline import Pipeline
from owl_ros.sources import Frame
from owl_ros.vision.image.decoding import from_millimetres
from owl_ros.vision.image.depth import DepthImage
from support.room import SETTINGS, Prop, View, pan, render

PROPS = {"cup": Prop(0), "gear": Prop(2.2), "key": Prop(0.8, 1.4)}


class Robot:
    """Drives at 10 Hz. Its network runs every half second, or once `resting`, not at all."""

    def __init__(self, profile):
        values = {"profile": str(profile.folder), "masks": True, **SETTINGS}
        self.pipeline = Pipeline({**values, "key_frames": "true"}, print, FrameGeometry)
        self._frames = 0

    def see(self, views, resting=False):
        extractor = self.pipeline._extractor
        changes = {"key_interval": 60.0 * resting, "still_interval": 60.0 * resting}
        extractor.settings = extractor.settings.model_copy(update=changes)
        return [self.pipeline.step(self._frame(view)) for view in views][-1]

    def _frame(self, view):
        self._frames += 1
        pixels, millimetres = render(view)
        depth = DepthImage(from_millimetres(millimetres), 500 / np.r_[640, 480], np.r_[0.5, 0.5])
        pose = np.array([[1, 0, 0, view.x], [0, 0, 1, 0], [0, -1, 0, 1], [0, 0, 0, 1.0]])
        return Frame(pixels, self._frames * 10**8, 0, "", depth=depth, pose=pose)


@pytest.fixture
def robot(calibrated_profile):
    """It has mapped the room, and is back where it cannot see the gear."""
    robot = Robot(calibrated_profile)
    with closing(robot.pipeline):
        robot.see(pan(PROPS, 0, 1.6, 30) + pan(PROPS, 1.6, 1.8, 30) + pan(PROPS, 1.8, 0.2, 40))
        robot.see(pan(PROPS, 0.2, 0.4, 10))
        yield robot


def at_the_gear(result):
    return [label for label in result.json_labels() if label["box"][0] > 400]


def test_it_has_its_box_class_position_and_mask_at_once_and_keeps_its_track(robot):
    [gear] = (o for o in robot.pipeline.session.memory.objects.values() if o.centre[0] > 2)

    result = robot.see(pan(PROPS, 0.4, 1.4, 20), resting=True)

    [label] = at_the_gear(result)
    assert result.regions.is_propagated and "mask" in label
    assert (label["object_id"], label["class_id"]) == (gear.object_id, gear.class_id)
    assert label["kind"] == "discovered"
    assert label["box"] == pytest.approx([482, 202, 75, 75], abs=8)
    assert label["position"] == pytest.approx([0.8, 0, 2], abs=0.03)
    for x in np.linspace(1.41, 1.5, 12):
        [later] = at_the_gear(result := robot.see([View(x, PROPS)]))
        assert later["track_id"] == label["track_id"]
    assert result.regions.computed_at > result.regions.stamp - 10**9


@pytest.mark.parametrize("change", [{}, {"coat": Prop(1.8, y=1, side=0.4)}], ids=["gone", "hidden"])
def test_it_gets_no_label_where_the_depth_does_not_show_it(robot, change):
    props = {name: prop for name, prop in PROPS.items() if change or name != "gear"} | change

    assert not at_the_gear(robot.see(pan(props, 0.4, 1.4, 20), resting=True))


def test_a_known_object_stays_known_from_its_projection_to_its_detection(robot):
    robot.see(pan(PROPS, 0.4, 1.8, 30) + pan(PROPS, 1.8, 1.9, 10))
    results = [robot.see(pan(PROPS, 1.9, 0.8, 20), resting=True)]
    results += [robot.see([View(x, PROPS)]) for x in np.linspace(0.79, 0.7, 12)]

    cups = [[a for a in result.json_labels() if a["box"][0] < 200] for result in results]
    assert {(cup["name"], cup["track_id"]) for [cup] in cups} == {("cup", cups[0][0]["track_id"])}
    assert min(cup["score"] for [cup] in cups) > 0.7
