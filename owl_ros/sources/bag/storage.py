"""Reads the serialised messages of one of a bag's files, and as many as it can of a damaged one."""

import shutil
import sqlite3
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import zstandard
from rosbags import rosbag1
from rosbags.rosbag2.storage_mcap import McapReader

from owl_ros.errors import SourceError, describe
from owl_ros.sources.bag.records import Channel, McapScan, Ros1Scan, Scan
from owl_ros.vision.image.transports import ZSTD_MAGIC

Message = tuple[Channel, int, bytes]  # With the nanoseconds at which it was recorded
OnDamage = Callable[[str], None]  # Gets what follows the file's name, such as "is cut short"

_MAX_LOST_ROWS = 20_000  # In a row, after which the rest of a database counts as lost


class Storage(Protocol):
    """One file of a bag. `counts` has the number of messages of each channel."""

    counts: Counter[Channel]

    def messages(self, wanted: Collection[Channel]) -> Iterator[Message]: ...


def open_storage(path: Path, scratch: Callable[[], Path], on_damage: OnDamage) -> Storage:
    """Opens a file by its content, or raises a SourceError whose text follows the file's name.

    `scratch` makes an empty folder, for a file that must be unpacked or copied first.
    """
    with path.open("rb") as file:
        start = file.read(16)
    if start.startswith(ZSTD_MAGIC):
        unpacked = scratch() / path.stem
        with path.open("rb") as packed, unpacked.open("wb") as out, suppress(zstandard.ZstdError):
            zstandard.ZstdDecompressor().copy_stream(packed, out)  # What is missing shows later.
        return open_storage(unpacked, scratch, on_damage)
    if start.startswith(McapScan.magic):
        return _RecordFile(path, McapScan(path), on_damage)
    if start.startswith(Ros1Scan.magic):
        return _RecordFile(path, Ros1Scan(path), on_damage)
    if not start.startswith(b"SQLite format 3"):
        raise SourceError("is not MCAP, SQLite or a ROS 1 bag" if start else "is empty")
    if (log := path.with_name(f"{path.name}-wal")).exists() and log.stat().st_size:
        # A killed recorder's newest messages are in that log, and reading it changes both files.
        shutil.copyfile(log, (folder := scratch()) / log.name)
        path = shutil.copyfile(path, folder / path.name)
        with closing(sqlite3.connect(path)) as db, suppress(sqlite3.Error):
            db.execute("PRAGMA wal_checkpoint")
    return _Database(path, on_damage)


class _RecordFile:
    """An MCAP file or a ROS 1 bag. It is read by its index, and scanned if that fails."""

    def __init__(self, path: Path, scan: Scan, on_damage: OnDamage) -> None:
        self._path, self._scan, self._on_damage = path, scan, on_damage
        self._is_ros1 = isinstance(scan, Ros1Scan)
        self.counts = Counter[Channel]()
        try:
            with self._reader() as reader:
                for connection in reader.connections:
                    self.counts[self._channel(connection)] += connection.msgcount
        except Exception:  # Damage surfaces from struct, lz4 and zstd as well.
            self.counts = self._scanned_counts

    def messages(self, wanted: Collection[Channel]) -> Iterator[Message]:
        given = {channel: array("q") for channel in wanted}  # The times of those so far
        with suppress(Exception), self._reader() as reader:
            used = [c for c in reader.connections if self._channel(c) in wanted]
            channels = {connection.id: self._channel(connection) for connection in used}
            for connection, time, data in reader.messages(used) if used else ():
                given[channel := channels[connection.id]].append(time)
                yield channel, time, data
        if all(len(given[channel]) >= self.counts[channel] for channel in wanted):
            return
        repeats = {channel: Counter(times) for channel, times in given.items()}
        for number, time, data in self._scan if self._scanned_counts.keys() & wanted else ():
            if (found := self._scan.channels.get(number)) and found in wanted:
                if repeats[found][time]:
                    repeats[found][time] -= 1
                else:
                    yield found, time, data

    @cached_property
    def _scanned_counts(self) -> Counter[Channel]:
        numbers, counts = Counter(number for number, _, _ in self._scan), Counter[Channel]()
        for number, channel in self._scan.channels.items():
            counts[channel] += numbers[number]
        if self._scan.damage:
            self._on_damage(self._scan.damage)
        return counts

    def _reader(self) -> Any:
        reader: Any = (rosbag1.Reader if self._is_ros1 else McapReader)(self._path)
        reader.open()
        return closing(reader)

    def _channel(self, connection: Any) -> Channel:
        return Channel.of(connection.topic, connection.msgtype, self._is_ros1)


class _Database:
    """A rosbag2 SQLite file. It is read row by row, so a damaged page costs only its own rows."""

    def __init__(self, path: Path, on_damage: OnDamage) -> None:
        self._path, self._on_damage = path, on_damage
        try:
            with self._connect() as db:
                topics = db.execute("SELECT id, name, type FROM topics")
                self._channels = {number: Channel.of(*names) for number, *names in topics}
                self._rows = np.fromiter(self._index(db), np.dtype((np.int64, 3)))
        except (sqlite3.Error, TypeError, ValueError) as error:
            raise SourceError(f"is damaged, or is not a bag: {describe(error)}") from None
        self.counts = Counter[Channel]()
        for number, channel in self._channels.items():
            self.counts[channel] += int((self._rows[:, 1] == number).sum())

    def messages(self, wanted: Collection[Channel]) -> Iterator[Message]:
        numbers = [number for number, channel in self._channels.items() if channel in wanted]
        rows = self._rows[np.isin(self._rows[:, 1], numbers)]
        with self._connect() as db:
            for row, number, time in map(
                np.ndarray.tolist, rows[rows[:, 2].argsort(kind="stable")]
            ):
                try:
                    [(data,)] = db.execute("SELECT data FROM messages WHERE id = ?", [row])
                except (sqlite3.Error, ValueError):
                    self._on_damage("is cut short or damaged")
                else:
                    yield self._channels[number], time, data

    def _index(self, db: sqlite3.Connection) -> Iterator[tuple[int, int, int]]:
        """The id, topic and time of each message that can be reached."""
        first, failures = 0, 0
        query = "SELECT id, topic_id, timestamp FROM messages WHERE id >= ? ORDER BY id LIMIT ?"
        while failures < _MAX_LOST_ROWS:
            try:  # A failure loses all rows of its query, so there is one in each after that.
                rows = db.execute(query, [first, 1 if failures else 1000]).fetchall()
            except sqlite3.DatabaseError:
                self._on_damage("is cut short or damaged")
                first, failures = first + bool(failures), failures + 1
                continue
            if not rows:
                return
            yield from rows
            first, failures = max(first, rows[-1][0]) + 1, 0

    def _connect(self) -> closing[sqlite3.Connection]:
        uri = f"{self._path.resolve().as_uri()}?immutable=1"
        db = sqlite3.connect(uri, uri=True, check_same_thread=False)
        db.execute("PRAGMA writable_schema = ON")  # Or a file that is cut short is refused whole.
        return closing(db)
