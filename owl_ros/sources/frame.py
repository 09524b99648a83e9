"""What every source yields."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from owl_ros.arrays import Array

Warn = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Companion:
    """A depth image or a calibration from a bag."""

    topic: str
    message: Any
    data: bytes  # As ROS 2 serialises it


@dataclass(frozen=True, eq=False)
class Frame:
    pixels: Array  # RGB
    stamp: int  # Nanoseconds
    time: int  # When it was recorded, which paces a replay. A bag's may differ from the stamp.
    name: str  # The picture's file, the video's file, or the bag's topic
    camera: int = 0  # Its position among the topics that were asked for
    frame_id: str = "camera"
    truth: str = ""  # Its class, where the source says
    companions: Sequence[Companion] = ()  # Those recorded before the next frame


class Source(Protocol):
    """Can be read any number of times."""

    def __iter__(self) -> Iterator[Frame]: ...

    def __len__(self) -> int:
        """How many frames it claims to have."""
