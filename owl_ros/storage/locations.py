"""Where files go when the user names no place."""

import os
import re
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


def migrated_state(state: Path, fingerprint: str) -> Path:
    """Where a memory goes for the profile with this fingerprint: beside it, as NAME.FINGERPRINT.db.

    A default state file, which has its fingerprint for a name, goes to that profile's default.
    """
    stem = re.sub(r"(^|\.)[0-9a-f]{16}$", "", state.stem)
    return state.with_name(
        f"{stem}.{fingerprint}{state.suffix or '.db'}".removeprefix("." * (not stem))
    )


def migrations_of(state: Path) -> list[Path]:
    """The files beside it that are named as its migrations would be."""
    return [
        other
        for other in sorted(state.parent.glob("*"))
        if re.search(r"\.[0-9a-f]{16}$", other.stem)
        and other == migrated_state(state, other.stem[-16:])
    ]


def pause_file(state: Path) -> Path:
    return state.with_name(f"{state.name}.paused")


def model_cache(state: Path) -> Path:
    return state.with_name(f"{state.name}.model")
