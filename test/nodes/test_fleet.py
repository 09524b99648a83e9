"""Several hosts, in network namespaces. Making those needs root, iproute2 and nftables."""

import os
import shutil
import subprocess
import time
from contextlib import closing

import pytest
from PIL import Image

from owl_ros.nodes.twins import DISCOVERY_TIMEOUT
from support import network as hosts
from support.command import OWL
from support.fleet import Fleet
from support.ros import eventually
from support.things import picture


@pytest.fixture
def network():
    if why := hosts.unavailable():
        pytest.skip(f"there are no network namespaces: {why}")
    with closing(hosts.Network()) as network:
        yield network


@pytest.fixture
def photo(tmp_path):
    def photo(name):
        if not (path := tmp_path / f"{name}.png").exists():
            Image.fromarray(picture(name)).save(path)
        return path

    return photo


def test_three_robots_agree_and_one_that_was_cut_off_catches_up_through_packet_loss(
    network, profile, photo, tmp_path
):
    fleet = Fleet(network, tmp_path, profile=profile.folder, use_composition="true")
    fleet.await_model(photo("cup"))

    gear = fleet.discovered(0, photo("gear"))
    fleet.has_version(gear["version"])
    assert {fleet.discovered(n, photo("gear"))["class_id"] for n in (1, 2)} == {gear["class_id"]}

    network.plug(fleet.hosts[2], False)
    for host in (fleet.manager, *fleet.hosts):
        host.lose(10)
    cut_off, before = fleet.robots[2], len(fleet.robots[2].seen)
    cut_off.show(photo("idler"))
    hinge = fleet.discovered(0, photo("hinge"))
    eventually(lambda: len(cut_off.seen) > before + 60)
    assert cut_off.label(photo("idler"))["name"] == "unknown"
    assert fleet.discovered(2, photo("gear"))["class_id"] == gear["class_id"]

    network.plug(fleet.hosts[2], True)

    # Nobody is looking at the idler. Its class can come only from the evidence that has waited.
    fleet.has_version(hinge["version"])
    third = f"discovered class {hinge['class_id'] + 1}"
    eventually(lambda: third in (tmp_path / "manager/log").read_text())
    for name, class_id in (("hinge", hinge["class_id"]), ("idler", hinge["class_id"] + 1)):
        assert {fleet.discovered(n, photo(name))["class_id"] for n in range(3)} == {class_id}
    assert not any(
        "XMLPARSER" in log.read_text() for log in tmp_path.glob("*/log") if log.is_file()
    )


def test_a_second_manager_in_the_namespace_is_refused_on_another_host(
    network, profile, photo, tmp_path
):
    fleet = Fleet(network, tmp_path, robots=1, profile=profile.folder, use_composition="true")
    fleet.await_model(photo("cup"))
    gear = fleet.discovered(0, photo("gear"))["class_id"]
    time.sleep(DISCOVERY_TIMEOUT)  # Two that start together both end.

    arguments = {"role": "manager", "namespace": "fleet", "profile": profile.folder}
    assert network.add().agent(tmp_path / "second", **arguments).wait(60) == 2

    assert "runs in the namespace /fleet" in (tmp_path / "second/log").read_text()
    assert fleet.discovered(0, photo("hinge"))["class_id"] == gear + 1


def test_the_shipped_dds_configurations_keep_to_loopback_when_told_to(network, profile, tmp_path):
    host = network.add()
    Image.fromarray(picture("cup", 0, (640, 480))).save(tmp_path / "cup.png")
    local = {name: value for name, value in os.environ.items() if name.startswith("ROS_")}
    replay = [f"profile:={profile.folder}", f"source:={tmp_path}/cup.png", "role:=robot"]
    host.run("""nft 'add table ip t; add chain ip t c {type filter hook output priority 0;};
        add rule ip t c oifname != "lo" counter'""")

    assert host.start(OWL, "run", *replay, environment=local).wait() == 0

    host.run("nft list chain ip t c | grep 'counter packets 0 '")


def test_the_nodes_run_a_copied_profile_without_torch_or_a_network(
    network, built_in_folder, photo, tmp_path
):
    copied = shutil.copytree(built_in_folder, tmp_path / "copied")
    (missing := tmp_path / "missing").mkdir()
    for name in ("torch", "torchvision", "timm", "transformers", "huggingface_hub"):
        (missing / f"{name}.py").write_text("raise ImportError")
    bare = {"PYTHONPATH": str(missing), "HF_HOME": str(missing)}
    replay = (f"profile:={copied}", f"source:={photo('cup')}", "lock_step:=true")

    agent = network.add().start(OWL, "run", *replay, environment=bare, stdout=subprocess.PIPE)

    assert b"of which 1 were labelled" in agent.communicate()[0]
