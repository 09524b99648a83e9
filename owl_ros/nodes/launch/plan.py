"""Turns `name:=value` arguments into the processes to start, for the launch file and `owl run`."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from owl_ros import settings
from owl_ros.console.access import Access
from owl_ros.errors import INTERRUPTED, ProfileError, SettingError
from owl_ros.evaluation.protocol import BATCH
from owl_ros.learning.learners import learner_type
from owl_ros.nodes.launch.dds import dds_environment
from owl_ros.nodes.launch.installed import installed
from owl_ros.nodes.launch.params_file import read_params_file
from owl_ros.nodes.launch.process import OUTLAST_REPLAY, REPLAYED
from owl_ros.pipeline.profiles import check_masks_and_map, missing_builds
from owl_ros.pipeline.segmenter import needs_segmenter
from owl_ros.pipeline.upgrade import resolve
from owl_ros.settings import ExtractorSettings, LaunchSettings, ManagerSettings, ReplaySettings
from owl_ros.sources import check_exists, implied_by_bag
from owl_ros.sources.frame import Warn
from owl_ros.storage import locations
from owl_ros.terminal import warn

_ROLES = {  # The nodes that each `role` runs
    "all": ["extractor", "classifier", "manager"],
    "robot": ["extractor", "classifier"],
    "manager": ["manager"],
}
_REPLAY_ONLY = ("rate", "loop", "lock_step", "protocol", "seed")


@dataclass(frozen=True)
class Process:
    """One process of the agent.

    Attributes:
        executable: Its file name in lib/owl_ros: a node's name, or `agent` for several nodes.
        arguments: For `agent`, the names of its nodes.
        ros_arguments: What follows `--ros-args`: the log level and the parameters.
        environment: Variables to add to the inherited ones.
    """

    executable: str
    arguments: Sequence[str]
    ros_arguments: Sequence[str]
    environment: Mapping[str, str]


@dataclass(frozen=True)
class Plan:
    """Everything that is needed to start one agent.

    A process that crashes is restarted. When one ends in any other way, the agent ends.

    Attributes:
        profile: The name or path of the profile that the nodes load.
        warnings: For `prepare` to print.
        builds: The built-in profile and the network for masks, if needed and not built yet.
    """

    namespace: str
    processes: Sequence[Process]
    profile: str
    warnings: Sequence[str] = ()
    builds: Sequence[str] = ()

    def prepare(self) -> None:
        """Prints the warnings, and builds what the nodes need. Call it before starting.

        That way each is built only once, and where its progress bar can be seen.
        """
        for warning in self.warnings:
            warn(warning)
        for name in self.builds:
            # In a process of its own, or torch's memory would stay for as long as the agent runs.
            build = [sys.executable, executable_path("owl"), "profile", "build", name]
            if (code := _call(build)) in (INTERRUPTED, -signal.SIGINT):
                raise KeyboardInterrupt
            if code:
                raise ProfileError(f"the agent cannot start without the profile {name}")


def _call(command: Sequence[str]) -> int:
    """Runs a command, and passes on to it a signal that would end this process."""
    with subprocess.Popen(command, preexec_fn=os.setpgrp) as child:  # It gets Ctrl-C only once.
        ending = signal.SIGINT, signal.SIGTERM
        handlers = [signal.signal(n, lambda *_: child.send_signal(signal.SIGINT)) for n in ending]
        try:
            return child.wait()
        finally:
            for number, handler in zip(ending, handlers, strict=True):
                signal.signal(number, handler)


def executable_path(name: str) -> str:
    return installed(f"lib/owl_ros/{name}")


def make_plan(arguments: Mapping[str, Any]) -> Plan:
    """Validates the launch arguments, and plans the processes.

    Everything that can be refused without loading anything is refused here. An argument overrides
    `params_file`, which overrides the defaults that other settings imply.
    """
    warnings: list[str] = []
    values = _with_params_file(arguments, warnings.append)
    launch = LaunchSettings.pick(values)
    learner_type(ManagerSettings.pick(values).learner)  # Refuses an unknown learner.
    nodes = list(_ROLES[launch.role])
    if _check_replay(values, launch):
        nodes.append("replay")
    if launch.console:
        Access.of(settings.ConsoleSettings.pick(values))  # Refuses a missing or weak token.
        nodes.append("console")
    elif unused := [name for name in values if name.startswith("console_")]:
        raise SettingError(
            f"{unused[0]} says how to serve the console, but there is no console:=true"
        )
    values = resolve(values, launch.namespace, warnings.append)
    values = _implied_defaults(values, launch) | values
    extractor = ExtractorSettings.pick(values)
    extractor.depth_topics()  # Refuses inconsistent depth settings.
    check_masks_and_map(extractor)
    by_node = {node: settings_type.pick(values) for node, settings_type in settings.NODES.items()}

    def process(executable: str, members: Sequence[str]) -> Process:
        parameters: dict[str, Any] = {"use_sim_time": launch.use_sim_time}
        for member in members:
            parameters |= by_node[member].model_dump(mode="json", exclude_unset=True)
        ros_arguments = ["--log-level", launch.log_level]
        for name, value in parameters.items():
            # JSON is YAML, and keeps "1" a string. ROS has no type for an empty list.
            text = json.dumps("" if value == [] else value, ensure_ascii=False)
            ros_arguments += ["-p", f"{name}:={text}"]
        # A process that carries images does without the fleet's DDS configuration. Images stay on
        # the robot, and would only be slowed by a network's small packets.
        fleet = launch.role != "all" and members != ["extractor"] and "replay" not in members
        environment = {"PYTHONUNBUFFERED": "1", **dds_environment(fleet)}
        if "replay" in nodes:
            environment[REPLAYED] = "1"
        if launch.console and "replay" in members:
            environment[OUTLAST_REPLAY] = "1"
        return Process(
            executable, members if executable == "agent" else [], ros_arguments, environment
        )

    groups = {"agent": nodes} if launch.use_composition else {node: [node] for node in nodes}
    processes = [process(executable, members) for executable, members in groups.items()]
    builds = missing_builds(
        extractor.profile_name, needs_segmenter(extractor) and "extractor" in nodes
    )
    return Plan(launch.namespace, processes, extractor.profile_name, warnings, builds)


def _with_params_file(arguments: Mapping[str, Any], warn: Warn) -> dict[str, Any]:
    """The arguments, on top of the values in their `params_file`.

    A value in the file that equals the default counts as unset, so `source` can still imply
    another.
    """
    launch = LaunchSettings.pick(arguments)
    if not launch.params_file:
        return dict(arguments)
    path, values = Path(launch.params_file).expanduser(), {}
    for name, value in read_params_file(path, launch.namespace, warn).items():
        default = settings.ARGUMENTS[name].model_fields[name].default
        if value != (list(default) if isinstance(default, tuple) else default):
            values[name] = value
    return values | dict(arguments)


def _check_replay(values: Mapping[str, Any], launch: LaunchSettings) -> bool:
    """Refuses inconsistent replay settings, and returns whether there is a source to replay."""
    replay, defaults = ReplaySettings.pick(values), ReplaySettings.parse({})
    if not replay.source:
        for name in _REPLAY_ONLY:
            if getattr(replay, name) != getattr(defaults, name):
                raise SettingError(f"{name} says how to replay, but there is no source:=")
    elif launch.role == "manager":
        raise SettingError("role:=manager runs no extractor, so it cannot take a source")
    else:
        check_exists(Path(replay.source).expanduser())
    return bool(replay.source)


def _implied_defaults(values: Mapping[str, Any], launch: LaunchSettings) -> dict[str, Any]:
    """The defaults that follow from other settings."""
    implied: dict[str, Any] = {}
    if values.get("source"):
        # A topic of its own keeps a live camera out of the replay.
        implied.update(image_topic=settings.REPLAY_TOPIC, image_reliability="reliable")
        implied.update(implied_by_bag(Path(values["source"]).expanduser(), values))
    if values.get("protocol"):
        implied.update(lock_step=True, learn_every=BATCH, track_similarity=1.0, min_sharpness=0.0)
    if launch.role == "robot":  # With manager_namespace set, replay does not wait for a manager.
        implied.update(manager_namespace=launch.namespace or "/")
    elif values.get("state"):
        state = Path(str(values["state"]))
        implied.update(model_cache=str(locations.model_cache(state)))
        implied.update(pause_file=str(locations.pause_file(state)))
    return implied
