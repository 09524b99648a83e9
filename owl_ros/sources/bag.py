"""Reads camera frames from ROS 2 bags (mcap, sqlite3) and ROS 1 bags, without ROS."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from natsort import natsorted
from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from owl_ros.errors import ImageError, SourceError, describe
from owl_ros.sources.folder import is_hidden
from owl_ros.sources.frame import TF, TF_STATIC, Companion, Frame, Warn
from owl_ros.vision.image.decoding import decode_message, stamp_of

SUFFIXES = (".mcap", ".db3", ".bag")
IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_COMPANION_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CameraInfo")
_TF_TYPE = "tf2_msgs/msg/TFMessage"
_TF_TYPES = (_TF_TYPE, "tf/msg/tfMessage")  # The second is ROS 1's older name for the same layout.
_MAX_DEPTH_IMAGES = 16  # For one frame


def storage_files(path: Path) -> list[Path]:
    """The paths to open for a bag, in order. Empty if `path` is not a bag.

    A folder without metadata.yaml, as a killed recorder leaves it, is read file by file.
    """
    if not path.is_dir():
        if path.name == "metadata.yaml":
            return [path.parent]
        return [path] if path.suffix.lower() in SUFFIXES else []
    files = [f for f in path.iterdir() if not is_hidden(f.name)]
    parts = [f for f in files if {suffix.lower() for suffix in f.suffixes} & set(SUFFIXES)]
    if parts and (path / "metadata.yaml").exists():
        return [path]
    return natsorted(part for part in parts if part.suffix.lower() in SUFFIXES)


class Bag:
    """A bag's image topics as a `Source`. `open_source` explains the arguments.

    Only the wanted topics are deserialised, so the types of the others need not be installed.
    """

    def __init__(
        self,
        path: Path,
        files: list[Path],
        topics: Sequence[str],
        depth: Sequence[tuple[str, str]],
        tf: bool,
        warn: Warn,
    ) -> None:
        self._files, self._warn = files, warn
        connections = []
        for file in files:
            with _opened(file) as reader:
                connections += reader.connections
        images = sorted({_absolute(c.topic) for c in connections if c.msgtype in IMAGE_TYPES})
        self._topics = [_absolute(topic) for topic in topics] or images
        self._count = sum(c.msgcount for c in connections if self._is_image(c))
        self._has_tf = tf and any(map(_is_tf, connections))

        if not images:
            listing = ", ".join(sorted({f"{c.topic} ({c.msgtype})" for c in connections}))
            raise SourceError(f"{path} has no image topic. Its topics are: {listing or 'none'}")
        choice = f"Pick with image_topic:= (or --image-topic) from: {', '.join(images)}"
        if not topics and len(images) > 1:
            raise SourceError(f"{path} has several image topics. {choice}")
        if missing := [topic for topic in self._topics if topic not in images]:
            raise SourceError(f"{path} has no image topic {missing[0]}. {choice}")

        self._companions = {  # The message type of each depth and CameraInfo topic
            _absolute(topic): msgtype
            for pair in depth
            for topic, msgtype in zip(pair, _COMPANION_TYPES, strict=True)
        }
        for topic, msgtype in self._companions.items():
            available = sorted({_absolute(c.topic) for c in connections if c.msgtype == msgtype})
            if topic not in available:
                listing = ", ".join(available) or "none"
                raise SourceError(f"{path} has no {msgtype} on {topic}. It has them on: {listing}")

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Frame]:
        """Yields the frames in recorded order, each with its companions."""
        frames = self._frames()
        if self._has_tf:
            first = next(frames)
            yield replace(first, companions=[*self._late_statics(first), *first.companions])
        yield from frames

    def _frames(self) -> Iterator[Frame]:
        """Holds a frame back until the next, as its depth and pose are often recorded after it."""
        held: Frame | None = None
        companions: deque[Companion] = deque(maxlen=_MAX_DEPTH_IMAGES)
        calibrations: dict[str, Companion] = {}
        transforms: list[Companion] = []
        for item in self._read():
            if isinstance(item, Companion):
                if item.topic in (TF, TF_STATIC):
                    transforms.append(item)
                elif hasattr(item.message, "k"):  # A CameraInfo
                    calibrations[item.topic] = item
                else:
                    companions.append(item)
            elif not (self._companions or self._has_tf):
                yield item
            else:
                if held:
                    yield replace(
                        held, companions=[*calibrations.values(), *companions, *transforms]
                    )
                    companions.clear()
                    transforms.clear()
                held = item
        if held:
            yield replace(held, companions=[*calibrations.values(), *companions, *transforms])

    def _late_statics(self, first: Frame) -> list[Companion]:
        """One message with the first value of each static link that `first` lacks, or none."""
        store = get_typestore(Stores.ROS2_HUMBLE)
        links: dict[str, Any] = {}
        for _, _, msgtype, data, is_ros1 in self._messages(_is_static_tf):
            with suppress(SerdeError):  # `_read` warns of it.
                message, _ = _deserialise(store, data, msgtype, is_ros1)
                for link in message.transforms:
                    links.setdefault(link.child_frame_id.lstrip("/"), link)
        carried = [c.message for c in first.companions if c.topic == TF_STATIC]
        known = {link.child_frame_id.lstrip("/") for m in carried for link in m.transforms}
        if not (late := [link for child, link in links.items() if child not in known]):
            return []
        message = store.types[_TF_TYPE](late)
        return [Companion(TF_STATIC, message, bytes(store.serialize_cdr(message, _TF_TYPE)))]

    def _read(self) -> Iterator[Frame | Companion]:
        """Decodes the messages. It skips those that cannot be, and warns once for each cause."""
        # These types are the same in every distro, and Humble's bags hold no definitions.
        store = get_typestore(Stores.ROS2_HUMBLE)
        read, warned = 0, set()
        for topic, time, msgtype, data, is_ros1 in self._messages(self._is_wanted):
            try:
                message, data = _deserialise(store, data, msgtype, is_ros1)
                if topic in self._companions or msgtype == _TF_TYPE:
                    yield Companion(topic, message, bytes(data))
                    continue
                pixels = decode_message(message)
            except (ImageError, SerdeError) as error:
                what = "transforms" if msgtype == _TF_TYPE else "frames"
                if (warning := f"skipping {what} on {topic}: {describe(error)}") not in warned:
                    warned.add(warning)
                    self._warn(warning)
                continue
            read += 1
            camera = self._topics.index(topic)
            yield Frame(pixels, stamp_of(message), time, topic, camera, message.header.frame_id)
        if not read:
            raise SourceError(f"no frame on {', '.join(self._topics)} can be read")
        if warned and read < self._count:
            self._warn(f"skipped {self._count - read} of {self._count} frames")

    def _messages(self, wanted: Callable[[Any], bool]) -> Iterator[tuple[str, int, str, Any, bool]]:
        """Yields (topic, recorded nanoseconds, type, serialised data, whether it is ROS 1).

        `wanted` chooses among the connections.
        """
        for file in self._files:
            with _opened(file) as reader:
                used = [c for c in reader.connections if wanted(c)]
                for c, time, data in reader.messages(used) if used else ():
                    msgtype = _TF_TYPE if c.msgtype in _TF_TYPES else c.msgtype
                    yield _absolute(c.topic), time, msgtype, data, _is_ros1(file)

    def _is_wanted(self, connection: Any) -> bool:
        is_tf = self._has_tf and _is_tf(connection)
        return is_tf or self._is_image(connection) or self._is_companion(connection)

    def _is_companion(self, connection: Any) -> bool:
        return self._companions.get(_absolute(connection.topic)) == connection.msgtype

    def _is_image(self, connection: Any) -> bool:
        return connection.msgtype in IMAGE_TYPES and _absolute(connection.topic) in self._topics


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    """Opens a rosbags reader, and turns any failure while it is open into a `SourceError`."""
    try:
        with (rosbag1 if _is_ros1(file) else rosbag2).Reader(file) as reader:
            yield reader
    except Exception as error:  # Damage surfaces from SQLite, struct, lz4 and zstd as well.
        raise SourceError(f"the bag {file} is damaged or cut short: {describe(error)}") from None


def _deserialise(store: Any, data: Any, msgtype: str, is_ros1: bool) -> tuple[Any, Any]:
    """The message, and its data in CDR."""
    if is_ros1:
        data = store.ros1_to_cdr(data, msgtype)
    return store.deserialize_cdr(data, msgtype), data


def _is_tf(connection: Any) -> bool:
    return connection.msgtype in _TF_TYPES and _absolute(connection.topic) in (TF, TF_STATIC)


def _is_static_tf(connection: Any) -> bool:
    return _is_tf(connection) and _absolute(connection.topic) == TF_STATIC


def _is_ros1(file: Path) -> bool:
    return file.is_file() and file.suffix.lower() == ".bag"


def _absolute(topic: str) -> str:
    """The topic with its leading slash, which ROS 1 bags may leave out."""
    return "/" + topic.lstrip("/")
