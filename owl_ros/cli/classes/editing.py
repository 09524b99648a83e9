"""The commands of `owl classes` that list, edit and move whole classes."""

import json
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from rich.table import Table
from typer import Argument, Option

from owl_ros.cli.classes.common import ClassId, NewProfile, app, open_admin, show_result
from owl_ros.cli.options import Json, Namespace, State
from owl_ros.cli.validation import choices
from owl_ros.errors import RequestError
from owl_ros.terminal import console, fail, note

if TYPE_CHECKING:
    from owl_ros.learning.memory.records import ClassRecord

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
    flags = ["status"] * all_ + ["ignored"] * any(row["ignored"] for row in rows)
    columns = ["class_id", "kind", "name", *suggested, *flags, "sightings", "robot"]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        if (row["kind"], row["status"]) != ("known", "active"):
            table.add_row(*(str(row[column]) for column in columns))
    if table.rows:
        console().print(table)
    in_use = Counter(row["kind"] for row in rows if row["status"] == "active")
    note(f"{in_use['discovered']} discovered and {in_use['known']} known classes in {origin}")


@app.command()
def known(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="The new list.")] = None,
    reset: Annotated[bool, Option("--reset", help="Go back to the profile's own list.")] = False,
    state: State = None,
    namespace: Namespace = "owl",
    profile: NewProfile = "",
    as_json: Json = False,
) -> None:
    """Show the class list, or in objects mode set it. It is kept unless `classes:=` is given."""
    if names and reset:
        raise RequestError("give names or --reset, not both")
    with open_admin(state, namespace, profile) as admin:
        if names or reset:
            show_result(admin.set_class_list(names or []), as_json)
        else:
            class_list = admin.overview().class_list
            print(json.dumps(class_list) if as_json else "\n".join(class_list))


@app.command()
def rename(
    class_id: ClassId,
    name: str,
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Name a class. The learner then never merges it away, splits it or retires it."""
    with open_admin(state, namespace) as admin:
        show_result(admin.rename(class_id, name), as_json)


@app.command()
def merge(
    class_ids: Annotated[list[int], Argument(metavar="ID...")],
    into: Annotated[int | None, Option(help="The id to keep. [default: the last]")] = None,
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Merge several classes into one."""
    with open_admin(state, namespace) as admin:
        show_result(admin.merge(class_ids, class_ids[-1] if into is None else into), as_json)


@app.command()
def ignore(
    class_id: ClassId,
    off: Annotated[bool, Option("--off", help="Stop ignoring it.")] = False,
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Stop reporting, learning and mapping things like this class."""
    with open_admin(state, namespace) as admin:
        show_result(admin.ignore(class_id, not off), as_json)


@app.command()
def undo(
    list_only: Annotated[bool, Option("--list", help="Only list them, the newest first.")] = False,
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Undo the newest of the last ten actions. A forget cannot be undone."""
    with open_admin(state, namespace) as admin:
        if not list_only:
            show_result(admin.undo(), as_json)
        elif (actions := admin.overview().undo) or as_json:
            print(json.dumps(actions) if as_json else "\n".join(actions))
        else:
            note("there is nothing to undo")


@app.command()
def forget(
    class_id: ClassId, state: State = None, namespace: Namespace = "owl", as_json: Json = False
) -> None:
    """Erase a class for good, with its examples and pictures. It clears the undo history."""
    with open_admin(state, namespace) as admin:
        show_result(admin.forget(class_id), as_json)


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
    from owl_ros.pipeline.admin.requests import AdminResult
    from owl_ros.storage import coco_export, exchange

    is_coco = choices("--format", [form.lower()], ("owl", "coco")) == ["coco"]
    if is_coco:
        coco_export.check_empty(file.expanduser())
    with open_admin(state, namespace) as admin:
        data = (admin.export_coco if is_coco else admin.export)(class_ids or [])
    if str(file) == "-":
        sys.stdout.buffer.write(data)
    else:
        (coco_export if is_coco else exchange).write(file.expanduser(), data)
        show_result(AdminResult(f"wrote {file}"), as_json)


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
    with open_admin(state, namespace, profile) as admin:
        show_result(admin.import_classes(data), as_json)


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
    with open_admin(state, namespace) as admin:
        show_result(admin.enable(False) if all_ else admin.enable_learning(False), as_json)


@app.command()
def resume(
    all_: AllWork = False,
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Undo `pause`, or with --all, `pause --all`."""
    with open_admin(state, namespace) as admin:
        show_result(admin.enable(True) if all_ else admin.enable_learning(True), as_json)


def _row(record: "ClassRecord") -> dict[str, Any]:
    """A class as `owl classes list --json` prints it."""
    from owl_ros.perception.results import ClassInfo

    return asdict(ClassInfo.of(record))
