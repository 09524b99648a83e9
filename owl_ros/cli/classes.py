"""`owl classes`: the commands that list and edit classes. `target.py` finds the agent or file."""

import json
import sys
from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.table import Table
from typer import Argument, Option, Typer

from owl_ros.cli.options import Json
from owl_ros.cli.validation import choices
from owl_ros.errors import RequestError
from owl_ros.terminal import console, fail, note

if TYPE_CHECKING:
    from owl_ros.learning.memory.records import ClassRecord
    from owl_ros.pipeline.admin.class_admin import AdminResult, ClassAdmin

app = Typer(
    help="List and edit the learned classes, of a running agent or in a state file.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

State = Annotated[Path | None, Option(help="The state file. [default: the namespace's]")]
Namespace = Annotated[str, Option(help="The agent's namespace, or in a fleet the manager's.")]
NewProfile = Annotated[
    str, Option("--profile", help="The profile, needed for a new file. [default: the file's last]")
]
ClassId = Annotated[int, Argument(metavar="ID")]
AllWork = Annotated[bool, Option("--all", help="Inference too, and so all labels.")]


@app.command("list")
def list_(
    state: State = None,
    namespace: Namespace = "owl",
    all_: Annotated[bool, Option("--all", help="Include ids that are no longer in use.")] = False,
    as_json: Json = False,
) -> None:
    """List the discovered classes, and count the known ones. --json lists both."""
    from owl_ros.cli.target import read_classes

    records, origin = read_classes(state, namespace)
    rows = [row for row in map(_row, records) if all_ or row["status"] == "active"]
    if as_json:
        print(json.dumps(rows))
        return
    suggested = ["suggested_name"] * any(row["suggested_name"] for row in rows)
    columns = ["class_id", "kind", "name", *suggested, *["status"] * all_, "sightings", "robot"]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        if (row["kind"], row["status"]) != ("known", "active"):
            table.add_row(*(str(row[column]) for column in columns))
    if table.rows:
        console().print(table)
    in_use = Counter(row["kind"] for row in rows if row["status"] == "active")
    note(f"{in_use['discovered']} discovered and {in_use['known']} known classes in {origin}")


@app.command()
def teach(
    name: Annotated[str, Argument(help="The class's name.")],
    photos: Annotated[list[Path] | None, Argument(help="Pictures, or folders of them.")] = None,
    track: Annotated[int, Option(min=0, max=2**32 - 1, help="Teach this track_id.")] = 0,
    add: Annotated[bool, Option("--add", help="Add examples to the class of this name.")] = False,
    robot: Annotated[str, Option(help="Which robot's view, if there are several.")] = "",
    camera: Annotated[str, Option(help="Which image topic, if there are several.")] = "",
    state: State = None,
    namespace: Namespace = "owl",
    profile: NewProfile = "",
    as_json: Json = False,
) -> None:
    """Create a class from photos, from a track, or else from what the camera sees now."""
    from owl_ros.pipeline.admin.class_admin import TeachRequest
    from owl_ros.pipeline.admin.teaching import read_photos

    if photos and track:
        raise RequestError("give photos or --track, not both")
    request = TeachRequest(name, add, read_photos(photos or []), track, robot, camera)
    with _admin(state, namespace, profile) as admin:
        _show(admin.teach(request), as_json)


@app.command()
def rename(
    class_id: ClassId,
    name: str,
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Name a class. The learner then never merges it away, splits it or retires it."""
    with _admin(state, namespace) as admin:
        _show(admin.rename(class_id, name), as_json)


@app.command()
def merge(
    class_ids: Annotated[list[int], Argument(metavar="ID...")],
    into: Annotated[int | None, Option(help="The id to keep. [default: the last]")] = None,
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Merge several classes into one."""
    with _admin(state, namespace) as admin:
        _show(admin.merge(class_ids, class_ids[-1] if into is None else into), as_json)


@app.command()
def forget(
    class_id: ClassId, state: State = None, namespace: Namespace = "owl", as_json: Json = False
) -> None:
    """Erase a class, with its exemplars and pictures."""
    with _admin(state, namespace) as admin:
        _show(admin.forget(class_id), as_json)


@app.command()
def export(
    file: Annotated[Path, Argument(help="A file, or for coco a folder. - is standard output.")],
    class_ids: Annotated[list[int] | None, Argument(metavar="[ID]...")] = None,
    form: Annotated[
        str, Option("--format", help="owl (for another robot) or coco (for `owl fit`).")
    ] = "owl",
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Export some classes, or all: for another robot to import, or as a data set with boxes."""
    from owl_ros.pipeline.admin.class_admin import AdminResult
    from owl_ros.storage import coco_export, exchange

    is_coco = choices("--format", [form.lower()], ("owl", "coco")) == ["coco"]
    if is_coco:
        coco_export.check_empty(file.expanduser())
    with _admin(state, namespace) as admin:
        data = (admin.export_coco if is_coco else admin.export)(class_ids or [])
    if str(file) == "-":
        sys.stdout.buffer.write(data)
    else:
        (coco_export if is_coco else exchange).write(file.expanduser(), data)
        _show(AdminResult(f"wrote {file}"), as_json)


@app.command("import")
def import_(
    file: Annotated[Path, Argument(help="A file from `owl classes export`.")],
    state: State = None,
    namespace: Namespace = "owl",
    profile: NewProfile = "",
    as_json: Json = False,
) -> None:
    """Add another robot's classes, under new ids."""
    from owl_ros.storage import exchange

    data = exchange.read(file.expanduser())
    with _admin(state, namespace, profile) as admin:
        _show(admin.import_classes(data), as_json)


@app.command()
def migrate(
    state: State = None,
    namespace: Namespace = "owl",
    profile: Annotated[
        str, Option(help="The profile to move to, of the same mode. [default: the newest built-in]")
    ] = "",
    as_json: Json = False,
) -> None:
    """Convert a stopped agent's state file to another profile. The old file is not changed."""
    from owl_ros.cli.target import file_to_migrate
    from owl_ros.pipeline.admin import migration

    old = file_to_migrate(state, namespace)
    try:
        done = migration.migrate(old, profile)
    except KeyboardInterrupt:
        fail(f"the migration was interrupted. {old} is whole and still in use: run this again.")
        raise
    again = [{**_row(record), "why": why} for record, why in done.teach_again]
    if as_json:
        print(json.dumps({"state": str(done.state), "classes": done.classes, "teach_again": again}))
        return
    how = f"with profile:={profile}" if profile else "as before"
    console().print(f"Carried {done.classes} classes over to {done.state}. Start {how} to use it.")
    for row in again:
        console().print(f'Teach class {row["class_id"]} "{row["name"]}" again: {row["why"]}.')


@app.command()
def pause(
    all_: AllWork = False,
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Stop learning until `resume`, even across restarts. Labelling continues."""
    with _admin(state, namespace) as admin:
        _show(admin.enable(False) if all_ else admin.enable_learning(False), as_json)


@app.command()
def resume(
    all_: AllWork = False,
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Undo `pause`, or with --all, `pause --all`."""
    with _admin(state, namespace) as admin:
        _show(admin.enable(True) if all_ else admin.enable_learning(True), as_json)


def _admin(
    state: Path | None, namespace: str, profile: str = ""
) -> "AbstractContextManager[ClassAdmin]":
    """Calls `open_admin`, which is imported late because it loads ROS."""
    from owl_ros.cli.target import open_admin

    return open_admin(state, namespace, profile)


def _show(result: "AdminResult", as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(result)))
    else:
        console().print(result.message)


def _row(record: "ClassRecord") -> dict[str, Any]:
    """A class as `owl classes list --json` prints it. Times are in seconds."""
    return {
        "class_id": record.class_id,
        "kind": record.kind.name.lower(),
        "name": record.name,
        "suggested_name": record.suggested_name,
        "status": record.status.name.lower(),
        "merged_into": record.merged_into,
        "named": record.named,
        "taught": record.taught,
        "sightings": record.sightings,
        "first_seen": record.first_seen / 1e9,
        "last_seen": record.last_seen / 1e9,
        "robot": record.robot,
    }
