"""Opens, locks, checks and migrates a state file's SQLite database."""

import errno
import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from owl_ros.errors import DiskError, StateError, describe

# Each leads to the next format.
_SCHEMAS = ("state.sql", "map.sql", "teaching.sql", "recovery.sql")
FORMAT = len(_SCHEMAS)
APPLICATION_ID = int.from_bytes(b"OWLS", "big")
UNCHANGED = "The file was not changed."


def connect(path: Path) -> sqlite3.Connection:
    # A reader also opens for writing where it may, or it could not undo a save that was cut off.
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, check_same_thread=False)


@contextmanager
def locked(path: Path, creates: bool = False) -> Iterator[int]:
    """Holds a state file's one writer's lock, and yields its descriptor. Even SIGKILL frees it."""
    with as_state_errors(path), ExitStack() as stack:
        # The disk may be read-only, and the file may hold pictures of people.
        lock = os.open(path, os.O_RDONLY | os.O_CREAT * creates, 0o600)
        stack.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        held = stack.pop_all()
    with held:
        yield lock


def is_in_use(path: Path) -> bool:
    """Whether a `StateFile`, in any process, has the file locked."""
    with as_state_errors(path), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def is_blank(db: sqlite3.Connection) -> bool:
    """Whether it has no tables. The read also rolls back a transaction that a crash left behind."""
    return not db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]


def check_format(db: sqlite3.Connection, path: Path) -> None:
    """Raises unless it is a state file of a known format that passes SQLite's quick check."""

    def pragma(name: str) -> Any:
        return db.execute(f"PRAGMA {name}").fetchone()[0]

    if pragma("application_id") != APPLICATION_ID:
        raise StateError(f"{path} is not an owl_ros state file. {UNCHANGED}")
    if (version := pragma("user_version")) > FORMAT:
        raise StateError(
            f"the state file {path} has format {version}, which is newer than this owl_ros reads "
            f"({FORMAT}). Upgrade owl_ros. {UNCHANGED}"
        )
    if (problem := pragma("quick_check(1)")) != "ok":
        raise ValueError(problem)


def migrate(db: sqlite3.Connection) -> None:
    """Begins a transaction, and in it brings the file to the newest format."""
    db.execute("BEGIN IMMEDIATE")
    for name in _SCHEMAS[_format(db) :]:
        # `executescript` would commit the transaction.
        for statement in files(__package__).joinpath(name).read_text("utf-8").split(";"):
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {_SCHEMAS.index(name) + 1}")


@contextmanager
def snapshot(db: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    """The tables of one save, in the newest format. An older file is migrated in a copy."""
    if _format(db) == FORMAT:
        with db:
            db.execute("BEGIN")
            yield db
        return
    with closing(sqlite3.connect(":memory:")) as copy:
        db.backup(copy)
        migrate(copy)
        yield copy


def _format(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


@contextmanager
def as_state_errors(path: Path, failure: type[StateError] = StateError) -> Iterator[None]:
    """Turns the exceptions of opening and reading a state file into a StateError for the user.

    Args:
        failure: The type for an I/O error. A full or read-only disk always gives DiskError.
    """
    try:
        yield
    except BlockingIOError:
        raise StateError(
            f"the state file {path} is in use by another agent. "
            f"Stop that one, or pass another state path or namespace. {UNCHANGED}"
        ) from None
    except (OSError, sqlite3.OperationalError) as error:
        if getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
            failure = DiskError
        raise failure(f"the state file {path} cannot be opened: {describe(error)}") from None
    except (sqlite3.Error, ValueError, TypeError, RecursionError) as error:
        raise StateError(
            f"the state file {path} is damaged: {describe(error)}. "
            f"Restore a copy, or pass another state path. {UNCHANGED}"
        ) from None
