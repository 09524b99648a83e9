"""The state file: saves and loads a `Memory` in SQLite. The schema is in the .sql files."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from owl_ros.arrays import usable
from owl_ros.errors import DiskError, StateError
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import ClassRecord, KeptFrame, Role, Sighting, Status
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.storage import history_table, map_tables
from owl_ros.storage.database import (
    APPLICATION_ID,
    UNCHANGED,
    as_state_errors,
    check_format,
    connect,
    is_blank,
    locked,
    migrate,
    snapshot,
)
from owl_ros.storage.profile import Profile

_CLASS_COLUMNS = [field.name for field in fields(ClassRecord)][:-2]  # All but the examples

_Rows = list[tuple[Sighting, int]]  # Sightings, each with its row id in the file


@dataclass(frozen=True)
class EmbeddingSpace:
    """Identifies the network and preprocessing that made a memory's embeddings.

    Attributes:
        fingerprint: The profile's.
        words: A description of the same, for messages.
        width: The dimensions of an embedding.
    """

    fingerprint: str
    words: str
    width: int

    @classmethod
    def of(cls, profile: Profile) -> "EmbeddingSpace":
        return cls(profile.fingerprint, profile.space, profile.width)


@dataclass(frozen=True)
class StateHeader:
    """A state file's metadata.

    Attributes:
        uuid: The memory's. A backup's is empty.
        profile: The folder of the profile that it was last opened with.
        namespace: That of the manager node that last opened it, or empty if it was not a node.
    """

    uuid: str
    space: EmbeddingSpace
    profile: str
    namespace: str


class StateFile:
    """An open state file, locked so that it has only one writer.

    Attributes:
        memory: Loaded from the file. Change it in place, and call `save`.
        saved: The memory as it was last saved.
    """

    def __init__(
        self,
        path: Path,
        profile: Profile | EmbeddingSpace | None,
        namespace: str = "",
        uuid: str = "",
    ) -> None:
        """Opens, locks and reads the file, or raises StateError.

        Args:
            profile: If given, a missing file is created, and one of another embedding space is
                refused. The space alone will do.
            namespace: Recorded in the header, if there is a profile.
            uuid: That of a new file. The default is a random one.
        """
        self.path = path
        with as_state_errors(path), ExitStack() as stack:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = stack.enter_context(locked(path, creates=bool(profile)))
            self._db = stack.enter_context(closing(connect(path)))
            self._db.execute("PRAGMA secure_delete = ON")  # Deleted pixels are overwritten.
            self._db.execute("PRAGMA synchronous = EXTRA")  # A commit survives a power cut.
            space = EmbeddingSpace.of(profile) if isinstance(profile, Profile) else profile
            if space and is_blank(self._db) and not path.stat().st_size:
                self._create(space, uuid or Memory().uuid)
            check_format(self._db, path)
            self.header = _read_header(self._db)
            if space:
                self._check_space(space)
            if isinstance(profile, Profile):
                folder = os.fsencode(profile.folder.resolve()).decode(errors="replace")
                self.header = replace(self.header, profile=folder, namespace=namespace)
            self.memory, self._rows, self._frames = _read(self._db)
            self.saved = self.memory.copy()
            self._state_row = _state_row(self._db)
            self._resources = stack.pop_all()

    @property
    def is_lost(self) -> bool:
        """Whether something else has deleted, moved or overwritten the file since the last save."""
        try:
            if not os.path.samestat(self.path.stat(), os.fstat(self._lock)):
                return True
            with closing(connect(self.path)) as db:  # Its own would answer from its cache.
                return _state_row(db) != self._state_row
        except OSError as error:  # Any other is the disk's, which a save reports.
            return isinstance(error, FileNotFoundError | NotADirectoryError)
        except sqlite3.DatabaseError as error:  # Being locked, or a failing disk, is operational.
            return not isinstance(error, sqlite3.OperationalError)

    def close(self) -> None:
        self._resources.close()

    def save(self) -> None:
        """Writes what has changed in `memory`, all or nothing. Raises DiskError if it cannot."""
        memory, saved, db = self.memory, self.saved, self._db
        pairs = ((record, saved.classes.get(i)) for i, record in memory.classes.items())
        changed = [record for record, old in pairs if record is not old and record != old]
        by_class = {record.class_id: record.examples for record in changed}
        by_class[UNKNOWN_ID] = tuple(memory.residuals)
        opened_by = (self.header.profile, self.header.namespace)
        settings = (memory.paused, json.dumps(memory.class_list), memory.max_classes)
        progress = (memory.version, memory.sequence, json.dumps(memory.receipts))
        try:
            with db:
                migrate(db)
                db.execute(
                    "UPDATE state SET (uuid, version, sequence, receipts, paused, class_list, "
                    "max_classes, profile, namespace) = (?, ?, ?, ?, ?, ?, ?, ?, ?), "
                    "save_id = random()",
                    (memory.uuid, *progress, *settings, *opened_by),
                )
                pruned = saved.classes.keys() - memory.classes.keys()
                db.executemany("DELETE FROM classes WHERE class_id = ?", [[i] for i in pruned])
                db.executemany(
                    f"REPLACE INTO classes ({', '.join(_CLASS_COLUMNS)}) "
                    f"VALUES ({', '.join('?' * len(_CLASS_COLUMNS))})",
                    [[getattr(record, column) for column in _CLASS_COLUMNS] for record in changed],
                )
                rows = self._save_sightings(by_class)
                frames = self._save_frames()
                map_tables.save(db, memory, saved)
                history_table.save(db, memory.history, saved.history)
                state_row = _state_row(db)
        except sqlite3.Error as error:
            raise DiskError(
                f"the state file {self.path} cannot be written: {error}. "
                "It still holds all that was saved before."
            ) from None
        self._rows = {i: own for i, own in (self._rows | rows).items() if own}
        self._frames, self.saved = frames, memory.copy()
        self._state_row = state_row

    def roll_back(self) -> None:
        """Resets `memory` to what was last saved, without reading a disk that may be failing."""
        self.memory = self.saved.copy()

    def _save_sightings(self, by_class: Mapping[int, Sequence[Sighting]]) -> dict[int, _Rows]:
        """Makes these the saved sightings of each class id, and gives their rows.

        Rows are read back in the order of their ids, so only a class's leading sightings can keep
        their rows. The rest are inserted anew, after all deletions.
        """
        saved = {}
        for class_id, sightings in by_class.items():
            rows = self._rows.get(class_id, [])
            saved[class_id] = kept = _reusable_rows(rows, sightings)
            removed = {row for _, row in rows} - {row for _, row in kept}
            self._db.executemany("DELETE FROM sightings WHERE id = ?", [[row] for row in removed])
        for class_id, rows in saved.items():
            rows += [(s, self._insert(class_id, s)) for s in by_class[class_id][len(rows) :]]
        return saved

    def _save_frames(self) -> dict[KeptFrame, int]:
        """Makes the file's frames those of `memory`, and gives their row ids."""

        def insert(frame: KeptFrame) -> int:
            blobs = [array.astype("<f4").tobytes() for array in (frame.boxes, frame.embeddings)]
            statement = "INSERT INTO frames VALUES (NULL, ?, ?, ?)"
            return self._db.execute(statement, [frame.jpeg, *blobs]).lastrowid or 0

        removed = [[self._frames[f]] for f in self._frames.keys() - set(self.memory.frames)]
        self._db.executemany("DELETE FROM frames WHERE id = ?", removed)
        return {frame: self._frames.get(frame) or insert(frame) for frame in self.memory.frames}

    def _insert(self, class_id: int, s: Sighting) -> int:
        embedding = s.embedding.astype("<f4").tobytes()
        values = (class_id, embedding, s.stamp, s.track_id, s.robot, s.camera, s.thumbnail)
        statement = "INSERT INTO sightings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
        return self._db.execute(statement, (*values, s.role)).lastrowid or 0

    def _create(self, space: EmbeddingSpace, uuid: str) -> None:
        with as_state_errors(self.path, DiskError), self._db:
            migrate(self._db)
            self._db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            self._db.execute(
                "INSERT INTO state VALUES (?, ?, ?, ?, 0, 0, 0, '', '', '[]', 0, '{}', 0)",
                (uuid, space.fingerprint, space.words, space.width),
            )

    def _check_space(self, wanted: EmbeddingSpace) -> None:
        space = self.header.space
        if space.fingerprint != wanted.fingerprint:
            raise StateError(
                f"the state file {self.path} was learned with {space.words} ({space.fingerprint}), "
                f"but this profile uses {wanted.words} ({wanted.fingerprint}). "
                "Start with the old profile, pass another state path, or convert the file with "
                f"`owl classes migrate`. {UNCHANGED}"
            )


