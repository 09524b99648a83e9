"""Reads a ROS parameters file up front, so that a mistake is refused before any node starts."""

import difflib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from owl_ros.documents import read_yaml
from owl_ros.errors import SettingError, describe
from owl_ros.settings import NODES, PARAMETERS
from owl_ros.settings_base import own_parameters, refuse_unknown
from owl_ros.sources.frame import Warn

_KEY = "ros__parameters"
# What ROS itself declares on a node, and so writes into a dump
_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")


def read_params_file(path: Path, namespace: str, warn: Warn) -> dict[str, Any]:
    """The file's settings for the agent in `namespace`. Other nodes' parameters are passed over."""
    try:
        sections = list(_sections(read_yaml(path), PurePosixPath()))
        ours = [(nodes, values) for s, values in sections if (nodes := _nodes_of(s, namespace))]
        if not ours:
            fault = (
                f"it has no section for this agent: `/**`, or one of {', '.join(NODES)} "
                f"in the namespace {namespace!r}"
            )
            if any(section.name in NODES for section, _ in sections):
                raise SettingError(fault)
            warn(f"params_file {path} is not used, since {fault}")  # An including launch's own
        return _merged(ours, lambda text: warn(f"params_file {path}: {text}"))
    except (OSError, ValueError) as error:
        raise SettingError(f"params_file {path}: {describe(error)}") from None


def _merged(sections: list[tuple[list[str], dict]], warn: Warn) -> dict[str, Any]:
    """Merges sections, each with its nodes. One for a single node overrides one for several."""
    shared: dict[str, Any] = {}
    specific: dict[str, Any] = {}
    for nodes, values in sections:
        if len(nodes) > 1:
            shared.update(values)
            continue
        names = (str(n) for n in values if str(n).partition(".")[0] not in _ROS_PARAMETERS)
        refuse_unknown(names, [*PARAMETERS])
        for name, value in own_parameters(values).items():
            if specific.setdefault(name, value) != value:
                raise SettingError(f"{name} has two values, but the nodes share each setting")
    own = own_parameters(shared)
    if others := [str(n) for n in shared if n not in own and n not in _ROS_PARAMETERS]:
        warn(f"these are not settings, and are left to other nodes: {', '.join(others[:20])}")
    return {n: value for n, value in (own | specific).items() if n in (*PARAMETERS, "use_sim_time")}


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
