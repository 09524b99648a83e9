"""A small disk that can be filled. Mounting it needs root."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from owl_ros.storage.state import list_classes
from support.command import OWL


class Disk:
    """It has so many megabytes, which only this object's processes see."""

    def __init__(self, folder, megabytes=4):
        folder.mkdir()
        script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && echo up && exec cat'
        command = ["unshare", "--mount", "sh", "-c", script, folder]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.mounted = self._holder.stdout.readline() == b"up\n"
        self.inside, self.outside = folder, Path(f"/proc/{self._holder.pid}/root{folder}")
        self.enter = ("nsenter", "--target", str(self._holder.pid), "--mount")
        self.run = (*self.enter, "env", f"ROS_HOME={folder}", OWL, "run")

    def fill(self):
        """Takes all the space that is free now."""
        with suppress(OSError), (self.outside / "ballast").open("ab") as ballast:
            ballast.write(bytes(shutil.disk_usage(self.outside).free))

    def remount(self, how):
        subprocess.run([*self.enter, "mount", "-o", f"remount,{how}", self.inside], check=True)

    def classes(self, scratch):
        return list_classes(Path(shutil.copy(self.outside / "s.db", scratch)))

    def close(self):
        self._holder.communicate()
