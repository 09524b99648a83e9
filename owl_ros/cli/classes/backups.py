"""The commands of `owl classes` that back a state file up, and restore it."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from owl_ros.cli.classes.common import app, show_result
from owl_ros.cli.options import Json, Namespace, State


@app.command()
def backup(
    file: Annotated[Path, Argument(help="The copy to write.")],
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Write a consistent copy of the classes and the map, also while the agent runs."""
    from owl_ros.cli.target import file_in_use
    from owl_ros.pipeline.admin.requests import AdminResult
    from owl_ros.storage.backup import back_up

    back_up(path := file_in_use(state, namespace), file.expanduser())
    show_result(AdminResult(f"wrote {file}, a backup of {path}"), as_json)


@app.command()
def restore(
    file: Annotated[Path, Argument(help="A backup, or any other copy of a state file.")],
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Make a backup the state file of a stopped agent, under a new UUID. The old file is kept."""
    from owl_ros.cli.target import file_to_restore
    from owl_ros.pipeline.admin.requests import AdminResult
    from owl_ros.storage import backup

    path = file_to_restore(file.expanduser(), state, namespace)
    kept = backup.restore(file.expanduser(), path)
    note = f". What it held before is in {kept}" if kept else ""
    show_result(AdminResult(f"restored {file} to {path}{note}"), as_json)