def _read(file: sqlite3.Connection) -> tuple[Memory, dict[int, _Rows], dict[KeptFrame, int]]:
    """Loads the memory. Raises ValueError for damaged content.

    Also gives the rows of the sightings by class id, and the row id of each frame.
    """
    rows, frames = defaultdict(list), {}
    with snapshot(file) as db:
        [(uuid, width, version, sequence, paused, class_list, max_classes, receipts)] = db.execute(
            "SELECT uuid, width, version, sequence, paused, class_list, max_classes, receipts "
            "FROM state"
        )
        for row, class_id, blob, *rest in db.execute("SELECT * FROM sightings ORDER BY id"):
            embedding, rest[-1] = np.frombuffer(blob, "<f4"), Role(rest[-1])
            if len(embedding) != width or not usable(embedding[None]).all():
                raise ValueError(f"sighting {row} has no valid embedding")
            rows[class_id].append((Sighting(embedding, *rest), row))
        for row, jpeg, *blobs in db.execute("SELECT * FROM frames ORDER BY id"):
            boxes, embeddings = (np.frombuffer(blob, "<f4") for blob in blobs)
            boxes = boxes.reshape(-1, 4)
            frames[KeptFrame(jpeg, boxes, embeddings.reshape(len(boxes), width))] = row
        classes = {record.class_id: record for record in _read_classes(db)}
        memory = Memory(uuid or Memory().uuid, version, sequence, classes, max_classes=max_classes)
        memory.receipts = {int(sender): int(n) for sender, n in dict(json.loads(receipts)).items()}
        map_tables.load(db, memory, width)
        memory.class_list, memory.history = tuple(json.loads(class_list)), history_table.load(db)
    memory.paused, memory.frames = bool(paused), list(frames)
    memory.residuals = [sighting for sighting, _ in rows[UNKNOWN_ID]]
    for class_id in memory.classes.keys() & rows.keys():
        memory.set_examples(class_id, [sighting for sighting, _ in rows[class_id]])
    if empty := [record.name for record in memory.discovered() if not record.exemplars]:
        raise ValueError(f"the class {empty[0]} has no exemplars")
    return memory, dict(rows), frames


