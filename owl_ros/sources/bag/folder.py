"""Finds the files of a bag. It needs no metadata.yaml, since a killed recorder writes none."""

import re
from pathlib import Path, PurePath

from natsort import natsorted

from owl_ros.documents import read_yaml
from owl_ros.errors import describe
from owl_ros.sources.folder import is_hidden
from owl_ros.sources.frame import Warn

SUFFIXES = (".mcap", ".db3", ".bag")
_METADATA = "metadata.yaml"
# A recording's name, a split's number, and how it was left: still open, or compressed
_NAME = re.compile(r"(.*?)(_\d+)?\.(mcap|db3|bag)(\.active|\.zstd?)?", re.IGNORECASE)


def storage_files(path: Path, warn: Warn) -> list[Path]:
    """A bag's files, in order. Empty if `path` is not a bag."""
    if path.name == _METADATA:
        path = path.parent
    if not path.is_dir():
        return [path] if _NAME.fullmatch(path.name) else []
    parts: dict[str, Path] = {}
    files = (file for file in path.iterdir() if file.is_file() and not is_hidden(file.name))
    for file in natsorted(files, key=str):
        if _NAME.fullmatch(file.name):  # A file comes before its unfinished compressed copy.
            parts.setdefault(_split(file.name), file)
    listed = _listed(path / _METADATA, warn) if parts and (path / _METADATA).exists() else []
    own = {name for name in parts if _recording(name) in map(_recording, listed)}
    if not own:  # The files have been renamed.
        return list(parts.values())
    if missing := [name for name in listed if _split(name) not in parts]:
        warn(f"{path} lacks {', '.join(missing)}, which its {_METADATA} lists. The rest is read.")
    if others := [file.name for name, file in parts.items() if name not in own]:
        warn(f"passed over {', '.join(others)} in {path}, which its {_METADATA} does not list")
    return [file for name, file in parts.items() if name in own]


def _listed(metadata: Path, warn: Warn) -> list[str]:
    """The names of the files that the metadata lists."""
    try:
        content = read_yaml(metadata, as_text=True)["rosbag2_bagfile_information"]
        return [PurePath(name).name for name in content["relative_file_paths"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        warn(f"{metadata} is damaged, so the bag is read without it: {describe(error)}")
        return []


def _split(name: str) -> str:
    return re.sub(r"\.(active|zstd?)$", "", name)


def _recording(name: str) -> str:
    return match[1] if (match := _NAME.fullmatch(name)) else name
