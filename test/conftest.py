import os
import tarfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from owl_ros.errors import ProfileError
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.pipeline.profiles import open_profile
from support import shapes, stage, things
from support.command import owl

pytest_plugins = ["support.fixtures"]
isolate_dds()
if worker := os.environ.get("PYTEST_XDIST_WORKER"):  # Their pids may pick the same domain.
    os.environ["ROS_DOMAIN_ID"] = str(60 + (os.getppid() + int(worker.removeprefix("gw"))) % 40)
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def ros_home(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))
    return tmp_path / "ros"


@pytest.fixture(scope="session")
def profile(tmp_path_factory):
    return things.make_profile(tmp_path_factory.mktemp("profile"))


@pytest.fixture(scope="session")
def stage_profile(tmp_path_factory):
    return stage.make_profile(tmp_path_factory.mktemp("stage"))


@pytest.fixture(scope="session")
def calibrated_profile(tmp_path_factory):
    return stage.make_calibrated_profile(tmp_path_factory.mktemp("calibrated"))


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    return shapes.make_backbone(tmp_path_factory.mktemp("dinov2"))


@pytest.fixture(scope="session")
def trained_folder(tmp_path_factory, tiny_backbone):
    """A detector of apples and bolts. Copy it before you change it."""
    folder = tmp_path_factory.mktemp("trained")
    boxes = shapes.write_coco(folder / "boxes", ["apple", "bolt"])
    options = ["--mode", "objects", "--backbone", tiny_backbone, *shapes.QUICK]
    owl("fit", boxes, "--out", folder / "profile", *options)
    return folder / "profile"


def build_once(name, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        base = tmp_path_factory.getbasetemp()  # Its parent is shared by parallel workers.
        shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
        patch.setenv("ROS_HOME", str(shared / "ros"))
        try:
            return open_profile(name).folder
        except ProfileError as error:
            if "cannot be reached" in str(error):
                pytest.skip("the model hub cannot be reached")
            if not find_spec("torch"):  # As in `make kilted`
                pytest.skip("building a profile needs PyTorch")
            raise


@pytest.fixture(scope="session")
def built_in_folder(tmp_path_factory):
    return build_once("frames", tmp_path_factory)


@pytest.fixture(scope="session")
def owlvit_folder(tmp_path_factory):
    return build_once("objects", tmp_path_factory)


@pytest.fixture(scope="session")
def released_owlvit_folder(tmp_path_factory):
    return build_once("objects-v1", tmp_path_factory)


@pytest.fixture
def built_in_objects(owlvit_folder, ros_home):
    """The real objects profile, already built in this test's ROS_HOME."""
    (ros_home / "owl_ros/profiles").mkdir(parents=True, exist_ok=True)
    (ros_home / "owl_ros/profiles/objects-v2").symlink_to(owlvit_folder)
    return open_profile("objects")


@pytest.fixture
def built_in(built_in_folder, ros_home):
    """The real ResNet-50 profile, already built in this test's ROS_HOME."""
    (ros_home / "owl_ros/profiles").mkdir(parents=True, exist_ok=True)
    (ros_home / "owl_ros/profiles/frames").symlink_to(built_in_folder)
    return open_profile("frames")


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("OWL_DATA"):
        pytest.skip("OWL_DATA does not name a folder of real data")
    return Path(os.environ["OWL_DATA"])


@pytest.fixture
def unpacked(data, tmp_path):
    def unpack(name):
        with tarfile.open(data / f"{name}.tar.gz") as archive:
            archive.extractall(tmp_path, filter="data")
        return tmp_path / name

    return unpack
