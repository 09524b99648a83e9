"""Reads MCAP files and ROS 1 bags record by record, which needs no index and survives damage.

Both are a sequence of records, most of them chunks that hold further records. A recorder writes the
index last, so a file that was cut off has none.
"""

import bz2
import mmap
import re
import struct
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import lz4.frame
import zstandard

_MAX_CHUNK = 2**30  # Bytes, unpacked
Record = tuple[int, int, bytes]  # A message's channel number, recorded nanoseconds and data


class Channel(NamedTuple):
    """A topic with a leading slash, its type as ROS 2 spells it, and how it is serialised."""

    topic: str
    msgtype: str
    is_ros1: bool = False

    @classmethod
    def of(cls, topic: str, msgtype: str, is_ros1: bool = False) -> "Channel":
        return cls(
            "/" + topic.lstrip("/"), re.sub(r"^(\w+)/(\w+)$", r"\1/msg/\2", msgtype), is_ros1
        )


class Scan(ABC):
    """Yields a file's messages in the order in which they are stored.

    Attributes:
        channels: By number, those that have been met so far.
        damage: What was skipped, or "".
    """

    magic: bytes
    chunk_start: re.Pattern[bytes]  # Finds the next chunk after a damaged record

    def __init__(self, path: Path) -> None:
        self._path = path
        self.channels: dict[int, Channel] = {}
        self.damage = ""
        self._is_closed = False  # Whether a record was met that a recorder writes as it closes

    def __iter__(self) -> Iterator[Record]:
        with self._path.open("rb") as f, mmap.mmap(f.fileno(), 0, access=mmap.ACCESS_READ) as data:
            at = len(self.magic)
            while at < len(data):
                try:
                    at, records = self._record(data, at)
                except (ValueError, KeyError, struct.error):
                    found = self.chunk_start.search(data, at + 1)
                    self._note(at, is_end=not found)
                    at, records = found.start() if found else len(data), []
                yield from records
            if not self._is_closed:
                self._note(len(data), is_end=True)

    @abstractmethod
    def _record(self, data: Any, at: int, is_nested: bool = False) -> tuple[int, list[Record]]:
        """Reads the record at an offset. Gives the offset of the next, and its messages."""

    def _chunk(self, content: bytes, at: int, is_whole: bool) -> list[Record]:
        """The messages in an unpacked chunk, up to any damage. `at` is the chunk's offset."""
        records, inner = list[Record](), 0
        with suppress(ValueError, KeyError, struct.error):
            while inner < len(content):
                inner, more = self._record(content, inner, is_nested=True)
                records += more
        if not is_whole or inner < len(content):
            self._note(at)
        return records

    def _note(self, at: int, is_end: bool = False) -> None:
        what = "is cut short or damaged from" if is_end else "has a cut or damaged chunk at"
        self.damage = self.damage or f"{what} byte {at:,}"


class McapScan(Scan):
    """https://mcap.dev/spec"""

    magic = b"\x89MCAP0\r\n"
    chunk_start = re.compile(
        rb"\x06.{4}\0{4}.{16}([^\0].{3}\0{4}|\0(?!\0{3}).{3}\0{4}).{4}"
        rb"(\0{4}\1|\x04\0{3}zstd|\x03\0{3}lz4)",
        re.DOTALL,
    )

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._schemas: dict[int, str] = {}

    def _record(self, data: Any, at: int, is_nested: bool = False) -> tuple[int, list[Record]]:
        opcode, length = struct.unpack_from("<BQ", data, at)
        start, end = at + 9, at + 9 + length
        if opcode == 6 and not is_nested:  # A chunk
            size, crc = struct.unpack_from("<QI", data, start + 16)
            compression, first = _string(data, start + 28)
            if first + 8 + struct.unpack_from("<Q", data, first)[0] != end:
                raise ValueError("a chunk's two lengths differ")
            content = _unpack(data[first + 8 : end], compression, size)
            if len(content) == size and crc not in (0, zlib.crc32(content)):
                raise ValueError("a chunk fails its checksum")
            return end, self._chunk(content, at, len(content) == size)
        if end > len(data) or not 0 < opcode < 16:
            raise ValueError("this is no record")
        if opcode == 5:  # A message
            number, _, time = struct.unpack_from("<HIQ", data, start)
            return end, [(number, time, data[start + 22 : end])]
        if opcode == 3:  # A schema
            self._schemas[struct.unpack_from("<H", data, start)[0]] = _string(data, start + 2)[0]
        elif opcode == 4:  # A channel
            number, schema = struct.unpack_from("<HH", data, start)
            topic, rest = _string(data, start + 4)
            is_ros1 = _string(data, rest)[0] == "ros1"
            self.channels[number] = Channel.of(topic, self._schemas.get(schema, ""), is_ros1)
        elif opcode == 2:  # The footer
            self._is_closed, end = True, len(data)
        return end, []


