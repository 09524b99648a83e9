"""The frame that every source yields, and the interface of a source."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from owl_ros.arrays import Array

Warn = Callable[[str], None]  # Reports a problem that does not stop the work


@dataclass(frozen=True, eq=False)
class Companion:
    """A depth Image or a CameraInfo message that a bag recorded along with the colour images.

    Attributes:
        message: As rosbags deserialises it.
        data: The same message in ROS 2's serialisation (CDR), ready to publish.
    """

    topic: str
    message: Any
    data: bytes


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture of a source.

    Attributes:
        pixels: (height, width, 3), RGB, uint8.
        stamp: The header's stamp, in nanoseconds.
        time: When it was recorded, in nanoseconds. This paces a replay, and in a bag it may differ
            from `stamp`.
        name: The picture's file, the video's file, or the bag's topic.
        camera: The index of its topic among those that were asked for.
        truth: Its true class, if the source has one.
        companions: The depth images that were recorded before the next frame, and the latest
            CameraInfo of each topic.
    """

    pixels: Array
    stamp: int
    time: int
    name: str
    camera: int = 0
    frame_id: str = "camera"
    truth: str = ""
    companions: Sequence[Companion] = ()


class Source(Protocol):
    """A sequence of frames that can be iterated any number of times."""

    def __iter__(self) -> Iterator[Frame]: ...

    def __len__(self) -> int:
        """The number of frames that the source declares. Fewer may turn out to be readable."""
