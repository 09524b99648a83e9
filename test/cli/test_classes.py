"""`owl classes` on a stopped agent's file: class folders, corrections, undo and the class list."""

import json

import pytest
from typer.testing import CliRunner

from owl_ros.cli import app
from owl_ros.errors import RequestError
from owl_ros.pipeline.offline import label_frames
from owl_ros.storage.state import list_classes
from support.stage import frames, scene
from support.things import write_stream


@pytest.fixture
def classes(tmp_path):
    def run(*arguments):
        command = ["classes", *map(str, arguments), "--state", str(tmp_path / "s.db")]
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout

    return run


def test_a_folder_of_class_folders_is_taught_and_a_bad_one_spoils_no_other(
    classes, profile, tmp_path
):
    for folder, name in [("Parts/gear", "gear"), ("Parts/Küche 杯", "hinge"), ("Other/zip", "zip")]:
        write_stream(tmp_path / "shop" / folder, [name], range(5))
    (bad := tmp_path / "shop/Parts/gear/broken.jpg").write_bytes(b"no picture")
    teach = ("teach", tmp_path / "shop", "--innermost", "--profile", profile.folder)

    with pytest.raises(RequestError, match="1 of 3 classes were not taught, the first being gear"):
        classes(*teach)
    bad.unlink()

    assert json.loads(classes(*teach, "--add", "--json"))["class_ids"] == [30000, 30002, 30001]
    assert [r.name for r in list_classes(tmp_path / "s.db")[-3:]] == ["Küche 杯", "zip", "gear"]
    assert len(json.loads(classes("examples", 30000, "--json"))) == 5
    with pytest.raises(RequestError, match="has no class folders"):
        classes("teach", tmp_path / "shop/Other/zip")


def test_a_class_is_previewed_corrected_and_ignored_and_each_step_is_undone(
    classes, profile, tmp_path
):
    for name, first in [("gear", 0), ("gear", 50), ("zip", 9)]:
        write_stream(tmp_path / f"{name}{first}", [name], range(first, first + 5))
    classes("teach", "gear", tmp_path / "gear0", "--profile", profile.folder)

    preview = json.loads(classes("teach", "cog", tmp_path / "gear50", "--preview", "--json"))
    assert (preview["is_warning"], preview["nearest_name"]) == (True, "gear")

    classes("reject", 30000, tmp_path / "zip9")
    first, *_, last = json.loads(classes("examples", 30000, "--json", "--out", tmp_path / "out"))
    assert (tmp_path / "out" / f"rejected-{last['example_id']}.jpg").exists()
    classes("remove-example", 30000, first["example_id"])
    classes("ignore", 30000)
    assert json.loads(classes("list", "--json"))[-1]["ignored"]

    actions = classes("undo", "--list").splitlines()
    assert [classes("undo").strip() for _ in actions] == [f"undid: {text}" for text in actions]
    assert len(actions) == 4 and json.loads(classes("list", "--json"))[-1]["kind"] == "known"


def test_a_saved_class_list_outlasts_a_restart_unless_classes_is_given(
    classes, stage_profile, tmp_path
):
    def start(**settings):
        values = {"profile": str(stage_profile.folder), "state": str(tmp_path / "s.db"), **settings}
        list(label_frames(frames([scene()]), values, print))
        return set(json.loads(classes("known", "--json")))

    default = start()
    classes("known", "gear", "cup, small")

    assert start() == {"gear", "cup, small"}
    assert start(classes="table") == {"table"}
    assert start() == {"gear", "cup, small"}
    classes("known", "--reset")
    assert start() == default
    classes("undo")
    assert start() == {"gear", "cup, small"}
