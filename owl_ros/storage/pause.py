"""Stores whether an operator has paused all of a robot's work.

It is a file of its own on the robot, because that may have no manager and no state file.
"""

import os
from pathlib import Path

from owl_ros.errors import StateError, describe


class PauseFile:
    """An empty file that exists while the robot is paused."""

    def __init__(self, path: Path) -> None:
        self._path = path.expanduser()

    def is_set(self) -> bool:
        return self._path.exists()

    def set(self, paused: bool) -> None:
        """Creates or deletes the file. Once this returns, the change survives a power cut."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if paused:
                self._path.touch()
            else:
                self._path.unlink(missing_ok=True)
            folder = os.open(self._path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        except OSError as error:
            raise StateError(f"{self._path} cannot be changed: {describe(error)}") from None
