"""Files of a released format open, whole, in every later version. Never rewrite the fixtures."""

import shutil
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from owl_ros.learning.memory.records import Status
from owl_ros.pipeline.admin.class_admin import FileClassAdmin
from owl_ros.pipeline.offline import label_frames
from owl_ros.storage.profile import Profile
from owl_ros.storage.state import StateFile, list_classes
from support.stage import frames, scene
from support.things import embedding, picture


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "saved")


def test_the_state_opens_whole(saved):
    with closing(StateFile(saved / "state.db", Profile.load(saved / "profile"))) as state:
        memory = state.memory

    assert (memory.uuid, memory.sequence) == ("d30d4132-57e5-42f8-ba9e-bb829efdba22", 10)
    assert [(i, r.name, r.status, len(r.exemplars)) for i, r in memory.classes.items()] == [
        (0, "apple", Status.ACTIVE, 0),
        (1, "bolt", Status.ACTIVE, 0),
        (2, "cup", Status.ACTIVE, 0),
        (30000, "gear", Status.ACTIVE, 12),
        (30001, "discovered_30001", Status.ACTIVE, 24),
        (30002, "discovered_30002", Status.MERGED, 0),
        (30003, "discovered_30003", Status.FORGOTTEN, 0),
        (30004, "discovered_30004", Status.RETIRED, 0),
        (30005, "Küche 杯", Status.ACTIVE, 5),
    ]
    gear, kettle = memory.classes[30000], memory.classes[30005]
    assert (gear.named, gear.taught, kettle.taught, memory.resolve_id(30002)) == (
        True,
        False,
        True,
        30001,
    )
    view = gear.exemplars[1]
    assert (view.stamp, view.robot, view.camera) == (101 * 10**9, "r2", "/cam")
    assert np.allclose(view.embedding, embedding("gear", 1)) and view.thumbnail[:2] == b"\xff\xd8"
    assert (len(memory.residuals), memory.paused) == (3, True)
    assert memory.frames[0].boxes.tolist() == [[0.25, 0.25, 0.5, 0.5]]


@pytest.mark.parametrize(
    "learner", ["adaptive", "fevm", "lc-evm", "ncm", "nno", "gmm", "cbcl", "scail"]
)
def test_the_profile_labels_with_the_state_and_each_of_its_learners(saved, learner):
    values = {"profile": str(saved / "profile"), "state": str(saved / "state.db")}
    shown = frames([picture(name) for name in ("cup", "apple", "gear", "hinge", "kettle")])

    results = label_frames(shown, {**values, "learner": learner}, print)

    assert [result.verdicts.class_id[0] for result in results] == [2, 0, 30000, 30001, 30005]


def test_the_export_is_imported(saved):
    FileClassAdmin(saved / "new.db", str(saved / "profile")).import_classes(
        (saved / "classes.json").read_bytes()
    )

    assert [record.name for record in list_classes(saved / "new.db")[3:]] == ["gear", "Küche 杯"]


def test_a_profile_of_format_2_labels_and_learns(tmp_path):
    with tarfile.open(Path(__file__).with_name("format2") / "profile.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    shown = frames([scene(cup=(500, 20, 80, 80), gear=(20, 20, 120, 120))] * 16)

    *_, last = label_frames(shown, {"profile": str(tmp_path / "profile")}, pytest.fail)

    assert Profile.load(tmp_path / "profile").fingerprint == "4ffdee805ec9a4c2"
    assert sorted(last.names) == ["cup", "discovered_30000"]
    assert last.verdicts.score == pytest.approx(0.88, abs=0.03)
