"""The map on observations that are made up: cubes with a look each, 2 m in front of the camera."""

from dataclasses import replace

import numpy as np
import pytest

from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.objects import MapKey, ObjectChange
from owl_ros.mapping.object_map import ObjectMap
from owl_ros.mapping.observations import Observations
from owl_ros.vision.image.depth import DepthImage
from owl_ros.vision.regions import Viewpoint

APPEARED, MOVED, GONE, MERGED = ObjectChange
LOOKS = ["mug", "drill", "ball", "book", "can", "box"]
ROW = {name: (name, 0.3 * number - 0.6) for number, name in enumerate(LOOKS[:5])}
_FACE = np.array([(x, y, 0) for x in np.linspace(-1, 1, 8) for y in np.linspace(-1, 1, 8)]) / 2


class Scene:
    """Things are (look, x) or (look, x, y, side) by name. The camera is at x, and looks along y."""

    def __init__(self, memory=None):
        self.memory, self.events, self.frame = memory or Memory(), [], 0
        self.map = ObjectMap(self.memory, MapKey("map"), lambda rows: rows, len(LOOKS))
        self._tracks = {}

    def look(self, things, x=0.0, times=1, error=(0, 0, 0), undetected=(), camera="cam"):
        """Returns the (change, object id) of the events."""
        first = len(self.events)
        for _ in range(times):
            self.frame += 1
            self.events += self.map.update(self.observe(things, x, error, undetected, camera))
        return [(event.change, event.entry.object_id) for event in self.events[first:]]

    def wait(self, seconds=20):
        self.frame += 4 * seconds

    def places(self):
        present = (entry for entry in self.memory.objects.values() if not entry.is_gone)
        return {entry.object_id: round(entry.centre[0], 1) for entry in present}

    def observe(self, things, x=0.0, error=(0, 0, 0), undetected=(), camera="cam"):
        metres, rows = np.full((120, 160), 4.0), {}
        full = {name: (*thing, 2.0, 0.1)[:4] for name, thing in things.items()}
        for name, (look, at, y, side) in sorted(full.items(), key=lambda pair: -pair[1][2]):
            points = _FACE * side + [at - x, 0, y]
            low, high = (corner[:2] / y * 125 + [80, 60] for corner in points[[0, -1]])
            (left, top), (right, bottom) = np.maximum([low, high + 1], 0).astype(int)
            metres[top:bottom, left:right] = y
            if name not in undetected and low[0] > 0 and high[0] < 160:
                rows[name] = points, np.eye(len(LOOKS))[LOOKS.index(look)]
        self._tracks = {
            name: self._tracks.get(name, 100 * self.frame + row) for row, name in enumerate(rows)
        }
        pose = np.array([[1, 0, 0, x], [0, 0, 1, 0], [0, -1, 0, 1], [0, 0, 0, 1]], float)
        pose[:3, 3] += error
        depth = DepthImage(metres, np.array([125 / 160, 125 / 120]), np.full(2, 0.5))
        count = len(rows)
        return Observations(
            camera=("", camera),
            stamp=self.frame * 10**9 // 4,
            viewpoint=Viewpoint("map", "", pose, depth),
            track_ids=np.array(list(self._tracks.values()), int),
            points=np.reshape([points for points, _ in rows.values()], (count, 64, 3)),
            embeddings=np.reshape([look for _, look in rows.values()], (count, len(LOOKS))),
            objectness=np.full(count, 0.9),
            is_whole=np.ones(count, bool),
            is_clear=np.ones(count, bool),
            known_ids=np.full(count, -1),
            thumbnails=[b"jpeg"] * count,
        )


@pytest.fixture
def scene():
    return Scene()


def test_twins_are_two_objects_that_keep_their_ids_on_the_next_visit(scene):
    twins = {"left": ("mug", -0.1), "right": ("mug", 0.1)}
    assert scene.look(twins) == []
    assert scene.look(twins) == [(APPEARED, 1), (APPEARED, 2)]
    scene.look(twins, x=5, times=10)
    assert scene.look(twins, x=0.5, times=10) == []
    assert scene.places() == {1: -0.1, 2: 0.1}
    assert scene.memory.objects[1].sightings == 12


@pytest.mark.parametrize(
    "later",
    [
        {"things": {}, "x": 5},
        {"things": {"mug": ("mug", 0), "box": ("box", 0, 1.0, 0.4)}, "undetected": ["mug", "box"]},
        {"things": {"mug": ("mug", 0)}, "undetected": ["mug"]},
        {"things": {}, "error": (0, -2.5, 0)},
    ],
    ids=["out of view", "hidden", "not detected", "too far to tell"],
)
def test_an_object_stays_unless_its_place_is_seen_empty(scene, later):
    scene.look({"mug": ("mug", 0)}, times=4)
    assert scene.look(**later, times=30) == []
    assert scene.look({}, times=4) == [(GONE, 1)]
    assert scene.look({"mug": ("mug", 0)}, times=4) == [(APPEARED, 1)]


def test_an_object_that_takes_the_place_of_another_is_a_new_one(scene):
    scene.look({"mug": ("mug", 0)}, times=4)
    assert scene.look({"can": ("can", 0)}, times=10) == [(APPEARED, 2), (GONE, 1)]


