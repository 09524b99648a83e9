"""Isolates DDS for the demo, tests and benchmarks, which must not reach a robot on the network."""

import os

from owl_ros.nodes.launch.dds import middleware

# Variables that may name other hosts, directly or in a file
_PEERS = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER")
_DDS_FILES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "CYCLONEDDS_URI")


def isolate_dds() -> None:
    """Keeps this process and its children on loopback, in a domain of their own."""
    for name in (*_PEERS, *_DDS_FILES, "ROS_LOCALHOST_ONLY"):
        os.environ.pop(name, None)
    if middleware() not in ("fastrtps", "cyclonedds"):  # Only these obey the discovery range.
        os.environ["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    # Above 101, a domain's ports are among those that Linux hands out at random.
    os.environ["ROS_DOMAIN_ID"] = str(60 + os.getpid() % 40)
