import math
from pathlib import Path

import cv2
import numpy as np
import pytest

from owl_ros import demo
from owl_ros.bench.scenes import noisy
from owl_ros.learning import Kind
from owl_ros.pipeline.offline import label_frames
from owl_ros.pipeline.profiles import open_extractor
from owl_ros.pipeline.scheduler import KeyframeScheduler, Pass
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.extractor import CameraFrame
from owl_ros.vision.image.boxes import iou
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.regions import Queries
from support import stage
from support.things import picture

WALL = read_picture(Path(demo.__file__).with_name("photos") / "grass.jpg") // 2 + 64
WALL = cv2.resize(WALL, (1400, 700))


def room(pan=0, zoom=1.0, **props):
    """A cup before a textured wall. Gives the frame, and the cup's true box."""
    world = WALL.copy()
    for name, (x, y, width, height) in {"cup": (500, 300, 60, 80), **props}.items():
        world[y : y + height, x : x + width] = stage.PROPS[name][0]
    shift = np.array([320, 240]) - zoom * np.array([520 + pan, 340])
    view = np.hstack([zoom * np.eye(2), shift[:, None]])
    box = [*(zoom * np.array([500, 300]) + shift), 60 * zoom, 80 * zoom]
    return cv2.warpAffine(world, view, (640, 480), flags=cv2.INTER_NEAREST), np.array([box])


