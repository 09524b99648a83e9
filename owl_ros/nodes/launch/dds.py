"""Chooses which of the shipped Fast DDS configurations a process loads."""

import os
from pathlib import Path

from owl_ros.nodes.launch.installed import installed

VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_USER_VARIABLES = (VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")


def dds_environment(fleet: bool = False) -> dict[str, str]:
    """The environment that selects config/fastdds.xml, or with `fleet` fastdds_fleet.xml.

    It is empty if the user has configured Fast DDS. Other middlewares ignore the variable.
    """
    if any(map(os.environ.get, _USER_VARIABLES)) or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        return {}
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1":  # Humble restricts only its own transports.
        return {}
    return {VARIABLE: installed(f"share/owl_ros/config/fastdds{'_fleet' * fleet}.xml")}
