"""Copies of a state file: a backup, its restore, and the rescue of a memory whose file is gone.

An older copy would give out ids again that have been announced since. So a copy has no UUID, and
gets a new one when it is taken into use.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from owl_ros.errors import DataError, DiskError, StateError
from owl_ros.storage import locations, model_cache
from owl_ros.storage.database import connect, locked
from owl_ros.storage.state import StateFile, header_if_readable, read_header


def back_up(state: Path, out: Path) -> None:
    """Copies the last save, even of a running agent. It overwrites only an earlier backup."""
    read_header(state)
    if out.is_dir():
        raise StateError(f"{out} is a folder. Give a file's name, such as {out / 'backup.db'}.")
    is_taken = out.exists() and out.stat().st_size
    if is_taken and not ((header := header_if_readable(out)) and not header.uuid):
        raise StateError(f"{out} exists, and is not a backup. Choose another name.")
    with _copy(state, out) as partial:
        partial.replace(out)


def restore(backup: Path, state: Path) -> Path | None:
    """Puts a copy in the place of a stopped agent's state file. Gives where the old one went."""
    space = read_header(backup).space
    if state.exists() and not state.is_file():
        raise StateError(f"{state} is not a file. Nothing was changed.")
    if (header := header_if_readable(state)) and header.space.fingerprint != space.fingerprint:
        raise StateError(
            f"{state} was learned with {header.space.words}, but the backup with {space.words}. "
            "Pass another --state. Nothing was changed."
        )
    state, kept = state.resolve(), None
    with _copy(backup, state) as partial, ExitStack() as stack:
        with closing(StateFile(partial, None)) as restored:  # It reads all of it.
            restored.save()
        if state.exists():
            stack.enter_context(locked(state))
            kept = _dated(state, "before-restore")
            for ending in ("-journal", ""):  # A save that was cut off belongs to the old file.
                if (old := Path(f"{state}{ending}")).exists():
                    old.rename(f"{kept}{ending}")
        Path(f"{state}-journal").unlink(missing_ok=True)
        locations.model_cache(state).unlink(missing_ok=True)
        partial.replace(state)
    return kept


def is_outdated(state: StateFile) -> bool:
    """Whether it is a plain copy that was put back: its cached model has newer classes."""
    with suppress(DataError):
        cached = model_cache.read(locations.model_cache(state.path), state.header.space.fingerprint)
        if cached and cached.state_uuid == state.memory.uuid:
            return max(cached.names, default=0) >= state.memory.next_discovered_id()
    return False


def rescue(lost: StateFile) -> tuple[StateFile, str]:
    """Saves the memory of a file that was deleted or replaced. Gives the new file, and a warning.

    Whatever has taken the file's place is left alone. Raises DiskError if nothing can be written.
    """
    old, is_replaced = lost.path, lost.path.exists()
    new = _dated(old, "rescued") if is_replaced else old
    fate = f"the state file {old} was {'replaced' if is_replaced else 'deleted or moved'}"
    try:
        with _beside(new) as partial:
            with closing(StateFile(partial, lost.header.space, uuid=lost.saved.uuid)) as copy:
                copy.memory, copy.header = lost.saved.copy(), lost.header
                copy.save()
            partial.rename(new)
        rescued = StateFile(new, None)
    except (OSError, StateError) as error:
        raise DiskError(f"{fate}, and what was learned is only in memory: {error}") from None
    rescued.memory = lost.memory
    lost.close()
    if not is_replaced:
        advice = "To start afresh, stop the agent first."
        return rescued, f"{fate} while in use, and has been written again from memory. {advice}"
    return rescued, (
        f"{fate} while in use. The agent goes on in {new}, with all that it has learned. The next "
        f"start opens {old.name}: stop the agent, and `owl classes restore` the one that you want."
    )


@contextmanager
def _copy(state: Path, out: Path) -> Iterator[Path]:
    """Yields a whole copy of a state file, without a UUID, that is ready to be renamed to `out`."""
    with _beside(out) as partial:
        partial.touch(0o600)  # It may hold pictures of people.
        try:
            with closing(connect(state)) as source, closing(connect(partial)) as copy, copy:
                source.backup(copy)
                copy.execute("UPDATE state SET uuid = ''")
        except sqlite3.Error as error:
            raise DiskError(f"{state} cannot be copied to {out}: {error}") from None
        yield partial


@contextmanager
def _beside(out: Path) -> Iterator[Path]:
    """Yields a temporary path on the disk of `out`. Its renaming then survives a power cut."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".copying-", dir=out.parent) as folder:
        yield Path(folder) / "state"
    descriptor = os.open(out.parent, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def _dated(state: Path, why: str) -> Path:
    """An unused name beside a state file. It does not end in .db, so no command picks it."""
    name = state.name.partition(".rescued-")[0]
    path = state.with_name(f"{name}.{why}-{time.strftime('%Y%m%d-%H%M%S')}")
    while path.exists():
        path = path.with_name(f"{path.name}+")
    return path
