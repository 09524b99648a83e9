"""Reads bags, videos, picture folders and data sets, without ROS."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from owl_ros.errors import SourceError
from owl_ros.settings import DepthSettings
from owl_ros.sources import folder, video
from owl_ros.sources.bag import folder as bag_folder
from owl_ros.sources.bag.frames import INFO_TYPE, Bag
from owl_ros.sources.frame import Frame, Source, Warn
from owl_ros.vision.image.decoding import Decode, decode_message
from owl_ros.vision.image.lens import is_rectified

__all__ = ["Frame", "Source", "check_exists", "implied_by_bag", "open_source"]

# A URL, in which `Path` has made one slash of two, or a camera's device
_LIVE = re.compile(r"(?P<kind>[A-Za-z][\w+]+):/|/dev/(video|v4l)")


def open_source(
    path: Path,
    warn: Warn,
    topics: Sequence[str] = (),
    depth: Sequence[tuple[str, str]] = (),
    tf: bool = False,
    decode: Decode = decode_message,
) -> Source:
    """Opens a bag, a video, a folder of pictures or one picture as a stream of frames.

    Whatever can be checked without reading the frames is checked at once.

    Args:
        warn: Is called for files and frames that are skipped.
        topics: A bag's image topics. If there are none, the bag must have exactly one camera's.
        depth: For each of those, its (depth topic, CameraInfo topic).
        tf: Whether the frames carry a bag's /tf and /tf_static. A source may have none.
        decode: Turns a bag's image messages into pixels.
    """
    check_exists(path)
    if files := bag_folder.storage_files(path, warn):
        return Bag(path, files, warn, topics, depth, tf, decode)
    if depth:
        raise SourceError(f"{path} is not a bag, so it has nothing for depth_topic")
    if len(topics) > 1:
        raise SourceError(f"{path} is not a bag, so it cannot feed {len(topics)} topics")
    if path.is_dir() or folder.is_picture(path):
        return folder.Pictures.under(path, warn)
    if path.suffix.lower() in video.SUFFIXES:
        return video.Video(path, warn)
    raise SourceError(
        f"{path} is not a bag ({', '.join(bag_folder.SUFFIXES)}), a video "
        f"({', '.join(video.SUFFIXES)}), a picture or a folder. Unpack or convert it first."
    )


def check_exists(path: Path) -> None:
    """Raises SourceError for a path that does not exist, or is a stream and not a recording."""
    if (live := _LIVE.match(str(path))) and not (path.is_file() or path.is_dir()):
        what = f"a {live['kind']}:// address" if live["kind"] else "a camera's device"
        raise SourceError(  # Not the address itself, which often holds a password
            f"the source is {what}, but only recordings are read. Publish the stream with a ROS "
            "driver, such as gscam or usb_cam, and set image_topic. Or save it to a file, as with "
            "`ffmpeg -i STREAM -c copy clip.mkv`."
        )
    if not path.exists():
        raise SourceError(f"the source {path} does not exist")


def implied_by_bag(path: Path, values: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that follow from the name of a bag's image topic, where none is given."""
    implied: dict[str, Any] = {}
    if values.get("depth_topic") and "image_topic" not in values:
        with suppress(SourceError):  # `open_source` reports it.
            depths = [(topic, "") for topic in DepthSettings.pick(values).depth_topic]
            if isinstance(bag := open_source(path, lambda _: None, depth=depths), Bag):
                depth = {"image_topic": bag.topics, "depth_topic": bag.topics}
                [(_, info)] = DepthSettings.parse(depth).depth_topics()
                implied["image_rectified"] = is_rectified(bag.topics[0])
                if info in bag.topics_of(INFO_TYPE):
                    implied["camera_info_topic"] = info
    return implied
