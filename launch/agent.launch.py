"""Launches the open-world agent. `--show-args` lists its arguments, which `owl run` takes too."""

import difflib
import shlex
import sys
from collections.abc import Callable
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    GroupAction,
    OpaqueFunction,
    TimerAction,
)
from launch.events import Shutdown
from launch.logging import get_logger
from launch_ros.actions import Node

from owl_ros.errors import OwlError
from owl_ros.nodes.launch.plan import Plan, Process, make_plan
from owl_ros.nodes.launch.restarts import RESTART_DELAY, RestartPolicy
from owl_ros.settings import ARGUMENTS


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(
            name,
            default_value=settings.default_text(name),
            description=settings.model_fields[name].description,
        )
        for name, settings in ARGUMENTS.items()
    ]
    # The nodes start before the declarations fill in defaults, which would override params_file.
    return LaunchDescription([GroupAction([OpaqueFunction(function=_nodes), *declarations])])


def _nodes(context: LaunchContext) -> list[Node]:
    """Plans the agent from the launch arguments that were given, and returns its Node actions."""
    given = context.launch_configurations
    # An including launch file's own arguments are here too, so an unknown name is no error.
    for name in given.keys() - ARGUMENTS.keys():
        for close in difflib.get_close_matches(name, ARGUMENTS, n=1, cutoff=0.8):
            get_logger("owl_ros").warning(f"there is no argument {name!r}. Did you mean {close}?")
    plan = make_plan({name: given[name] for name in ARGUMENTS if name in given})
    try:
        plan.prepare()
    except KeyboardInterrupt:
        return []
    configurations, environment = dict(given), dict(context.environment)

    def restore(later: LaunchContext) -> None:
        """Restores this launch's configurations and environment before a restart.

        A restart runs outside the including file's groups, and would otherwise lose their namespace
        and remappings.
        """
        later.launch_configurations.update(configurations)
        later.environment.update(environment)

    return [_node(plan, process, RestartPolicy(), restore) for process in plan.processes]


def _node(plan: Plan, process: Process, restarts: RestartPolicy, restore: Callable) -> Node:
    """The action for one process. A crash restarts it, and any other exit ends the launch.

    It does not use `respawn`, which would also restart a finished replay and a refused start.
    """

    def on_exit(event: Any, context: LaunchContext) -> list[Any]:
        code, name = event.returncode, process.executable
        if context.is_shutdown:
            return []
        if not code:
            return [EmitEvent(event=Shutdown(reason=f"{name} has finished"))]
        restart, message = False, f"the {name} has stopped. Its last message says why."
        if restarts.is_crash(code):
            restart, message = restarts.on_crash(name, code)
        if not restart:  # Raising is the one way to make `ros2 launch` itself fail.
            raise OwlError(message)
        get_logger("owl_ros").warning(message)
        actions = [OpaqueFunction(function=restore), _node(plan, process, restarts, restore)]
        return [TimerAction(period=RESTART_DELAY, actions=[GroupAction(actions)])]

    return Node(
        package="owl_ros",
        executable=process.executable,
        exec_name=process.executable,
        namespace=plan.namespace,
        arguments=process.arguments,
        ros_arguments=process.ros_arguments,
        prefix=shlex.quote(sys.executable),  # This Python has the libraries; PATH's may not.
        additional_env=dict(process.environment),
        output="screen",
        sigterm_timeout="20",  # A round of learning is finished and saved first.
        on_exit=on_exit,
    )
