"""The commands of `owl classes` that give and take examples: teach, reject, examples, remove."""

import json
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.table import Table
from typer import Argument, Option, confirm

from owl_ros.cli.classes.common import ClassId, NewProfile, app, open_admin, show_result
from owl_ros.cli.options import Json, Namespace, State
from owl_ros.errors import RequestError
from owl_ros.terminal import console, note, progress, warn

if TYPE_CHECKING:
    from owl_ros.pipeline.admin.requests import ClassAdmin, Preview, TeachRequest, ViewSource

Photos = Annotated[list[Path] | None, Argument(help="Pictures, or folders of them.")]
Track = Annotated[int, Option(min=0, max=2**32 - 1, help="Use the views of this track_id.")]
Robot = Annotated[str, Option(help="Which robot's view, if there are several.")]
Camera = Annotated[str, Option(help="Which image topic, if there are several.")]


@app.command()
def teach(
    name: Annotated[str, Argument(help="The class's name, or alone a folder of class folders.")],
    photos: Photos = None,
    track: Track = 0,
    add: Annotated[
        bool, Option("--add", help="Add examples to the class of this name, known or discovered.")
    ] = False,
    merge: Annotated[
        list[int] | None, Option(metavar="ID", help="Merge this class into it. May be repeated.")
    ] = None,
    preview: Annotated[
        bool, Option("--preview", help="Only say what else would take the name.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="In a terminal too, ask nothing.")] = False,
    innermost: Annotated[
        bool, Option("--innermost", help="Of nested class folders, teach the innermost.")
    ] = False,
    robot: Robot = "",
    camera: Camera = "",
    state: State = None,
    namespace: Namespace = "owl",
    profile: NewProfile = "",
    as_json: Json = False,
) -> None:
    """Teach a class from photos, a track or the current view, or one for each class folder."""
    from owl_ros.pipeline.admin.requests import TeachRequest

    if not (photos or track) and (folders := _class_folders(Path(name), innermost)):
        if merge or preview:
            raise RequestError("--merge and --preview are for one class, not for a folder of them")
        with open_admin(state, namespace, profile) as admin, _kept_open(admin):
            _teach_folders(admin, folders, add, as_json)
        return
    request = TeachRequest(name, _source(photos, track, robot, camera), add, merge or ())
    with open_admin(state, namespace, profile) as admin:
        if preview:
            _show_preview(admin.preview(request), as_json)
        elif yes or as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
            show_result(admin.teach(request), as_json)
        else:
            with _kept_open(admin):
                show_result(admin.teach(_confirmed(admin, request)), as_json)


@app.command()
def reject(
    class_id: ClassId,
    photos: Photos = None,
    track: Track = 0,
    robot: Robot = "",
    camera: Camera = "",
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Say "not this": the photos, the track or the current view are not of this class."""
    source = _source(photos, track, robot, camera)
    with open_admin(state, namespace) as admin:
        show_result(admin.reject(class_id, source), as_json)


@app.command()
def examples(
    class_id: ClassId,
    out: Annotated[Path | None, Option(help="A folder to write their pictures into.")] = None,
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """List a class's examples: taught, learned and rejected."""
    with open_admin(state, namespace) as admin:
        found = admin.examples(class_id).examples
    if out:
        (out := out.expanduser()).mkdir(parents=True, exist_ok=True)
        for example in (example for example in found if example.picture):
            (out / f"{example.role}-{example.example_id}.jpg").write_bytes(example.picture)
    if as_json:
        print(json.dumps([{"example_id": e.example_id, "role": e.role} for e in found]))
        return
    table = Table("example_id", "role", box=None, pad_edge=False)
    for example in found:
        table.add_row(str(example.example_id), example.role)
    if found:
        console().print(table)
    note(f"class {class_id} has {len(found)} example{'s' * (len(found) != 1)}")


@app.command("remove-example")
def remove_example(
    class_id: ClassId,
    example_id: Annotated[int, Argument(help="From `owl classes examples`.")],
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Remove one example from a class."""
    with open_admin(state, namespace) as admin:
        show_result(admin.remove_example(class_id, example_id), as_json)


def _kept_open(admin: "ClassAdmin") -> AbstractContextManager:
    """Keeps a state file and its networks open for several requests."""
    from owl_ros.pipeline.admin.file_admin import FileClassAdmin

    return admin.with_profile() if isinstance(admin, FileClassAdmin) else nullcontext()


def _source(photos: list[Path] | None, track: int, robot: str, camera: str) -> "ViewSource":
    from owl_ros.pipeline.admin.photos import read_photos
    from owl_ros.pipeline.admin.requests import ViewSource

    if photos and track:
        raise RequestError("give photos or --track, not both")
    return ViewSource(read_photos(photos or []), track, robot, camera)


def _class_folders(root: Path, innermost: bool) -> dict[str, list[Path]]:
    """The pictures of each class, if `root` is a folder of class folders. Otherwise empty."""
    from owl_ros.sources.dataset import nesting_note, read_class_folders

    is_folder = False
    with suppress(OSError):  # A class's name may be too long for a folder's.
        is_folder = root.is_dir() and bool(root.parts)
    if not (is_folder and any(map(Path.is_dir, root.iterdir()))):
        if is_folder and len(root.parts) > 1:
            raise RequestError(f"{root} has no class folders. Give a name first: teach NAME FOLDER")
        if innermost:
            raise RequestError(f"--innermost needs a folder of class folders, and {root} is none")
        return {}
    folders = read_class_folders(root, warn, innermost)
    if not innermost and (nesting := nesting_note(root)):
        warn(nesting)
    return folders


def _teach_folders(
    admin: "ClassAdmin", folders: dict[str, list[Path]], add: bool, as_json: bool
) -> None:
    """Teaches each class in a request of its own. One that is refused does not stop the others."""
    from owl_ros.learning.memory.names import caseless
    from owl_ros.pipeline.admin.requests import AdminResult, TeachRequest

    results, refused = [], []
    in_use = set(map(caseless, admin.overview().names))
    for name, paths in progress(folders.items(), "Teaching", len(folders)):
        try:
            request = TeachRequest(name, _source(paths, 0, "", ""))
            results.append(admin.teach(replace(request, add=add and caseless(name) in in_use)))
            if not as_json:
                console().print(results[-1].message)
        except RequestError as error:
            refused.append(name)
            warn(f"{name} was not taught: {error}")
    if as_json and results:
        message, warning = (
            "; ".join(filter(None, (getattr(r, key) for r in results)))
            for key in ("message", "warning")
        )
        class_ids = [result.class_ids[0] for result in results]
        show_result(AdminResult(message, class_ids, results[-1].model_version, warning), True)
    if refused:
        raise RequestError(
            f"{len(refused)} of {len(folders)} classes were not taught, the first being "
            f"{refused[0]}. With --add, a second run adds only what is missing."
        )


def _confirmed(admin: "ClassAdmin", request: "TeachRequest") -> "TeachRequest":
    """Shows the preview, and asks about each merge and any warning. The views stay as they were."""
    from owl_ros.pipeline.admin.requests import ViewSource

    request = replace(request, source=ViewSource(capture=admin.capture(request.source).token))
    _show_preview(preview := admin.preview(request), as_json=False)
    for same in (a for a in preview.affected if a.is_same and a.class_id not in request.merge):
        if confirm(f"Class {same.class_id} looks like the same thing. Merge it in?"):
            request = replace(request, merge=[*request.merge, same.class_id])
    if preview.is_warning and preview.nearest_id not in request.merge:
        confirm("Teach it anyway?", abort=True)
    return request


def _show_preview(preview: "Preview", as_json: bool) -> None:
    if as_json:
        rows = [
            {key: value for key, value in asdict(each).items() if "pictures" not in key}
            for each in preview.affected
        ]
        print(json.dumps(asdict(preview) | {"affected": rows}))
        return
    table = Table("class_id", "name", "pictures that would take the name", box=None, pad_edge=False)
    for each in preview.affected:
        table.add_row(str(each.class_id), each.name, f"{each.taken} of {each.total}")
    console().print(
        table if table.rows else "Nothing else that the agent holds would take the name."
    )
    if preview.verdict:
        console().print(preview.verdict)
