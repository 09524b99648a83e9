"""Launches the open-world agent. `--show-args` lists its arguments, which `owl run` takes too.

It needs only what ROS brings. It starts one process, the supervisor, which checks the arguments,
starts the nodes, and restarts any that crashes or hangs. The nodes get the namespace, remappings
and parameters of an including launch file.
"""

import difflib
import json
import shlex
import sys
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, EmitEvent, GroupAction, OpaqueFunction
from launch.events import Shutdown
from launch.logging import get_logger
from launch_ros.actions import Node

# By name, each argument's default and description
ARGUMENTS = json.loads((Path(__file__).parents[1] / "config/arguments.json").read_bytes())


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    # The agent starts before the declarations fill in defaults, which would override params_file.
    return LaunchDescription([GroupAction([OpaqueFunction(function=_agent), *declarations])])


def _agent(context: LaunchContext) -> list[Node]:
    """The supervisor's action, with the launch arguments that were given."""
    given = context.launch_configurations
    # An including launch file's own arguments are here too, so an unknown name is no error.
    for name in given.keys() - ARGUMENTS.keys():
        for close in difflib.get_close_matches(name, ARGUMENTS, n=1, cutoff=0.8):
            get_logger("owl_ros").warning(f"there is no argument {name!r}. Did you mean {close}?")
    supervisor = Node(
        package="owl_ros",
        executable="supervisor",
        exec_name="owl_ros",
        namespace=given.get("namespace", ARGUMENTS["namespace"][0]),
        arguments=[f"{name}:={given[name]}" for name in ARGUMENTS if name in given],
        prefix=shlex.quote(sys.executable),  # This Python has ROS; PATH's may not.
        output="screen",
        sigterm_timeout="25",  # A round of learning is finished and saved first.
        on_exit=_on_exit,
    )
    return [supervisor]


def _on_exit(event: Any, context: LaunchContext) -> list[EmitEvent]:
    if event.returncode and not context.is_shutdown:
        # Raising is the one way to make `ros2 launch` itself fail.
        raise RuntimeError("the agent has stopped. Its last message says why.")
    return [] if context.is_shutdown else [EmitEvent(event=Shutdown(reason="the agent has ended"))]
