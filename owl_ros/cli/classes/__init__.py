"""`owl classes`: the commands that list, edit and teach classes."""

from owl_ros.cli.classes import editing, teaching
from owl_ros.cli.classes.common import app, show_result

__all__ = ["app", "editing", "show_result", "teaching"]  # The modules add the commands.
