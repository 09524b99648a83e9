"""A classifier's copy on disk of the newest model: a line with the fingerprint, then the model.

It holds no pictures, and may be deleted at any time.
"""

import os
from pathlib import Path

from owl_ros.documents import Limit, read_bytes
from owl_ros.errors import DataError
from owl_ros.learning.model import Snapshot

_LIMIT = Limit(135)  # The largest model that a classifier accepts


def read(path: Path, fingerprint: str) -> Snapshot | None:
    """Loads the model, or gives None if there is no file. Raises DataError if it is unusable."""
    try:
        first_line, _, data = read_bytes(path, _LIMIT).partition(b"\n")
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise DataError(str(error)) from None
    if first_line != fingerprint.encode():
        raise DataError("it is not a model of this embedding space")
    return Snapshot.from_bytes(data)


def owner(path: Path) -> str:
    """Reads the fingerprint of the cached model. It is empty if the file cannot be read."""
    try:
        with path.open("rb") as file:
            return file.readline(100).strip().decode(errors="replace")
    except OSError:
        return ""


def write(path: Path, fingerprint: str, snapshot: Snapshot) -> None:
    """Replaces the cached model atomically."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(b"\n".join([fingerprint.encode(), snapshot.to_bytes()]))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
