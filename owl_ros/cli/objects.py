"""`owl objects`: the commands that list, search and clear the object map."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.table import Column, Table
from typer import Argument, Typer

from owl_ros.cli.classes import show_result
from owl_ros.cli.options import Json, Namespace, State
from owl_ros.errors import RequestError
from owl_ros.terminal import console, note

if TYPE_CHECKING:
    from owl_ros.pipeline.map.listing import Found

app = Typer(
    help="List, search or clear the object map, of a running agent or in a state file.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_SHOWN = 10  # Matches in the table
_GOOD_SCORE = 0.5  # Below it, some other word describes the object better than the text does.
_NO_MAP = "there is no object map"  # How the refusal of a search begins if there is none


@app.command("list")
def list_(state: State = None, namespace: Namespace = "owl", as_json: Json = False) -> None:
    """List the mapped objects by object_id, also those that are gone."""
    found = _search("", state, namespace)
    objects = found.objects if found else []
    rows = sorted(range(len(objects)), key=lambda row: objects[row].object_id)
    if as_json:
        print(json.dumps([objects[row].to_json() for row in rows]))
    elif found:
        _print_table(found, rows)
        gone = sum(each.is_gone for each in objects)
        note(f"{len(objects) - gone} present and {gone} gone. {_units(found)}")


@app.command()
def find(
    text: Annotated[str, Argument(help='A name, or a short English description: "red mug".')],
    state: State = None,
    namespace: Namespace = "owl",
    as_json: Json = False,
) -> None:
    """Show the ten objects that best match a text. --json lists all, the gone ones last."""
    from owl_ros.learning.memory.names import clean_name

    try:
        text = clean_name(text)
    except RequestError as error:
        raise RequestError(f"TEXT must be a name or a short description: {error}") from None
    found = _search(text, state, namespace)
    if as_json:
        pairs = zip(found.objects, found.scores, strict=True) if found else ()
        print(json.dumps([each.to_json() | {"score": round(score, 4)} for each, score in pairs]))
    elif found:
        best = sorted(range(len(found.scores)), key=lambda row: -found.scores[row])[:_SHOWN]
        _print_table(found, sorted(best), with_scores=True)
        if max(found.scores, default=0) < _GOOD_SCORE:
            note(f'Nothing matches "{text}" well: no score reaches {_GOOD_SCORE}.')
        note(f"The best {len(best)} of {len(found.objects)}. {_units(found)}")


@app.command()
def clear(state: State = None, namespace: Namespace = "owl", as_json: Json = False) -> None:
    """Forget the objects of every map, and keep the classes."""
    from owl_ros.cli.target import open_admin

    with open_admin(state, namespace) as admin:
        show_result(admin.clear_objects(), as_json)


def _search(text: str, state: Path | None, namespace: str) -> "Found | None":
    """All objects, best match first. If there is no map, it says so and gives None."""
    from owl_ros.cli.target import open_admin
    from owl_ros.pipeline.map.listing import Query

    with open_admin(state, namespace) as admin:
        try:
            return admin.find_objects(Query(text, include_gone=True))
        except RequestError as error:
            if not str(error).startswith(_NO_MAP):
                raise
            note(str(error))
            return None


def _print_table(found: "Found", rows: Sequence[int], with_scores: bool = False) -> None:
    """Prints these rows of the result. A long name is folded, so that no number is cut."""
    from owl_ros.pipeline.drawing import caption

    numbers = ["x", "y", "z", "size", *["score"] * with_scores]
    table = Table(
        Column("object_id", no_wrap=True),
        Column("name", overflow="fold"),
        Column("status", no_wrap=True),
        *(Column(header, justify="right", no_wrap=True) for header in numbers),
        box=None,
        pad_edge=False,
    )
    for row in rows:
        each = found.objects[row]
        values = [*each.position, max(each.extent), *[found.scores[row]] * with_scores]
        table.add_row(
            str(each.object_id),
            caption(each.class_id, each.name, each.suggested_name),
            "gone" if each.is_gone else "present",
            *(f"{round(value, 2) + 0:.2f}" for value in values),  # Adding 0 turns -0.0 into 0.0.
        )
    if rows:
        console().print(table)


def _units(found: "Found") -> str:
    frame, map_id = found.map_key
    return f'Metres in the frame "{frame}", map_id "{map_id}".'
