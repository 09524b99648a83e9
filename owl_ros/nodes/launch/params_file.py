"""A ROS parameters file, read up front so that a mistake is refused before any node starts."""

import difflib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from owl_ros.errors import SettingError, describe
from owl_ros.settings import NODES, PARAMETERS, refuse_unknown

_KEY = "ros__parameters"


def read_params_file(path: Path, namespace: str) -> dict[str, Any]:
    """The values for this agent. The sections of other nodes and namespaces are passed over."""
    try:
        return _values(yaml.safe_load(path.read_bytes()), namespace)
    except (OSError, yaml.YAMLError, SettingError) as error:
        raise SettingError(f"params_file {path}: {describe(error)}") from None


def _values(content: Any, namespace: str) -> dict[str, Any]:
    shared: dict[str, Any] = {}
    specific: dict[str, Any] = {}
    applies = False
    for section, values in _sections(content, PurePosixPath()):
        if not (nodes := _nodes_of(section, namespace)):
            continue
        applies = True
        refuse_unknown(map(str, values), [*PARAMETERS, "use_sim_time"])
        if len(nodes) > 1:
            shared.update(values)
            continue
        for name, value in values.items():
            if specific.setdefault(name, value) != value:
                raise SettingError(f"{name} has two values, but the nodes share each setting")
    if not applies:
        raise SettingError(
            f"it has no section for this agent: `/**`, or one of {', '.join(NODES)} "
            f"in the namespace {namespace!r}"
        )
    return shared | specific


def _sections(content: Any, path: PurePosixPath) -> Iterator[tuple[PurePosixPath, dict]]:
    if not isinstance(content, dict):
        where = f"{path} is" if path.name else "nothing is"
        raise SettingError(f"{where} {'not ' if path.name else ''}under a node's `{_KEY}:`")
    for key, value in content.items():
        if key != _KEY:
            yield from _sections(value, path / str(key).lstrip("/"))
        elif isinstance(value, dict | None):
            yield path, value or {}
        else:
            raise SettingError(f"{path}/{_KEY} must hold `name: value` lines")


def _nodes_of(section: PurePosixPath, namespace: str) -> list[str]:
    """A bare node name means that node in any namespace, as in Nav2."""
    if section.name not in NODES and (
        close := difflib.get_close_matches(section.name, NODES, 1, 0.8)
    ):
        raise SettingError(f"there is no node called {section.name!r}. Did you mean {close[0]}?")
    return [
        node
        for node in NODES
        if str(section) in (node, f"**/{node}")
        or fnmatchcase(f"{namespace}/{node}".strip("/"), str(section))
    ]