@pytest.mark.parametrize(
    ("order", "expected"),
    [((0, 5), [(GONE, 1), (MOVED, 1)]), ((5, 0), [(APPEARED, 2), (MOVED, 1)])],
    ids=["old place first", "new place first"],
)
def test_a_moved_object_keeps_its_id(scene, order, expected):
    wall = {"wall": ("box", 5, 2.2, 3.0)}
    for x in (0, 5):
        scene.look({"drill": ("drill", 0)} | wall, x, times=4, undetected=wall)
    scene.wait()
    moved = {"drill": ("drill", 5, 2.1, 0.1)} | wall
    assert [e for x in order for e in scene.look(moved, x, times=5, undetected=wall)] == expected
    assert scene.places() == {1: 5}
    assert scene.events[-1].replaced_id == 2 * (order[0] == 5)
    assert scene.events[-1].previous_centre == pytest.approx([0, 2, 1])


def test_a_twin_that_was_there_all_along_is_not_where_an_object_went(scene):
    for x in (0, 5):
        scene.look({"one": ("mug", 0), "other": ("mug", 5)}, x, times=4)
    scene.wait()
    assert scene.look({}, times=5) == [(GONE, 1)]


@pytest.mark.parametrize("step", [0.01, 0.04, 0.2])
def test_a_thing_in_motion_leaves_no_trail(scene, step):
    for at in np.arange(-1, 1, step):
        scene.look({"ball": ("ball", at), "book": ("book", 0, 3.0, 0.1)})
        assert len(scene.places()) <= 3
    scene.look({"ball": ("ball", 1), "book": ("book", 0, 3.0, 0.1)}, times=10)
    assert sorted(scene.places().values()) == [0, pytest.approx(1, abs=0.11)]
    assert len(scene.memory.objects) == 2


@pytest.mark.parametrize("step", [0.02, 0.1])
def test_what_rides_with_the_camera_is_not_mapped_even_at_a_stop(scene, step):
    for x in np.arange(0, 3, step):
        scene.look({"gripper": ("can", x, 0.5, 0.05)}, x)
    scene.look({"gripper again": ("can", 3, 0.5, 0.05)}, 3, times=10)
    assert all(x < 0.3 for x in scene.places().values()) and len(scene.memory.objects) <= 1


def test_noisy_poses_do_not_double_objects_that_stand_close(scene):
    rng = np.random.default_rng(0)
    things = {str(k): (LOOKS[k % 3], 0.12 * k - 0.5) for k in range(9)}
    for x in np.linspace(-0.3, 0.3, 60):
        scene.look(things, x, error=rng.normal(0, 0.05, 3))
    centres = sorted(entry.centre.tolist() for entry in scene.memory.objects.values())
    assert np.abs(np.subtract(centres, [(at, 2, 1) for _, at in things.values()])).max() < 0.04


def test_after_a_jump_the_whole_map_follows_the_localiser_but_not_another_cameras_part(scene):
    things = ROW | {"far": ("box", 5), "theirs": ("box", 10)}
    scene.look(things, 10, times=4, camera="other")
    scene.look(things, 5, times=4)
    scene.look(things, 0, times=20)
    before = scene.places()
    assert scene.look(things, times=10, error=(0.3, 0, 0)) == []
    assert scene.places() == {i: x if i == 1 else round(x + 0.3, 1) for i, x in before.items()}


def test_one_object_that_is_shifted_among_others_has_moved(scene):
    scene.look(ROW, times=20)
    assert scene.look(ROW | {"can": ("can", 0.9)}, times=6) == [(MOVED, 5)]
    assert scene.places() == {1: -0.6, 2: -0.3, 3: 0, 4: 0.3, 5: 0.9}


def test_two_entries_of_one_object_are_merged_under_the_older_id(scene):
    scene.look({"mug": ("mug", 0)}, times=4)
    entry = scene.memory.objects[1]
    scene.memory.objects[2] = replace(entry, object_id=2, centre=entry.centre + 0.01)
    again = Scene(scene.memory)
    assert again.look({"mug": ("mug", 0.01)}, times=6) == [(MERGED, 1)]
    assert again.events[0].replaced_id == 2 and list(again.memory.objects) == [1]


def test_a_saved_map_is_taken_up_again(scene):
    scene.look(ROW, times=4)
    again = Scene(scene.memory.copy())
    assert again.look(ROW | {"box": ("box", 1)}, times=4) == [(APPEARED, 6)]


@pytest.mark.parametrize("things", [{"mug": ("mug", 0)}, ROW])
def test_a_jump_at_a_standstill_does_not_make_objects_ride(scene, things):
    scene.look(things, times=20)
    scene.look(things, times=20, error=(0.3, 0, 0))
    assert len(scene.map.in_view(("", "cam"))) == len(scene.places()) == len(things)


def test_an_undetected_object_is_not_replaced_by_one_that_was_there_with_it(scene):
    things = {"bowl": ("box", 0, 2.0, 0.2), "ball": ("ball", 0.05, 1.99, 0.15)}
    scene.look(things, times=5)
    assert scene.look(things, times=20, undetected=["bowl"]) == []


def test_a_second_box_on_part_of_an_object_is_no_object(scene):
    scene.look({"can": ("can", 0, 2.0, 0.3)}, times=4)
    assert scene.look({"can": ("can", 0, 2.0, 0.3), "lid": ("can", 0.1, 2.0, 0.06)}, times=9) == []


def test_the_local_map_identifies_regions_and_weak_boxes_only_at_their_places(scene):
    scene.look(ROW, times=4)
    seen = scene.observe(ROW | {"can": ("can", 0.9)}, error=(0.03, 0, 0))
    is_weak = np.arange(5) >= 3
    local = scene.map.local_map(("", "cam"))
    found, offset = local.identify(seen.select(~is_weak), seen.select(is_weak), lambda rows: rows)
    ids = [found[t]["object_id"] if t in found else 0 for t in seen.track_ids.tolist()]
    assert ids == [1, 2, 3, 4, 0]
    assert -0.03 <= offset[0] < -0.015
