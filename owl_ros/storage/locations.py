"""The default paths of profiles, state files and caches."""

import os
import re
from pathlib import Path


def home() -> Path:
    """The folder for all of them: `$ROS_HOME/owl_ros`, by default `~/.ros/owl_ros`."""
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "owl_ros"


def built_in_profile(name: str) -> Path:
    return home() / "profiles" / name


def engine_cache(fingerprint: str) -> Path:
    return home() / "engines" / fingerprint


def state_folder(namespace: str) -> Path:
    """The folder of a namespace's state files: `a.b` for `/a/b`, and `-` for the root."""
    return home() / "states" / (namespace.strip("/").replace("/", ".") or "-")


def state_file(namespace: str, fingerprint: str) -> Path:
    return state_folder(namespace) / f"{fingerprint}.db"


def migrated_state(state: Path, fingerprint: str) -> Path:
    """The path to which a state file is migrated, for the profile with this fingerprint.

    NAME.db gives NAME.FINGERPRINT.db in the same folder. A default state file, which is named by
    its fingerprint alone, gives the other profile's default state file.
    """
    stem = re.sub(r"(^|\.)[0-9a-f]{16}$", "", state.stem)
    name = f"{stem}.{fingerprint}" if stem else fingerprint
    return state.with_name(name + (state.suffix or ".db"))


def migrations_of(state: Path) -> list[Path]:
    """The files in a state file's folder that have a name which `migrated_state` would give."""
    others = (f for f in sorted(state.parent.glob("*")) if re.search(r"\.[0-9a-f]{16}$", f.stem))
    return [other for other in others if other == migrated_state(state, other.stem[-16:])]


def pause_file(state: Path) -> Path:
    return state.with_name(f"{state.name}.paused")


def model_cache(state: Path) -> Path:
    return state.with_name(f"{state.name}.model")
