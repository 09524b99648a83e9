"""`owl objects`, and the masks and object ids of `owl label`."""

import json
import os
import shutil
from contextlib import closing

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from owl_ros.pipeline.admin.file_admin import FileClassAdmin
from owl_ros.pipeline.map.listing import Query
from owl_ros.storage.state import StateFile
from support import room
from support.command import assignments, owl
from support.room import Prop

BEFORE = {"cup": Prop(-0.6), "gear": Prop(0), "key": Prop(0.6)}
AFTER = {"gear": Prop(0), "key": Prop(0.6)}
VIEWS = room.pan(BEFORE) + room.pan(AFTER, 0.2, -0.2)


@pytest.fixture(scope="module")
def labelled(calibrated_profile, tmp_path_factory):
    """The state file and each frame's labels, for a room from which the cup is taken."""
    folder = tmp_path_factory.mktemp("room")
    bag, state = room.write(folder / "bag", VIEWS), folder / "s.db"
    options = ["--profile", calibrated_profile.folder, "--state", state, "--json", "masks:=true"]
    environment = os.environ | {"ROS_HOME": str(folder / "ros")}
    out = owl("label", bag, *options, *assignments(room.SETTINGS), env=environment).stdout
    return state, [json.loads(line)["labels"] for line in out.splitlines()]


@pytest.fixture
def state(labelled, tmp_path):
    return shutil.copy(labelled[0], tmp_path / "s.db")


def objects(*arguments):
    return json.loads(owl("objects", *arguments, "--json").stdout)


def test_labels_have_the_object_ids_of_the_list_and_masks_of_their_pixels(labelled, state):
    listed = objects("list", "--state", state)
    assert [each["object_id"] for each in listed] == [1, 2, 3]
    by_x = {round(each["position"][0], 1): each for each in listed}
    assert {x: o["status"] for x, o in by_x.items()} == {-0.6: "gone", 0: "present", 0.6: "present"}

    assert {label["object_id"] for label in labelled[1][0]} == {None}
    labels = {label["name"]: label for label in labelled[1][7]}
    assert labels["cup"]["object_id"] == by_x[-0.6]["object_id"]
    mask = coco_mask.decode(labels["cup"]["mask"]).astype(bool)
    truth = room.render(room.View(VIEWS[7].x, {"cup": BEFORE["cup"]}))[1] == 2000
    assert np.sum(mask & truth) / np.sum(mask | truth) > 0.9


def test_find_ranks_by_name_and_prints_names_as_they_are(state):
    admin, name = FileClassAdmin(state), "[bold] Küche 杯 " + "x" * 80
    target = admin.find_objects(Query()).objects[-1]
    admin.rename(target.class_id, name)

    found = objects("find", name, "--state", state)
    assert (found[0]["object_id"], found[0]["name"]) == (target.object_id, name)
    assert [(o["score"], o["status"]) for o in found] == [
        (1, "present"),
        (0, "present"),
        (0, "gone"),
    ]

    table = owl(
        "objects", "find", "[/red] piano", "--state", state, env=os.environ | {"COLUMNS": "80"}
    )
    assert "[bold] Küche 杯" in table.stdout and " 0.60  2.00  1.00" in table.stdout
    assert max(map(len, table.stdout.splitlines())) <= 80
    assert 'Nothing matches "[/red] piano" well' in table.stderr and 'frame "map"' in table.stderr


@pytest.mark.parametrize(("text", "cause"), [(" ", "empty"), ("x" * 101, "100 characters")])
def test_a_text_that_cannot_be_searched_for_is_refused(text, cause):
    assert cause in owl("objects", "find", text, "--state", "none.db", code=2).stderr


def test_names_are_searched_in_a_locked_file_without_its_profile(state, tmp_path):
    with closing(StateFile(state, None)):
        found = FileClassAdmin(state, str(tmp_path / "absent")).find_objects(
            Query("cup", min_score=1, include_gone=True)
        )
    assert [each.name for each in found.objects] == ["cup"]


def test_clear_empties_a_file_and_keeps_its_classes(state):
    with closing(StateFile(state, None)) as file:
        classes = file.memory.classes.keys()
    assert "forgot 3 objects" in objects("clear", "--state", state)["message"]
    with closing(StateFile(state, None)) as file:
        assert not file.memory.objects and file.memory.classes.keys() == classes


def test_a_state_without_a_map_lists_nothing_and_says_why(calibrated_profile, tmp_path):
    StateFile(tmp_path / "s.db", calibrated_profile).close()
    result = owl("objects", "list", "--state", tmp_path / "s.db", "--json")
    assert result.stdout == "[]\n" and "map_frame:=" in result.stderr


def test_a_running_agent_gives_what_its_file_gave(state, start, calibrated_profile):
    offline = objects("find", "cup", "--state", state)
    agent = start(
        profile=calibrated_profile.folder, state=state, use_composition="true", **room.SETTINGS
    )
    agent.await_manager()
    assert objects("find", "cup", "--namespace", agent.namespace) == offline
    assert "forgot 3 objects" in owl("objects", "clear", "--state", state).stdout
    assert (
        "known classes in the running agent"
        in owl("classes", "list", "--namespace", agent.namespace).stderr
    )
    assert "0 present and 0 gone" in owl("objects", "list", "--state", state).stderr
