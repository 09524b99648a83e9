"""`owl classes`: the commands that list, edit and teach classes."""

from owl_ros.cli.classes import backups, editing, teaching
from owl_ros.cli.classes.common import app, show_result

__all__ = ["app", "backups", "editing", "show_result", "teaching"]  # The modules add the commands.
