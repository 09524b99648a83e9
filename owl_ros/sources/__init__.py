"""Reads bags, videos, picture folders and data sets, without ROS."""

from collections.abc import Sequence
from pathlib import Path

from owl_ros.errors import SourceError
from owl_ros.sources import bag, folder, video
from owl_ros.sources.frame import Frame, Source, Warn

__all__ = ["Frame", "Source", "open_source"]


def open_source(
    path: Path,
    warn: Warn,
    topics: Sequence[str] = (),
    depth: Sequence[tuple[str, str]] = (),
    tf: bool = False,
) -> Source:
    """Opens a bag, a video, a folder of pictures or one picture as a stream of frames.

    Whatever can be checked without reading the frames is checked at once.

    Args:
        warn: Is called during iteration, for frames that cannot be decoded.
        topics: A bag's image topics. If there are none, the bag must have exactly one.
        depth: For each of those, its (depth topic, CameraInfo topic).
        tf: Whether the frames carry a bag's /tf and /tf_static. A source may have none.
    """
    if not path.exists():
        raise SourceError(f"{path} does not exist")
    if files := bag.storage_files(path):
        return bag.Bag(path, files, topics, depth, tf, warn)
    if depth:
        raise SourceError(f"{path} is not a bag, so it has nothing for depth_topic")
    if len(topics) > 1:
        raise SourceError(f"{path} is not a bag, so it cannot feed {len(topics)} topics")
    if path.is_dir() or folder.is_picture(path):
        return folder.Pictures.under(path, warn)
    if path.suffix.lower() in video.SUFFIXES:
        return video.Video(path, warn)
    raise SourceError(
        f"{path} is not a bag ({', '.join(bag.SUFFIXES)}), a video ({', '.join(video.SUFFIXES)}), "
        "a picture or a folder"
    )