def _state_row(db: sqlite3.Connection) -> list[tuple]:
    """The content of the table `state`, which differs after each save."""
    has_table = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'state'").fetchall()
    return has_table and db.execute("SELECT * FROM state").fetchall()


def _reusable_rows(rows: _Rows, sightings: Sequence[Sighting]) -> _Rows:
    """Gives the rows of the longest prefix of `sightings` that is saved already, in that order."""
    ids, kept = dict(rows), _Rows()
    for sighting in sightings:
        if ids.get(sighting, 0) <= (kept[-1][1] if kept else 0):
            break
        kept.append((sighting, ids[sighting]))
    return kept


def list_classes(path: Path) -> list[ClassRecord]:
    """Reads every class, without exemplars. It needs no profile, and works while an agent runs."""
    if not path.is_file():
        raise StateError(f"there is no state file {path}")
    with as_state_errors(path), closing(connect(path)) as db:
        if is_blank(db) and not path.stat().st_size:
            return []
        check_format(db, path)
        with snapshot(db) as tables:
            return _read_classes(tables)


def read_memory(path: Path) -> Memory:
    """Reads the whole memory. It takes no lock, so it works while an agent runs."""
    read_header(path)
    with as_state_errors(path), closing(connect(path)) as db:
        return _read(db)[0]


def read_map(path: Path) -> Memory:
    """Reads the objects, and the classes without exemplars. It works while an agent runs."""
    header = read_header(path)
    memory = Memory(header.uuid)
    with as_state_errors(path), closing(connect(path)) as file, snapshot(file) as db:
        memory.classes = {record.class_id: record for record in _read_classes(db)}
        [(memory.max_classes,)] = db.execute("SELECT max_classes FROM state")
        map_tables.load(db, memory, header.space.width)
    return memory


def read_header(path: Path) -> StateHeader:
    """Reads a state file's header. It takes no lock, so it works while an agent runs."""
    if not path.is_file():
        raise StateError(f"there is no state file {path}")
    with as_state_errors(path), closing(connect(path)) as db:
        check_format(db, path)
        return _read_header(db)


def header_if_readable(path: Path) -> StateHeader | None:
    """The header, or None for a missing or damaged file. The code that opens it reports why."""
    try:
        return read_header(path)
    except StateError:
        return None


def _read_header(db: sqlite3.Connection) -> StateHeader:
    [(uuid, *space, profile, namespace)] = db.execute(
        "SELECT uuid, fingerprint, space, width, profile, namespace FROM state"
    )
    return StateHeader(uuid, EmbeddingSpace(*space), profile, namespace)


def _read_classes(db: sqlite3.Connection) -> list[ClassRecord]:
    rows = db.execute(f"SELECT {', '.join(_CLASS_COLUMNS)} FROM classes ORDER BY class_id")
    records = [ClassRecord(*row) for row in rows]
    return [
        replace(
            r,
            status=Status(r.status),
            named=bool(r.named),
            taught=bool(r.taught),
            ignored=bool(r.ignored),
        )
        for r in records
    ]
