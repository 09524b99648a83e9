"""What the commands of `owl classes` share. `cli/target.py` finds their agent or file."""

import json
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from owl_ros.terminal import console

if TYPE_CHECKING:
    from owl_ros.pipeline.admin.requests import AdminResult, ClassAdmin

app = Typer(
    help="List and edit the learned classes, of a running agent or in a state file.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

NewProfile = Annotated[
    str, Option("--profile", help="The profile, needed for a new file. [default: the file's last]")
]
ClassId = Annotated[int, Argument(metavar="ID")]


def open_admin(
    state: Path | None, namespace: str, profile: str = ""
) -> "AbstractContextManager[ClassAdmin]":
    """Calls `target.open_admin`, which is imported late because it loads ROS."""
    from owl_ros.cli import target

    return target.open_admin(state, namespace, profile)


def show_result(result: "AdminResult", as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(result)))
    else:
        console().print(result.message)
