"""The frame that every source yields, and the interface of a source."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from owl_ros.arrays import Array
from owl_ros.vision.image.depth import DepthImage

Warn = Callable[[str], None]  # Reports a problem that does not stop the work

TF, TF_STATIC = "/tf", "/tf_static"
TF_QUEUE = 1000  # Queued messages on /tf. A replay sends all those between two frames at once.


@dataclass(frozen=True, eq=False)
class Companion:
    """A depth Image, CameraInfo or TFMessage that a bag recorded along with the colour images.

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
        companions: The depth images and the TF messages that were recorded before the next frame,
            and the latest CameraInfo of each topic.
        depth, pose: From a source that has no messages: the frame's depth, and the (4, 4)
            transform from its optical frame to `map_frame`.
    """

    pixels: Array
    stamp: int
    time: int
    name: str
    camera: int = 0
    frame_id: str = "camera"
    truth: str = ""
    companions: Sequence[Companion] = ()
    depth: DepthImage | None = None
    pose: Array | None = None


class Source(Protocol):
    """A sequence of frames that can be iterated any number of times."""

    def __iter__(self) -> Iterator[Frame]: ...

    def __len__(self) -> int:
        """The number of frames that the source declares. Fewer may turn out to be readable."""