class Rig:
    """A network that takes a whole number of frames for each pass."""

    def __init__(self, profile, delay, usual=math.inf, **values):
        self._usual = usual / 30
        self.extractor = open_extractor(profile, ExtractorSettings.parse(values))
        self.extractor.queries = Queries(stage.CLASSES, (), 0.05) if profile.detector else Queries()
        self.scheduler = KeyframeScheduler(self.extractor, lock_step=False)
        self.labelled, self.keys, self.passes, self.key_frames = [], [], [], []
        self._delay, self._index, self._running = delay, 0, None

    def play(self, *films):
        """One film for each camera."""
        for frames in zip(*films, strict=True):
            self._index += 1
            if self._running and self._index >= self._running[0]:
                due, self._running = self._running[1], None
                self._execute(self.scheduler.finish(self.extractor.extract(due)))
            for camera, pixels in enumerate(frames):
                frame = CameraFrame(pixels, self._index * 10**9 // 30, str(camera))
                self._execute(self.scheduler.add(frame, self._delay > 1, self._usual))
        return self

    def _execute(self, actions):
        for action in actions:
            if isinstance(action, Pass):
                assert not self._running
                self._running = self._index + self._delay, action.frames
                self.passes.append([frame.camera for frame in action.frames])
                self.key_frames += action.frames
            else:
                self.labelled += [] if action.is_late else [action.regions]
                self.keys += [] if action.regions.is_propagated else [action.regions]


def index(stamp):
    return round(stamp * 30 / 1e9) - 1


@pytest.mark.parametrize("move", [lambda n: {"pan": 4 * n}, lambda n: {"zoom": 1.012**n}])
def test_boxes_follow_the_camera_on_every_frame_and_keep_their_track(stage_profile, move):
    film, truths = zip(*(room(**move(n)) for n in range(60)), strict=True)

    rig = Rig(stage_profile, delay=20).play(film)

    assert [index(r.stamp) for r in rig.labelled] == [0, *range(19, 60)]
    assert min(iou(r.boxes, truths[index(r.stamp)]).max() for r in rig.labelled) > 0.7
    assert max(index(r.stamp) - index(r.computed_at) for r in rig.labelled) <= 2 * 20
    assert {track for r in rig.labelled for track in r.track_ids} == {1}
    assert not any(any(r.thumbnails) for r in rig.labelled if r.is_propagated)


def test_a_box_that_has_left_the_frame_is_not_propagated(stage_profile):
    rig = Rig(stage_profile, delay=2, key_interval=60).play([room(8 * n)[0] for n in range(50)])

    assert (len(rig.keys), len(rig.labelled[5]), len(rig.labelled[-1])) == (1, 1, 0)


def test_a_still_scene_rests_keeps_its_tracks_and_wakes_for_a_new_object(stage_profile):
    still = [noisy(room()[0], n) for n in range(3)]
    for frame in still:
        frame[200:280, 300:360] = stage.PROPS["cup"][0]  # The toy network wants its exact colour.
    rig = Rig(stage_profile, delay=2).play(still * 50)
    settled = len(rig.keys)

    rig.play(still * 110)
    assert len(rig.keys) == settled + 1
    assert {track for r in rig.labelled for track in r.track_ids} == {1}

    rig.play([room(key=(300, 200, 20, 20))[0]] * 3)
    assert len(rig.labelled[-1]) == 2


def test_nothing_is_propagated_across_a_cut(stage_profile):
    rig = Rig(stage_profile, delay=5).play([room(n)[0] for n in range(12)])

    rig.play([stage.scene(gear=(100, 100, 150, 150))] * 15)

    after = [r for r in rig.labelled if index(r.stamp) >= 12]
    assert after and min(index(r.computed_at) for r in after) >= 12
    assert [r.stamp for r in rig.labelled] == sorted({r.stamp for r in rig.labelled})


def test_a_changing_scene_gets_no_result_that_is_over_three_passes_old(profile):
    rig = Rig(profile, delay=8, usual=4).play([picture("cup", view) for view in range(60)])

    assert max(index(r.stamp) - index(r.computed_at) for r in rig.labelled) in (11, 12)


def test_key_frames_can_be_turned_on_between_two_frames(profile):
    rig = Rig(profile, delay=4, key_frames=False).play([picture("cup")] * 6)

    rig.extractor.settings = ExtractorSettings()
    rig.scheduler.reset()

    assert [r.is_propagated for r in rig.play([picture("cup")] * 20).labelled[-9:]] == [True] * 9


def test_a_network_that_keeps_up_answers_each_changed_frame_itself(profile):
    rig = Rig(profile, delay=1).play([picture("cup", view) for view in range(10)])

    assert [r.is_propagated for r in rig.labelled] == [False] * 9


def test_without_key_frames_the_newest_frame_is_run_and_the_rest_are_skipped(profile):
    rig = Rig(profile, delay=4, key_frames=False).play([picture("cup")] * 14)

    assert [(index(r.stamp), r.is_propagated) for r in rig.labelled] == [
        (0, False),
        (3, False),
        (7, False),
    ]
    assert rig.scheduler.skipped == 9


@pytest.mark.parametrize("batch", [1, 3])
def test_cameras_take_turns_or_share_a_pass_and_each_gets_its_own_result(profile, batch):
    names = ("cup", "bolt", "door")
    films = [[picture(name, view) for view in range(40)] for name in names]

    rig = Rig(profile, delay=3, batch=batch).play(*films)

    assert {len(cameras) for cameras in rig.passes[1:]} == {batch}
    counts = [sum(key.camera == str(camera) for key in rig.keys) for camera in range(3)]
    assert max(counts) - min(counts) <= 1
    for key in rig.keys:
        alone, _ = rig.extractor.embed(films[int(key.camera)][index(key.stamp)])
        assert np.allclose(key.embeddings, alone, atol=1e-6)


def test_offline_runs_every_frame_unless_asked_and_then_learns_from_key_frames_alone(profile):
    def run(**values):
        film = stage.frames([picture("gear")] * 150, seconds=1 / 30)
        return list(label_frames(film, {"profile": str(profile.folder), **values}, print))

    keyed, again = run(key_frames="true"), run(key_frames="true")

    assert not any(result.regions.is_propagated for result in run())
    fresh = [result.frame.stamp for result in keyed if not result.regions.is_propagated]
    assert len(fresh) == 13
    [event] = [event for result in keyed for event in result.events]
    assert event.record.sightings <= len(fresh)
    assert keyed[-1].verdicts.kind.tolist() == [Kind.DISCOVERED]
    assert [r.verdicts.row(0) for r in keyed] == [r.verdicts.row(0) for r in again]


def test_a_box_ends_when_its_object_goes_and_long_before_the_network_says_so(stage_profile):
    props = {"gear": (600, 300, 60, 60)}
    film = [room(2 * n, **(props if n < 10 else {}))[0] for n in range(14)]

    rig = Rig(stage_profile, delay=2, key_interval=60).play(film)

    assert len(rig.keys) == 1
    assert [len(regions) for regions in rig.labelled[-6:]] == [2, 2, 1, 1, 1, 1]


def test_the_network_waits_for_a_sharp_frame_but_not_for_long(stage_profile):
    def key_frames(blurred):
        film = [room(3 * n)[0] for n in range(36)]
        film = [cv2.blur(f, (15, 15)) if n in blurred else f for n, f in enumerate(film)]
        return [index(r.stamp) for r in Rig(stage_profile, delay=10).play(film).keys][:2]

    assert key_frames(()) == [0, 9]
    assert key_frames(range(9, 12)) == [0, 12]
    assert key_frames(range(9, 36)) == [0, 15]


@pytest.mark.parametrize("is_removed", [False, True])
def test_an_object_that_comes_back_into_view_has_its_box_at_once(stage_profile, is_removed):
    away = [room(pan, gear=(230, 300, 60, 60))[0] for pan in [*range(0, 120, 6), *[120] * 16]]
    props = {} if is_removed else {"gear": (230, 300, 60, 60)}
    rig = Rig(stage_profile, delay=8).play(away)
    assert (len(rig.labelled[0]), len(rig.labelled[-1]), len(rig.keys[-1])) == (2, 1, 1)

    rig.extractor.settings = ExtractorSettings(key_interval=60)
    last = rig.play([room(pan, **props)[0] for pan in range(120, -1, -6)]).labelled[-1]

    assert len(rig.keys[-1]) == 1
    assert sorted(last.track_ids) == sorted(rig.keys[-1 if is_removed else 0].track_ids)
    assert is_removed or iou(last.boxes, np.array([[30, 200, 60, 60]])).max() > 0.7


@pytest.mark.parametrize(
    ("speed", "settings", "is_hurried"),
    [(1, {}, False), (8, {}, True), (8, {"key_interval": 0.4}, False)],
)
def test_key_frames_are_hurried_while_the_camera_outruns_the_network(
    stage_profile, speed, settings, is_hurried
):
    rig = Rig(stage_profile, delay=10, **settings).play([room(speed * n)[0] for n in range(30)])

    assert {frame.is_hurried for frame in rig.key_frames[1:]} == {is_hurried}
