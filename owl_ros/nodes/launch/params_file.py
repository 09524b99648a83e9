"""Reads a ROS parameters file up front, so that a mistake is refused before any node starts."""

import difflib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from owl_ros.errors import SettingError, describe
from owl_ros.settings import NODES, PARAMETERS
from owl_ros.settings_base import refuse_unknown

_KEY = "ros__parameters"


def read_params_file(path: Path, namespace: str) -> dict[str, Any]:
    """The file's settings for the agent in `namespace`. Other nodes' sections are ignored."""
    try:
        return _agent_values(yaml.safe_load(path.read_bytes()), namespace)
    except (OSError, yaml.YAMLError, SettingError) as error:
        raise SettingError(f"params_file {path}: {describe(error)}") from None


def _agent_values(content: Any, namespace: str) -> dict[str, Any]:
    """Merges the sections that apply. One for a single node overrides one for several."""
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
    """Yields each `ros__parameters` mapping, with the node pattern that its keys spell out."""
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
    """The agent's nodes that a section's pattern matches.

    A bare node name means that node in any namespace, as in Nav2. A name that is close to a node's
    is refused as a typo.
    """
    close = difflib.get_close_matches(section.name, NODES, n=1, cutoff=0.8)
    if close and section.name not in NODES:
        raise SettingError(f"there is no node called {section.name!r}. Did you mean {close[0]}?")
    named = [node for node in NODES if str(section) in (node, f"**/{node}")]
    return named or [n for n in NODES if fnmatchcase(f"{namespace}/{n}".strip("/"), str(section))]
