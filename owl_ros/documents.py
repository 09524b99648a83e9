"""Reads the files that are parsed whole: text, JSON, YAML, XML and NumPy archives.

Each has a limit of size, nesting and number of items. The limits are checked before the parser
builds anything, since a small file can take gigabytes and minutes. Every fault is a ValueError,
whose text continues "FILE cannot be read: ".
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import yaml

from owl_ros.arrays import Arrays
from owl_ros.errors import describe

MB = 10**6
MAX_DEPTH = 32
_JSON_MARKS = b'"[]{},'
_NOT_JSON_MARKS = bytes(set(range(256)) - set(_JSON_MARKS))
_MAX_ARCHIVE_RATIO = 20  # Unpacked to packed size. Embeddings hardly compress.


@dataclass(frozen=True)
class Limit:
    """The most that a kind of file may hold.

    Attributes:
        items: Lines of text, nodes of YAML, tags and attributes of XML, or in JSON the brackets,
            commas and quotes.
        advice: The way out, for the message.
    """

    megabytes: int
    items: int = 0
    advice: str = ""

    def check_size(self, size: int) -> None:
        self._check(size, self.megabytes * MB, f"{self.megabytes} MB")

    def check_items(self, count: int, unit: str) -> None:
        self._check(count, self.items, f"{self.items:,} {unit}")

    def _check(self, value: int, most: int, words: str) -> None:
        if value > most:
            raise ValueError(f"it is over the limit of {words}{self.advice and '. '}{self.advice}")


SMALL = Limit(1, 50_000)  # Any YAML file, a vocabulary, one picture's labels or a model's config


def read_bytes(path: Path, limit: Limit) -> bytes:
    limit.check_size(path.stat().st_size)
    with path.open("rb") as file:  # A pipe or a device has no size.
        data = file.read(limit.megabytes * MB + 1)
    limit.check_size(len(data))
    return data


def read_lines(path: Path, limit: Limit = SMALL) -> list[str]:
    """The stripped lines of a UTF-8 file."""
    data = read_bytes(path, limit)
    limit.check_items(max(data.count(b"\n"), data.count(b"\r")), "lines")
    return [line.decode("utf-8-sig").strip() for line in data.splitlines()]


def read_json(path: Path, limit: Limit = SMALL) -> Any:
    check_json(data := read_bytes(path, limit), limit)
    try:
        return json.loads(data)
    except ValueError as error:
        raise ValueError(f"invalid JSON: {error}") from None


def check_json(data: bytes, limit: Limit) -> None:
    """Checks the limits of a JSON text, without parsing it."""
    limit.check_size(len(data))
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_JSON_MARKS)
    limit.check_items(len(marks), "brackets, commas and quotes")
    codes = np.frombuffer(marks, np.uint8)
    codes = codes[(codes == ord('"')).cumsum(dtype=np.uint8) % 2 == 0]  # Those outside strings
    steps = np.zeros(256, np.int8)
    steps[list(b"[{")], steps[list(b"]}")] = 1, -1
    _check_depth(steps[codes].cumsum(dtype=np.int32).max(initial=0))


def read_yaml(path: Path, as_text: bool = False) -> Any:
    """The content of a YAML file. With `as_text`, every scalar stays a string."""
    data = read_bytes(path, SMALL)
    try:
        _check_yaml(data)
        return yaml.load(data, yaml.CBaseLoader if as_text else _Loader)
    except (yaml.YAMLError, LookupError, AttributeError) as error:  # The last two: `!!int ""`
        raise ValueError(describe(error)) from None


class _Loader(yaml.CSafeLoader):
    """Keeps 12:30 a text, as ROS does, and names a date that does not exist."""

    def number(self, node: Any) -> Any:
        base = yaml.CSafeLoader.yaml_constructors[node.tag]
        return node.value if ":" in node.value else base(self, node)

    def date(self, node: Any) -> Any:
        try:
            return self.construct_yaml_timestamp(node)
        except ValueError as error:
            where = f"{node.value} on line {node.start_mark.line + 1}"
            raise ValueError(f"{where} is no date: {error}. Put a text in quotes") from None


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.date)


def _check_yaml(data: bytes) -> None:
    """Counts the nodes and their depth, with each alias as all that it stands for."""
    count, anchors = 0, dict[str | None, tuple[int, int]]()  # Each anchor's nodes and height
    open_nodes: list[list[Any]] = []  # Each one's anchor, the count before it, and its height
    for event in yaml.parse(data, yaml.CBaseLoader):
        height = 0
        if isinstance(event, yaml.AliasEvent):  # One inside its own anchor has no end.
            nodes, height = anchors.get(event.anchor, (1, 0))
            count += nodes
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append([event.anchor, count, 0])
            anchors[event.anchor], count = (1, MAX_DEPTH), count + 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, below = open_nodes.pop()
            anchors[anchor] = count - before, (height := below + 1)
        else:
            count += 1
        if open_nodes:
            open_nodes[-1][2] = max(open_nodes[-1][2], height)
        _check_depth(len(open_nodes) + height)
        SMALL.check_items(count, "values")


def read_xml(path: Path, limit: Limit) -> ElementTree.Element:
    data = read_bytes(path, limit)
    limit.check_items(data.count(b"<") + data.count(b"="), "tags and attributes")
    try:
        level = [root := ElementTree.XML(data, ElementTree.XMLParser(target=_Builder()))]
    except (ElementTree.ParseError, LookupError) as error:  # The second: an unknown encoding
        raise ValueError(describe(error)) from None
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
    _check_depth(MAX_DEPTH + bool(level))
    return root


class _Builder(ElementTree.TreeBuilder):
    def doctype(self, *_: Any) -> None:
        raise ValueError("it has a DOCTYPE, whose entities could unpack to any size")


def read_arrays(file: Path | IO[bytes]) -> Arrays:
    """The arrays of an .npz archive. It unpickles nothing, and unpacks no more than it should."""
    try:
        with ZipFile(file) as archive:
            members = archive.infolist()
            packed = sum(member.compress_size for member in members)
            Limit(max(100, _MAX_ARCHIVE_RATIO * packed // MB)).check_size(
                sum(member.file_size for member in members)
            )
            return {
                m.filename.removesuffix(".npy"): np.lib.format.read_array(archive.open(m))
                for m in members
            }
    except OSError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy each have several of their own.
        raise ValueError(describe(error)) from None


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
