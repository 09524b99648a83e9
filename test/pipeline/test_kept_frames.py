"""Whole frames, and the data set that is made of them."""

import io
import json
from contextlib import closing
from zipfile import ZipFile

import numpy as np
import pytest
from pycocotools.coco import COCO

from owl_ros.errors import RequestError, SettingError
from owl_ros.learning.memory import kept_frames
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import ClassRecord, KeptFrame, Sighting
from owl_ros.pipeline.admin.file_admin import FileClassAdmin
from owl_ros.pipeline.offline import label_frames
from owl_ros.sources.boxed import read_scenes
from owl_ros.storage import coco_export
from owl_ros.storage.state import StateFile
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.image.pictures import jpeg
from support.command import owl
from support.stage import frames, scene

GEAR, PERSON = (20, 20, 120, 120), (200, 40, 240, 400)
BUSY = scene(gear=GEAR, cup=(500, 20, 80, 80), person=PERSON)


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state.db"


@pytest.fixture
def run(stage_profile, state):
    def run(scenes, **values):
        values = {"profile": str(stage_profile.folder), "state": str(state), **values}
        list(label_frames(frames(scenes), values, pytest.fail))
        with closing(StateFile(state, None)) as file:
            return file.memory.frames

    return run


def test_named_classes_are_exported_with_their_boxes_and_without_people(run, state, tmp_path):
    run([BUSY] * 16, keep_frames=5)
    FileClassAdmin(state).rename(30000, "../Küche 杯")

    owl("classes", "export", out := tmp_path / "set", "--format", "coco", "--state", state)

    [picture] = read_scenes(out, "train", pytest.fail)[1]
    [thing] = picture.things
    assert (thing.name, thing.box) == ("../Küche 杯", pytest.approx(GEAR, abs=1))
    assert COCO(out / "train.json").getAnnIds(areaRng=[119**2, 121**2]) == [1]
    pixels, (x, y, width, height) = read_picture(picture.path).astype(int), PERSON
    assert np.abs(pixels[y : y + height, x : x + width] - 128).max() < 10
    assert pixels[80, 80] == pytest.approx((0, 0, 255), abs=5)

    again = owl("classes", "export", out, "--format", "coco", "--state", state, code=2)
    assert "is not an empty folder" in again.stderr


def test_no_frame_is_kept_unless_asked_and_learning(run):
    assert not run([BUSY] * 16)
    assert not run([BUSY] * 4, keep_frames=5, learning=False)
    assert not run([scene(cup=GEAR, person=PERSON)] * 4, keep_frames=5)
    with pytest.raises(SettingError, match="thumbnails:=false forbids"):
        run([BUSY], keep_frames=5, thumbnails=False)


def test_a_frame_with_a_discovered_never_learn_class_is_not_kept(run, state):
    run([BUSY] * 16)
    FileClassAdmin(state).rename(30000, "badge")
    both = scene(gear=GEAR, key=(300, 200, 120, 120))

    assert not run([both] * 2, keep_frames=5, never_learn="badge")
    assert run([both] * 2, keep_frames=5)


@pytest.mark.parametrize("erase", ["forget", "thumbnails"])
def test_frames_outlast_a_restart_until_they_are_erased(run, state, erase):
    [frame] = run([BUSY] * 16, keep_frames=5)
    assert [kept.jpeg for kept in run([BUSY])] == [frame.jpeg]
    assert frame.jpeg[-200:] in state.read_bytes()

    if erase == "forget":
        FileClassAdmin(state).forget(30000)
    else:
        run([BUSY], thumbnails=False)

    assert frame.jpeg[-200:] not in state.read_bytes()


def test_an_export_says_what_it_lacks(run, state, stage_profile):
    run([BUSY] * 16)
    admin = FileClassAdmin(state, str(stage_profile.folder))
    for class_ids, cause in [([], "no discovered class has a name"), ([30000], "has no name")]:
        with pytest.raises(RequestError, match=cause):
            admin.export_coco(class_ids)
    admin.rename(30000, "cog")
    with pytest.raises(RequestError, match=r'no kept frame shows class 30000, "cog".*keep_frames'):
        admin.export_coco([])


def test_an_export_gives_a_thing_one_box():
    boxes = np.array([[0, 0, 0.5, 0.5], [0.1, 0.1, 0.2, 0.2], [0.6, 0.6, 0.2, 0.2]])
    frame = KeptFrame(jpeg(np.zeros((100, 100, 3), np.uint8)), boxes, np.eye(3))
    data = coco_export.pack([ClassRecord(7, "cog", named=True)], [(frame, np.full(3, 7))])
    exported = json.loads(ZipFile(io.BytesIO(data)).read("train.json"))["annotations"]
    assert [box["bbox"] for box in exported] == [[0, 0, 50, 50], [60, 60, 20, 20]]


def test_a_full_album_favours_named_classes_and_then_rare_ones():
    memory, rng, axes = Memory(), np.random.default_rng(0), np.eye(3, 64)
    for axis, named in zip(axes, [True, False, False], strict=True):
        memory.create_class([Sighting(axis)], named=named)

    for kind in [0] * 30 + [1] + [2] * 60:
        points = axes[[kind]] + 0.08 * rng.standard_normal(64)
        frame = KeptFrame(bytes([kind]), np.zeros((1, 4)), points)
        kept_frames.add_if_new(
            memory, frame, 23, lambda points: 30000 + points[:, :3].argmax(axis=1)
        )
        assert len(memory.frames) <= 23

    assert np.bincount([frame.jpeg[0] for frame in memory.frames]).tolist() == [20, 1, 2]
