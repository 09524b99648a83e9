"""The example that turns a name into a Nav2 goal."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from rclpy.qos import qos_profile_system_default

from owl_ros.pipeline.offline import label_source
from support import room
from support.ros import PATIENCE, eventually

SCRIPT = Path(__file__).parents[2] / "examples/go_to.py"


def test_go_to_sends_a_goal_that_faces_the_object_or_says_why_not(
    start, probe, calibrated_profile, tmp_path
):
    bag = room.write(tmp_path / "bag", room.pan({"cup": room.Prop(-0.6), "key": room.Prop(0.6)}))
    settings = {"profile": str(calibrated_profile.folder), "state": str(tmp_path / "s.db")}
    list(label_source(bag, settings | room.SETTINGS, pytest.fail))
    agent = start(**settings, **room.SETTINGS, use_composition="true")
    agent.await_manager()

    def go_to(text, timeout=PATIENCE):
        remapping = f"owl/find_objects:={agent.namespace}/find_objects"
        options = ["--ros-args", "-r", remapping, "-p", f"timeout:={timeout:.1f}"]
        result = subprocess.run(
            [sys.executable, SCRIPT, text, *options], capture_output=True, text=True
        )
        assert "Traceback" not in result.stderr
        return result.returncode, result.stderr

    assert go_to("cup", 5) == (1, "after 5 s, nothing listens on goal_pose. Is Nav2 up?\n")
    goals = probe.listen(PoseStamped, "/goal_pose", qos_profile_system_default)  # As Nav2 does
    assert go_to("piano") == (1, 'nothing in the map matches "piano" with a score of 0.5\n')
    assert go_to("cup")[0] == 0

    [goal] = eventually(lambda: goals)
    at, turn = goal.pose.position, goal.pose.orientation
    to_cup = np.subtract((-0.6, 2), (at.x, at.y))
    assert (goal.header.frame_id, at.z) == ("map", 0)
    assert 0.6 < np.linalg.norm(to_cup) < 0.75 and at.x > -0.6 and at.y < 2
    assert 2 * math.atan2(turn.z, turn.w) == pytest.approx(math.atan2(*to_cup[::-1]), abs=0.03)
