"""Files of a released format open, whole, in every later version. Never rewrite the fixtures."""

import shutil
import sqlite3
import tarfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from owl_ros.learning.memory.objects import MapKey
from owl_ros.learning.memory.records import Status
from owl_ros.pipeline.admin.file_admin import FileClassAdmin
from owl_ros.pipeline.map.listing import ObjectInfo
from owl_ros.pipeline.offline import label_frames, label_source
from owl_ros.storage.backup import restore
from owl_ros.storage.database import FORMAT
from owl_ros.storage.profile import Profile
from owl_ros.storage.state import StateFile, list_classes, read_map, read_memory
from support import room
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


def test_a_state_of_format_1_is_migrated_whole_by_its_first_save(saved):
    def contents():
        with closing(sqlite3.connect(saved / "state.db")) as db:
            tables = {"classes": 12, "sightings": 8, "frames": 4}  # With format 1's columns
            rows = [[r[:n] for r in db.execute(f"SELECT * FROM {t}")] for t, n in tables.items()]
            return db.execute("PRAGMA user_version").fetchone()[0], rows

    with closing(StateFile(saved / "state.db", None)) as state:
        assert (before := contents())[0] == 1
        state.memory.map_key = MapKey("map", "hall")
        state.save()

    assert contents() == (FORMAT, before[1])
    with closing(StateFile(saved / "state.db", Profile.load(saved / "profile"))) as state:
        assert (state.memory.map_key, len(state.memory.discovered())) == (("map", "hall"), 3)


def test_a_state_of_format_3_opens_whole_and_its_actions_can_be_undone(saved):
    state = Path(shutil.copy(Path(__file__).with_name("format3") / "state.db", saved))
    admin = FileClassAdmin(state, str(saved / "profile"))

    def roles(class_id):
        return Counter(example.role for example in admin.examples(class_id).examples)

    assert (admin.overview().ignored, read_memory(state).class_list) == ([30001], ("cup", "a, b"))
    assert roles(30000) == {"learned": 11, "taught": 2, "rejected": 1} and roles(2) == {"taught": 1}
    for _ in range(5):
        admin.undo()
    assert (admin.overview().ignored, roles(30000), roles(2)) == ([], {"learned": 12}, {})


def test_a_state_of_format_2_opens_whole_and_its_objects_are_recognised(tmp_path):
    fixtures = Path(__file__).with_name("format2")
    with tarfile.open(fixtures / "profile.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    state = shutil.copy(fixtures / "state.db", tmp_path)

    memory = read_map(Path(state))
    objects = [ObjectInfo.of(entry, memory) for entry in memory.objects.values()]
    assert (memory.map_key, memory.last_object_id, memory.object_sequence) == (
        ("map", "Küche"),
        4,
        5,
    )
    assert [(o.object_id, o.name, o.is_gone, round(o.position[0], 1)) for o in objects] == [
        (1, "discovered_30000", False, 0),
        (2, "cup", False, -0.6),
        (3, "discovered_30000", False, 0),
        (4, "discovered_30001", True, 0.6),
    ]
    assert all(entry.picture[:2] == b"\xff\xd8" for entry in memory.objects.values())

    bag = room.write(
        tmp_path / "bag", room.pan({"cup": room.Prop(-0.6), "gear": room.Prop(0)}), 200
    )
    values = {"profile": str(tmp_path / "profile"), "state": state, "map_id": "Küche"}
    *_, last = label_source(bag, values | room.SETTINGS, pytest.fail)
    assert sorted(last.object_ids) == [2, 3]


def test_a_backup_of_format_4_is_restored_whole(tmp_path):
    fixtures = Path(__file__).parent

    restore(fixtures / "format4/backup.db", tmp_path / "state.db")

    memory, earlier = read_memory(tmp_path / "state.db"), read_memory(fixtures / "format3/state.db")
    assert (memory.max_classes, memory.receipts) == (50, {2**63 + 7: 41})
    assert memory.uuid not in ("", earlier.uuid) and len(memory.history) == len(earlier.history)
    examples = [{i: len(r.examples) for i, r in m.classes.items()} for m in (memory, earlier)]
    assert examples[0] == examples[1]
