"""For the demo, tests and benchmarks, which must not meet a robot on the network."""

import os


def isolate_dds() -> None:
    """Keeps this process and its children on loopback, in a domain of their own."""
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY"):
        os.environ.pop(name, None)
    for name in (
        "FASTRTPS_DEFAULT_PROFILES_FILE",
        "FASTDDS_DEFAULT_PROFILES_FILE",
        "CYCLONEDDS_URI",
    ):
        os.environ.pop(name, None)  # These files may name peers too.
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    # Above 101, a domain's ports are among those that Linux hands out at random.
    os.environ["ROS_DOMAIN_ID"] = str(60 + os.getpid() % 40)
