"""Chooses which of the shipped Fast DDS configurations a process loads."""

import os
from pathlib import Path

from owl_ros.nodes.launch.installed import installed

VARIABLES = {2: "FASTRTPS_DEFAULT_PROFILES_FILE", 3: "FASTDDS_DEFAULT_PROFILES_FILE"}  # By version
_RMWS = ("rmw_fastrtps_cpp", "rmw_cyclonedds_cpp", "rmw_zenoh_cpp")  # ROS prefers the first.
_DEFAULT_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")


def middleware() -> str:
    """The RMW that ROS will use, by its short name: `fastrtps`, `cyclonedds`, `zenoh` and so on."""
    if not (name := os.environ.get("RMW_IMPLEMENTATION")):
        present = (rmw for rmw in _RMWS if _libraries(f"lib{rmw}.so"))
        name = next(present, _RMWS[0])
    return name.partition("_")[2].partition("_")[0]


def variable() -> str:
    """The variable that names Fast DDS's configuration. Version 3 has renamed it."""
    return VARIABLES[_version()]


def dds_environment(fleet: bool = False) -> dict[str, str]:
    """The environment that selects config/fastdds.xml, or with `fleet` fastdds_fleet.xml.

    It is empty if the user has configured Fast DDS. Other middlewares ignore the variable.
    """
    user_variables = (*VARIABLES.values(), "FASTDDS_BUILTIN_TRANSPORTS")
    if any(map(os.environ.get, user_variables)) or any(map(os.path.exists, _DEFAULT_FILES)):
        return {}
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1":  # Humble restricts only its own transports.
        return {}
    name = {2: "fastdds_fleet", 3: "fastdds3_fleet"}[_version()] if fleet else "fastdds"
    return {variable(): installed(f"share/owl_ros/config/{name}.xml")}


def _version() -> int:
    """The major version of Fast DDS, which renamed its library for 3."""
    return 3 if _libraries("libfastdds.so*") else 2


def _libraries(pattern: str) -> list[Path]:
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    return [path for folder in folders for path in sorted(Path(folder).glob(pattern))]
