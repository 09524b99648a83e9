"""Parses and checks the values that commands were given."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from owl_ros.errors import OwlError, SettingError
from owl_ros.settings import ManagerSettings


def choices(option: str, given: Sequence[str], allowed: Sequence[str]) -> list[Any]:
    """Checks that each value of a repeated option is allowed, and returns the distinct ones."""
    if wrong := [value for value in given if value not in allowed]:
        raise SettingError(f"{option} cannot be {wrong[0]!r}. There are: {', '.join(allowed)}")
    return list(dict.fromkeys(given))


def require(*modules: str) -> None:
    """Raises if a module that a report needs is missing. A robot need not have them."""
    if missing := [module for module in modules if not find_spec(module)]:
        raise OwlError(f"the report needs {missing[0]}. `pip install {' '.join(missing)}` adds it.")


def node_values(assignments: Sequence[str] | None, **options: str | None) -> dict[str, str]:
    """Merges the options that were given with `name:=value` arguments, which override them."""
    values = {name: value for name, value in options.items() if value}
    values |= parse_assignments(assignments or [])
    classes = values.get("classes", options.get("classes"))
    if classes is not None and not ManagerSettings.parse({"classes": classes}).classes:
        raise SettingError("the class list is empty. Name a class, or leave the list out.")
    return values


def parse_assignments(assignments: Sequence[str]) -> dict[str, str]:
    """Parses `name:=value` arguments. The last of a name wins, as in `ros2 launch`."""
    values = {}
    for assignment in assignments:
        name, sign, value = assignment.partition(":=")
        if not (name and sign):
            raise SettingError(f"{assignment!r} must have the form name:=value")
        values[name] = value
    return values
