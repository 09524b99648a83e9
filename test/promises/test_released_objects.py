"""A memory that release 0.1 made in objects mode, with the real networks."""

import json
import shutil
from itertools import islice
from pathlib import Path

import pytest

from owl_ros.nodes.launch.plan import make_plan
from owl_ros.pipeline.profiles import open_profile
from owl_ros.sources import open_source
from owl_ros.storage import locations
from owl_ros.storage.built_in import RECIPES
from owl_ros.storage.state import list_classes, read_header
from owl_ros.vision.image.pictures import jpeg
from support.command import owl

SAVED = Path(__file__).with_name("format1")
OLD, NEW = (RECIPES[name].fingerprint for name in ("objects-v1", "objects-v2"))
NAMES = ["oddments", "brick", "Birne 梨"]

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def state(ros_home):
    path = locations.state_file("owl", OLD)
    path.parent.mkdir(parents=True)
    return Path(shutil.copy(SAVED / "objects.db", path))


@pytest.fixture
def both_profiles(built_in_objects, released_owlvit_folder, ros_home):
    (ros_home / "owl_ros/profiles/objects").symlink_to(released_owlvit_folder)
    assert (open_profile("objects-v1").fingerprint, built_in_objects.fingerprint) == (OLD, NEW)


def test_the_same_command_gives_its_names_before_and_after_migrate(state, both_profiles, tmp_path):
    [frame] = islice(open_source(SAVED.parents[1] / "rooms/patrol.mp4", print), 13, 14)
    (tmp_path / "frame.jpg").write_bytes(jpeg(frame.pixels, 95))

    def label():
        options = ["--mode", "objects", "--classes", "person,chair", "--state", state, "--json"]
        result = owl("label", tmp_path / "frame.jpg", *options)
        named = {(each["class_id"], each["name"]) for each in json.loads(result.stdout)["labels"]}
        assert named >= {(30001, "brick"), (30002, "Birne 梨")}
        return result.stderr.count("owl classes migrate")

    assert label() == 1
    before = state.read_bytes()
    assert "Carried 3 classes" in owl("classes", "migrate").stdout
    assert label() == 0
    assert state.read_bytes() == before
    assert f"{NEW}.db" in owl("classes", "list").stderr
    assert make_plan({"mode": "objects"}).profile == "objects-v2"


def test_a_launch_goes_on_with_the_profile_of_the_state_that_it_would_open(state, tmp_path):
    def chosen(**arguments):
        plan = make_plan(arguments)
        assert all(f'profile:="{plan.profile}"' in p.ros_arguments for p in plan.processes)
        return plan.profile, len(plan.warnings)

    assert chosen(mode="objects") == chosen(profile="objects") == ("objects-v1", 1)
    assert chosen(mode="objects", namespace="other", state=str(state)) == ("objects-v1", 1)
    assert chosen(mode="objects", state=str(tmp_path / "new.db")) == ("objects-v2", 0)
    assert chosen(mode="objects", namespace="other") == ("objects-v2", 0)
    assert chosen(profile="objects-v2") == ("objects-v2", 0)

    state.unlink()
    locations.model_cache(state).write_bytes(f"{OLD}\n".encode())
    assert chosen(mode="objects", role="robot") == ("objects-v1", 1)


@pytest.mark.parametrize(("profile", "fingerprint"), [("objects", OLD), ("objects-v2", NEW)])
def test_its_export_is_imported_into_either_profile(both_profiles, tmp_path, profile, fingerprint):
    new = tmp_path / "new.db"
    owl("classes", "import", SAVED / "objects.json", "--state", new, "--profile", profile)

    assert read_header(new).space.fingerprint == fingerprint
    assert [record.name for record in list_classes(new) if record.named] == NAMES
