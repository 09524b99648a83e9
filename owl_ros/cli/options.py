"""Options that several commands have."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Annotated, Any

from typer import Argument, Option

from owl_ros.errors import OwlError, SettingError
from owl_ros.settings import ManagerSettings

Mode = Annotated[str, Option(help="frames or objects. [default: the profile's, or else frames]")]
Classes = Annotated[
    str | None,
    Option(help="objects: the known classes, with commas. [default: the profile's]"),
]
Assignments = Annotated[
    list[str] | None,
    Argument(metavar="[NAME:=VALUE]...", help="Parameters of the nodes, as for `owl run`."),
]
Device = Annotated[str, Option(help="Where the network runs: auto, tensorrt, cuda or cpu.")]
ProfileName = Annotated[
    str, Option("--profile", help="A profile's folder or a built-in's name. [default: the mode's]")
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
Backbones = Annotated[
    list[str] | None,
    Option(
        "--backbone",
        help="A timm model or a DINOv2, by its name on the hub or its folder. "
        "Repeat it to join several. [default: facebook/dinov2-small]",
    ),
]
Size = Annotated[
    int | None,
    Option(min=14, max=4096, help="The input's side. [default: the backbone's; objects: 336]"),
]


def choices(option: str, given: Sequence[str], allowed: Sequence[str]) -> list[Any]:
    """The distinct values of a repeated option."""
    if wrong := [value for value in given if value not in allowed]:
        raise SettingError(f"{option} cannot be {wrong[0]!r}. There are: {', '.join(allowed)}")
    return list(dict.fromkeys(given))


def require(*modules: str) -> None:
    """Those of a report, which a robot need not have."""
    if missing := [module for module in modules if not find_spec(module)]:
        raise OwlError(f"the report needs {missing[0]}. `pip install {' '.join(missing)}` adds it.")


def node_values(assignments: Sequence[str] | None, **options: str | None) -> dict[str, str]:
    """Options and `name:=value` arguments, as the nodes' settings."""
    values = {name: value for name, value in options.items() if value}
    values |= parse_assignments(assignments or [])
    classes = values.get("classes", options.get("classes"))
    if classes is not None and not ManagerSettings.parse({"classes": classes}).classes:
        raise SettingError("the class list is empty. Name a class, or leave the list out.")
    return values


def parse_assignments(assignments: Sequence[str]) -> dict[str, str]:
    """`name:=value` arguments. The last of a name wins, as in `ros2 launch`."""
    values = {}
    for assignment in assignments:
        name, sign, value = assignment.partition(":=")
        if not (name and sign):
            raise SettingError(f"{assignment!r} must have the form name:=value")
        values[name] = value
    return values
