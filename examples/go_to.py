#!/usr/bin/env python3
"""An example node that sends Nav2 to a mapped object: `ros2 run owl_ros go_to red mug`."""

import math
import sys
import time
from collections.abc import Callable

import rclpy
from geometry_msgs.msg import Point, Pose, PoseStamped, Quaternion
from rclpy.node import Node
from rclpy.utilities import remove_ros_args

from owl_ros.msg import MappedObject
from owl_ros.srv import FindObjects


class GoTo(Node):
    """Looks an object up in the agent's map, and publishes a goal in front of it."""

    def __init__(self) -> None:
        super().__init__("go_to")
        self.min_score = self.declare_parameter("min_score", 0.5).value
        self.standoff = self.declare_parameter("standoff", 0.6).value  # Metres
        self.timeout = self.declare_parameter("timeout", 10.0).value  # Seconds, for each wait
        self.finder = self.create_client(FindObjects, "owl/find_objects")
        self.goals = self.create_publisher(PoseStamped, "goal_pose", 1)

    def go_to(self, text: str) -> None:
        self.wait(self.finder.service_is_ready, "no agent serves find_objects. Is it running?")
        request = FindObjects.Request(text=text, min_score=self.min_score, max_results=1)
        future = self.finder.call_async(request)
        self.wait(future.done, "the agent did not answer")
        if not (found := future.result()).success:
            sys.exit(found.message)
        if not found.objects:
            sys.exit(f'nothing in the map matches "{text}" with a score of {self.min_score}')
        target = found.objects[0]
        goal = PoseStamped(pose=in_front_of(target, self.standoff))
        goal.header.frame_id = found.header.frame_id  # Without a stamp, the newest TF applies.

        self.wait(self.goals.get_subscription_count, "nothing listens on goal_pose. Is Nav2 up?")
        # Nav2's subscription may be best effort: let it find this node, and then get the goal.
        time.sleep(1)
        self.goals.publish(goal)
        time.sleep(1)
        self.get_logger().info(f"Going to {target.name}, object {target.object_id}")

    def wait(self, condition: Callable[[], object], failure: str) -> None:
        deadline = time.monotonic() + self.timeout
        while not condition():
            if time.monotonic() > deadline:
                sys.exit(f"after {self.timeout:g} s, {failure}")
            rclpy.spin_once(self, timeout_sec=0.1)


def in_front_of(target: MappedObject, standoff: float) -> Pose:
    """A pose at z = 0 that faces the object from where it was seen, `standoff` m from its edge."""
    at, size = target.position, target.extent
    yaw = math.atan2(at.y - target.seen_from.y, at.x - target.seen_from.x)
    dx, dy = math.cos(yaw), math.sin(yaw)
    distance = (abs(dx) * size.x + abs(dy) * size.y) / 2 + standoff
    return Pose(
        position=Point(x=at.x - distance * dx, y=at.y - distance * dy),
        orientation=Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2)),
    )


if __name__ == "__main__":
    if not (words := " ".join(remove_ros_args()[1:]).strip()):
        sys.exit("usage: go_to NAME OR DESCRIPTION [--ros-args -p standoff:=0.6]")
    rclpy.init()
    try:
        GoTo().go_to(words)
    except KeyboardInterrupt:
        pass
    except Exception:
        if rclpy.ok():  # Ctrl-C raises one of several errors, depending on when it comes.
            raise
    finally:
        rclpy.try_shutdown()
