"""Reads a ROS parameters file up front, so that a mistake is refused before any node starts."""

import difflib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from owl_ros.documents import read_yaml
from owl_ros.errors import SettingError, describe
from owl_ros.settings import NODES, PARAMETERS
from owl_ros.settings_base import misspellings, refuse_unknown
from owl_ros.sources.frame import Warn

_KEY = "ros__parameters"
# What ROS itself declares on a node, and so writes into a dump
_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")
_SETTINGS = {*PARAMETERS, "use_sim_time"}
_MAX_NAMED = 50  # Of other nodes' parameters


def read_params_file(path: Path, namespace: str, warn: Warn) -> dict[str, Any]:
    """The file's settings for the agent in `namespace`. Other nodes' parameters are passed over."""
    try:
        sections = list(_sections(read_yaml(path), PurePosixPath()))
        for section, values in sections:
            _refuse_misspelt_node(section, values)
        ours = [(nodes, values) for s, values in sections if (nodes := _nodes_of(s, namespace))]
        if not ours:
            fault = (
                f"it has no section for this agent: `/**`, or one of {', '.join(NODES)} "
                f"in the namespace {namespace!r}"
            )
            if any(s.name in NODES and _are_ours(values) for s, values in sections):
                raise SettingError(fault)
            warn(f"params_file {path} is not used, since {fault}")  # An including launch's own
        is_shared = not all(s.name in NODES or "*" in s.name for s, _ in sections)
        return _merged(ours, is_shared, lambda text: warn(f"params_file {path}: {text}"))
    except (OSError, ValueError) as error:
        raise SettingError(f"params_file {path}: {describe(error)}") from None


def _merged(sections: list[tuple[list[str], dict]], is_shared: bool, warn: Warn) -> dict[str, Any]:
    """Merges sections, each with its nodes. One for a single node overrides one for several.

    `is_shared` says that the file has sections for other nodes too.
    """
    shared: dict[str, Any] = {}
    specific: dict[str, Any] = {}
    for nodes, values in sections:
        if len(nodes) > 1:
            shared.update(values)
            continue
        names = (str(n) for n in values if str(n).partition(".")[0] not in _ROS_PARAMETERS)
        refuse_unknown(names, [*PARAMETERS])
        for name, value in values.items():
            if name in _SETTINGS and specific.setdefault(name, value) != value:
                raise SettingError(f"{name} has two values, but the nodes share each setting")
    others = [str(name) for name in shared if name not in (*_SETTINGS, *_ROS_PARAMETERS)]
    typos = misspellings(others[:_MAX_NAMED])
    if typos and len(typos) == len(others) and not is_shared:
        raise SettingError(typos[0])
    if others:
        listing = ", ".join(others[:_MAX_NAMED])
        warn(" ".join([f"these are left to other nodes: {listing}.", *typos]))
    return {name: value for name, value in shared.items() if name in _SETTINGS} | specific


def _are_ours(values: dict) -> bool:
    return any(name in PARAMETERS for name in values) and all(name in _SETTINGS for name in values)


def _refuse_misspelt_node(section: PurePosixPath, values: dict) -> None:
    """Refuses a section that holds our settings, under a name that is close to a node's."""
    if _are_ours(values) and section.name not in NODES:
        for close in difflib.get_close_matches(section.name, NODES, n=1, cutoff=0.8):
            raise SettingError(f"there is no node called {section.name!r}. Did you mean {close}?")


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

    A bare node name means that node in any namespace, as in Nav2.
    """
    named = [node for node in NODES if str(section) in (node, f"**/{node}")]
    return named or [n for n in NODES if fnmatchcase(f"{namespace}/{n}".strip("/"), str(section))]