class Ros1Scan(Scan):
    """https://wiki.ros.org/Bags/Format/2.0"""

    magic = b"#ROSBAG V2.0\n"
    chunk_start = re.compile(rb"[\x28\x29]\0\0\0(?=.{4,29}compression=(none|bz2|lz4))", re.DOTALL)

    def _record(self, data: Any, at: int, is_nested: bool = False) -> tuple[int, list[Record]]:
        header, start = _fields(data, at)
        opcode, (length,) = header["op"], struct.unpack_from("<I", data, start)
        end = start + 4 + length
        if opcode == b"\x05" and not is_nested:  # A chunk. The open one has no lengths yet.
            size, end = _integer(header["size"]), end if length else len(data)
            content = _unpack(data[start + 4 : end], header["compression"].decode(), size)
            return end, self._chunk(content, at, len(content) == size)
        if end > len(data):
            raise ValueError("the record is cut off")
        if opcode == b"\x02":  # A message
            seconds, nanoseconds = struct.unpack("<II", header["time"])
            time = seconds * 10**9 + nanoseconds
            return end, [(_integer(header["conn"]), time, data[start + 4 : end])]
        if opcode == b"\x07":  # A connection
            names = header["topic"].decode(), _fields(data, start)[0]["type"].decode()
            self.channels[_integer(header["conn"])] = Channel.of(*names, is_ros1=True)
        self._is_closed |= opcode == b"\x06"  # A chunk's entry in the index
        return end, []


def _fields(data: Any, at: int) -> tuple[dict[str, bytes], int]:
    """The `name=value` fields of a ROS 1 header, and the offset after it."""
    (header, end), fields, inner = _sized(data, at), {}, 0
    while inner < len(header):
        field, inner = _sized(header, inner)
        name, value = field.split(b"=", 1)
        fields[name.decode()] = value
    return fields, end


def _sized(data: Any, at: int) -> tuple[bytes, int]:
    """The bytes that follow their 32-bit length, and the offset after them."""
    if (length := struct.unpack_from("<I", data, at)[0]) > 2**20:
        raise ValueError("no name or header is this long")
    return data[at + 4 : at + 4 + length], at + 4 + length


def _string(data: Any, at: int) -> tuple[str, int]:
    text, end = _sized(data, at)
    return text.decode(), end


def _integer(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _unpack(data: bytes, compression: str, size: int) -> bytes:
    """As much of a chunk as is there. `size` is its whole length, or 0 if that is not known."""
    limit = min(size or _MAX_CHUNK, _MAX_CHUNK)
    try:
        if compression == "zstd":
            return zstandard.ZstdDecompressor().stream_reader(data).read(limit)
        if compression == "lz4":
            return lz4.frame.LZ4FrameDecompressor().decompress(data, limit)
        if compression == "bz2":
            return bz2.BZ2Decompressor().decompress(data, limit)
    except (zstandard.ZstdError, RuntimeError, OSError) as error:
        raise ValueError(str(error)) from None
    return {"": data, "none": data}[compression]
