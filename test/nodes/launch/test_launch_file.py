"""These need ROS 2's own command line, which PyPI does not have."""

import os
import shutil
import signal
import subprocess

import pytest

from support.ros import eventually, is_alive
from support.things import picture, write_stream

pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="`ros2 launch` is not installed")
LAUNCH = ("ros2", "launch", "owl_ros", "agent.launch.py")


def test_it_labels_and_ctrl_c_leaves_nothing(start, probe, tmp_path):
    (tmp_path / "p.yaml").write_text("extractor:\n  ros__parameters:\n    robot: from file\n")
    agent = start(command=LAUNCH, params_file=tmp_path / "p.yaml", lerner="ncm")

    labels = agent.show(probe.camera("/camera/image_raw"), picture("cup"))
    nodes = agent.children()
    os.killpg(agent.process.pid, signal.SIGINT)

    assert agent.finish() == 0
    assert (labels.robot, labels.labels[0].name) == ("from file", "cup")
    assert len(nodes) == 3
    assert not any(map(is_alive, nodes))
    assert "Did you mean learner?" in agent.log
    assert "ERROR" not in agent.log


@pytest.mark.parametrize("composed", ["false", "true"])
def test_it_ends_with_the_replay(start, tmp_path, composed):
    write_stream(tmp_path / "in", ["cup"], range(5))
    agent = start(
        command=LAUNCH, source=tmp_path / "in", lock_step="true", use_composition=composed
    )

    assert agent.finish() == 0
    eventually(lambda: len(agent.labels) == 5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"rate": "fast"}, "rate cannot be 'fast'"), ({"profile": "/nowhere"}, "is not a folder")],
)
def test_a_refusal_makes_it_fail(start, arguments, cause):
    agent = start(command=LAUNCH, **arguments)

    assert agent.finish() != 0
    assert cause in agent.log


def test_it_restarts_a_node_that_crashes_with_the_including_files_remapping(start, probe, tmp_path):
    (including := tmp_path / "robot.launch.xml").write_text(
        """<launch><group>
          <set_remap from="/camera/image_raw" to="/front"/>
          <set_parameter name="base_frame" value="base_link"/>
          <include file="$(find-pkg-share owl_ros)/launch/agent.launch.py"/>
        </group></launch>"""
    )
    agent, camera = start(command=("ros2", "launch", including)), probe.camera("/front")
    for _ in range(2):
        agent.show(camera, picture("cup"))
        agent.kill("extractor")

    assert agent.show(camera, picture("bolt")).labels[0].name == "bolt"
    assert agent.log.count("is restarted") == 2
    nodes = agent.children()
    os.killpg(agent.process.pid, signal.SIGINT)
    assert agent.finish() == 0
    assert not any(map(is_alive, nodes))


def test_a_dump_of_each_node_starts_the_agent_again(start, tmp_path):
    first = start(command=LAUNCH, learn_every=7)
    first.await_manager()
    with (tmp_path / "dump.yaml").open("w") as dump:
        for node in ("extractor", "classifier", "manager"):
            command = ["ros2", "param", "dump", "--no-daemon", "--spin-time", "3"]
            subprocess.run([*command, f"{first.namespace}/{node}"], stdout=dump, check=True)
    assert first.stop() == 0

    again = start(command=LAUNCH, namespace=first.namespace[1:], params_file=dump.name)

    assert again.get("manager", "learn_every") == 7
