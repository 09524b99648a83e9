"""Turns a bag's messages into frames, each with its depth, calibration and transforms."""

import shutil
import weakref
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from owl_ros.errors import ImageError, SourceError, describe
from owl_ros.sources.bag.records import Channel
from owl_ros.sources.bag.storage import Message, Storage, open_storage
from owl_ros.sources.frame import TF, TF_STATIC, Companion, Frame, Warn
from owl_ros.vision.image import codecs, transports
from owl_ros.vision.image.decoding import Decode, decode_message, is_depth, stamp_of

_COMPRESSED_TYPE, INFO_TYPE = "sensor_msgs/msg/CompressedImage", "sensor_msgs/msg/CameraInfo"
IMAGE_TYPES = ("sensor_msgs/msg/Image", _COMPRESSED_TYPE)
_VIDEO_TYPES = ("FFMPEGPacket", "CompressedVideo", "theora_image_transport/msg/Packet")
_TF_TYPE = "tf2_msgs/msg/TFMessage"
_TF_TYPES = (_TF_TYPE, "tf/msg/tfMessage")  # The second is ROS 1's older name for the same layout.
_MAX_DEPTH_IMAGES = 16  # For one frame
_UNREADABLE = (ImageError, SerdeError, zstandard.ZstdError)


class Bag:
    """A bag's image topics as a `Source`. `open_source` explains the arguments.

    Only the wanted topics are deserialised, so the types of the others need not be installed.

    Attributes:
        topics: The image topics that are read.
        compressed: The depth topics whose messages are CompressedImages.
    """

    def __init__(
        self,
        path: Path,
        files: list[Path],
        warn: Warn,
        topics: Sequence[str] = (),
        depth: Sequence[tuple[str, str]] = (),
        tf: bool = False,
        decode: Decode = decode_message,
    ) -> None:
        self._path, self._warn, self._decode = path, warn, decode
        # These types are the same in every distro, and Humble's bags hold no definitions.
        self._store = get_typestore(Stores.ROS2_HUMBLE)
        self._warned: set[str] = set()
        self._storages = self._open(files)
        self._counts = Counter[Channel]()
        for storage in self._storages:
            self._counts.update(storage.counts)

        if not (images := self.topics_of(*IMAGE_TYPES)):
            listing = ", ".join(sorted(f"{c.topic} ({c.msgtype})" for c in self._counts))
            advice = f". Video streams are not read. {codecs.REPUBLISH}"
            raise SourceError(
                f"{path} has no image topic. Its topics are: {listing or 'none'}"
                + advice * any(name in listing for name in _VIDEO_TYPES)
            )
        self._companions: dict[Channel, str] = {}  # The name under which each was asked for
        for depth_topic, info_topic in depth:
            self._add_companion(depth_topic, IMAGE_TYPES, ("", *transports.SUFFIXES))
            if info_topic:
                self._add_companion(info_topic, [INFO_TYPE], [""])
        self.compressed = {n for c, n in self._companions.items() if c.msgtype == _COMPRESSED_TYPE}

        self.topics = [_absolute(topic) for topic in topics] or self._cameras(images)
        choice = "Pick with image_topic:= (or --image-topic) from:"
        if not topics and len(self.topics) > 1:
            raise SourceError(f"{path} has several image topics. {choice} {', '.join(self.topics)}")
        if missing := [topic for topic in self.topics if topic not in images]:
            raise SourceError(
                f"{path} has no image topic {missing[0]}. {choice} {', '.join(images)}"
            )
        self._images = self._channels(self.topics, IMAGE_TYPES)
        self._tf = self._channels([TF, TF_STATIC], _TF_TYPES) if tf else set()

    def __len__(self) -> int:
        return sum(self._counts[channel] for channel in self._images)

    def topics_of(self, *msgtypes: str) -> list[str]:
        return sorted({channel.topic for channel in self._counts if channel.msgtype in msgtypes})

    def __iter__(self) -> Iterator[Frame]:
        """Yields the frames in recorded order, each with its companions."""
        frames = self._frames()
        if self._tf:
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
            elif not (self._companions or self._tf):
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
        links: dict[str, Any] = {}
        for channel, _, data in self._messages(self._channels([TF_STATIC], _TF_TYPES)):
            with suppress(*_UNREADABLE):  # `_read` warns of it.
                for link in self._deserialise(channel, data)[0].transforms:
                    links.setdefault(link.child_frame_id.lstrip("/"), link)
        carried = [c.message for c in first.companions if c.topic == TF_STATIC]
        known = {link.child_frame_id.lstrip("/") for m in carried for link in m.transforms}
        if not (late := [link for child, link in links.items() if child not in known]):
            return []
        message = self._store.types[_TF_TYPE](late)
        return [Companion(TF_STATIC, message, bytes(self._store.serialize_cdr(message, _TF_TYPE)))]

    def _read(self) -> Iterator[Frame | Companion]:
        """Decodes the messages. It skips those that cannot be, and warns once for each cause."""
        read, cause = 0, ""
        for channel, time, data in self._messages({*self._images, *self._tf, *self._companions}):
            topic = self._companions.get(channel, channel.topic)
            try:
                message, data = self._deserialise(channel, data)
                if channel not in self._images:
                    yield Companion(topic, message, bytes(data))
                    continue
                pixels = self._decode(message)
            except _UNREADABLE as error:
                what, cause = "transforms" if channel in self._tf else "frames", describe(error)
                self._warn_once(f"skipping {what} on {topic}: {cause}")
                continue
            read += 1
            camera = self.topics.index(channel.topic)
            yield Frame(pixels, stamp_of(message), time, topic, camera, message.header.frame_id)
        if not read:
            topics = ", ".join(self.topics)
            raise SourceError(f"no frame on {topics} can be read: {cause or 'the bag has none'}")
        if read < len(self):
            self._warn_once(f"skipped {len(self) - read} of {len(self)} frames")

    def _open(self, files: list[Path]) -> list[Storage]:
        """Opens the files that can be, and names the others."""

        def scratch() -> Path:
            weakref.finalize(self, shutil.rmtree, folder := mkdtemp(prefix="owl-bag-"), True)
            return Path(folder)

        def on_damage(file: Path, what: str) -> None:
            self._warn_once(f"{file} {what}. What can be read of it is used.")

        storages, faults = [], []
        for file in files:
            try:
                storages.append(open_storage(file, scratch, partial(on_damage, file)))
            except SourceError as error:
                faults.append(f"{file} {error}")
            except OSError as error:
                faults.append(f"{file} cannot be read: {error.strerror}")
        if not any(storage.counts for storage in storages) and (faults or self._warned):
            why = faults[0] if faults else "not one message is whole"
            raise SourceError(f"the bag {self._path} is damaged or cut short: {why}")
        for fault in faults:
            self._warn_once(f"{fault}, and is skipped")
        return storages

    def _add_companion(self, topic: str, msgtypes: Sequence[str], endings: Sequence[str]) -> None:
        """Finds a depth or CameraInfo topic, under its name with one of the endings."""
        found = (self._channels([_absolute(topic) + ending], msgtypes) for ending in endings)
        if not (channels := next(filter(None, found), None)):
            raise SourceError(
                f"{self._path} has no {msgtypes[0]} on {_absolute(topic)}. "
                f"It has them on: {', '.join(self.topics_of(*msgtypes)) or 'none'}"
            )
        self._companions |= dict.fromkeys(channels, _absolute(topic))

    def _cameras(self, images: list[str]) -> list[str]:
        """Those of the image topics that show pictures, or all if none does."""

        def shows_pictures(topic: str) -> bool:
            channels = self._channels([topic], IMAGE_TYPES) - self._companions.keys()
            for channel, _, data in self._messages(channels):
                with suppress(*_UNREADABLE):
                    return not is_depth(self._deserialise(channel, data)[0])
            return False

        return (len(images) > 1 and list(filter(shows_pictures, images))) or images

    def _channels(self, topics: Collection[str], msgtypes: Collection[str]) -> set[Channel]:
        return {c for c in self._counts if c.topic in topics and c.msgtype in msgtypes}

    def _messages(self, wanted: set[Channel]) -> Iterator[Message]:
        for storage in self._storages:
            yield from storage.messages(wanted)

    def _deserialise(self, channel: Channel, data: bytes) -> tuple[Any, Any]:
        """The message, and its data in CDR."""
        msgtype = _TF_TYPE if channel.msgtype in _TF_TYPES else channel.msgtype
        cdr: Any = data
        if data[:4] == transports.ZSTD_MAGIC:  # Recorded with `--compression-mode message`
            cdr = zstandard.ZstdDecompressor().stream_reader(data).read(codecs.MAX_BYTES)
        try:
            cdr = self._store.ros1_to_cdr(cdr, msgtype) if channel.is_ros1 else cdr
            return self._store.deserialize_cdr(cdr, msgtype), cdr
        except Exception as error:  # Damage surfaces from struct and NumPy as well.
            raise SerdeError(describe(error)) from None

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(text)


def _absolute(topic: str) -> str:
    """The topic with its leading slash, which ROS 1 bags may leave out."""
    return "/" + topic.lstrip("/")
