"""Finds what `owl classes` and `owl objects` act on: a running agent, or a state file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from owl_ros.errors import StateError
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.nodes.clients.class_admin import connect
from owl_ros.pipeline.admin.file_admin import FileClassAdmin
from owl_ros.pipeline.admin.requests import ClassAdmin
from owl_ros.pipeline.upgrade import resolve
from owl_ros.settings import LaunchSettings
from owl_ros.storage import locations
from owl_ros.storage.built_in import OBJECTS_V1, RECIPES
from owl_ros.storage.database import is_in_use
from owl_ros.storage.state import header_if_readable, list_classes, read_header

_V1 = RECIPES[OBJECTS_V1].fingerprint


@contextmanager
def open_admin(state: Path | None, namespace: str, profile: str = "") -> Iterator[ClassAdmin]:
    """Yields a `ClassAdmin` for the running agent if there is one, and else for the state file.

    With a `profile`, a state file that does not exist is created.
    """
    if not (path := _certain_file(state, namespace)):
        with connect(namespace) as remote:
            if remote.has_agent():
                yield remote
                return
        path = _default_file(namespace)
    if profile and not path.exists():
        yield FileClassAdmin(path, profile)
        return
    header = read_header(path)
    if header.namespace and is_in_use(path):
        with connect(header.namespace) as remote:
            remote.state_uuid = header.uuid
            yield remote
    else:
        chosen = resolve({"profile": profile, "state": str(path)}, None, lambda _: None)
        yield FileClassAdmin(Path(chosen["state"]), chosen["profile"] or header.profile)


def state_file(state: Path | None, namespace: str) -> Path:
    """The given state file, or else the namespace's default one."""
    return _certain_file(state, namespace) or _default_file(namespace)


def file_in_use(state: Path | None, namespace: str) -> Path:
    """The given state file, or else that of the running agent, or else the default one."""
    if path := _certain_file(state, namespace):
        return path
    with connect(namespace) as remote:
        if not remote.has_manager():
            return _default_file(namespace)
        path = Path(remote.overview().state)
    if not (path.is_file() and is_in_use(path)):
        raise StateError(f"the agent keeps {path} on another machine. Run this there.")
    return path


def file_to_restore(backup: Path, state: Path | None, namespace: str) -> Path:
    """The given state file, or else the namespace's default one for the backup's network."""
    if state:
        return state_file(state, namespace)
    LaunchSettings.parse({"namespace": namespace})
    path = locations.state_file(namespace, read_header(backup).space.fingerprint)
    with connect(namespace) as remote:
        if remote.has_manager():
            raise StateError(f"an agent runs in the namespace {namespace}. Stop it first.")
    return path


def file_to_migrate(state: Path | None, namespace: str) -> Path:
    """The given state file, or else the namespace's. Of several, that of objects-v1 is taken."""
    LaunchSettings.parse({"namespace": namespace})
    old = locations.state_file(namespace, _V1)
    return state.expanduser() if state else old if old.exists() else _default_file(namespace)


def read_classes(state: Path | None, namespace: str) -> tuple[list[ClassRecord], str]:
    """The classes of the agent or state file, and a description of which it was."""
    if not (path := _certain_file(state, namespace)):
        with connect(namespace) as remote:
            if remote.has_manager():
                return remote.classes(), f"the running agent {namespace}"
        path = _default_file(namespace)
    return list_classes(path), str(path)


def _certain_file(state: Path | None, namespace: str) -> Path | None:
    """The state file, if it is given or a default one is in use. Otherwise None.

    A default file that is not in use proves nothing: an agent may be running with another file.
    """
    LaunchSettings.parse({"namespace": namespace})
    if state:
        path = state.expanduser()
        return _current([*filter(Path.exists, [path]), *locations.migrations_of(path)]) or path
    return next(filter(is_in_use, _default_files(namespace)), None)


def _default_files(namespace: str) -> list[Path]:
    return sorted(locations.state_folder(namespace).glob("*.db"))


def _default_file(namespace: str) -> Path:
    """The namespace's default state file. Raises if there is none, or several unrelated ones."""
    memories = defaultdict(list)
    for file in _default_files(namespace):
        memories[header.uuid if (header := header_if_readable(file)) else str(file)].append(file)
    files = [file for file in map(_current, memories.values()) if file]
    if not files:
        raise StateError(
            f"no agent runs in the namespace {namespace}, and there is no state file in "
            f"{locations.state_folder(namespace)}. Pass --state or --namespace."
        )
    if len(files) > 1:
        listing = ", ".join(map(str, files))
        raise StateError(f"there is a state file for each network. Pick with --state: {listing}")
    return files[0]


def _current(files: Sequence[Path]) -> Path | None:
    """Picks among a state file and its migrations: in use, else not objects-v1, else newest."""

    def rank(file: Path) -> tuple[bool, bool, float]:
        header = header_if_readable(file)
        is_old = not header or header.space.fingerprint == _V1
        return is_in_use(file), not is_old, file.stat().st_mtime

    return max(files, key=rank) if len(files) > 1 else next(iter(files), None)
