"""Where files go when the user names no place."""

import os
from pathlib import Path


def home() -> Path:
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "owl_ros"


def built_in_profile(name: str) -> Path:
    return home() / "profiles" / name


def engine_cache(fingerprint: str) -> Path:
    return home() / "engines" / fingerprint


def state_folder(namespace: str) -> Path:
    return home() / "states" / (namespace.strip("/").replace("/", ".") or "-")


def state_file(namespace: str, fingerprint: str) -> Path:
    return state_folder(namespace) / f"{fingerprint}.db"


def pause_file(state: Path) -> Path:
    return state.with_name(f"{state.name}.paused")


def model_cache(state: Path) -> Path:
    return state.with_name(f"{state.name}.model")
