"""Reads video files through OpenCV."""

from collections.abc import Iterator
from pathlib import Path

import cv2

from owl_ros.errors import SourceError
from owl_ros.sources.folder import text
from owl_ros.sources.frame import Frame, Warn

SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".ts", ".wmv", ".gif")


class Video:
    """A video file as a `Source`. Each frame is stamped with its time in the video."""

    def __init__(self, path: Path, warn: Warn) -> None:
        self._path, self._warn = path, warn
        capture = self._open()
        self._count = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        if not capture.grab():
            raise SourceError(f"{path} is damaged, or its codec is not one that OpenCV reads")

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Frame]:
        capture, read = self._open(), 0
        while (pixels := capture.read()[1]) is not None:
            stamp = max(0, round(capture.get(cv2.CAP_PROP_POS_MSEC) * 10**6))
            rgb = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
            yield Frame(rgb, stamp, stamp, text(self._path.name))
            read += 1
        if read < 0.95 * self._count:  # Containers only estimate the count.
            self._warn(f"{self._path} ends after {read} of {self._count} frames. Is it cut short?")

    def _open(self) -> cv2.VideoCapture:
        # An absolute path, so that FFmpeg cannot take a colon in the name for a protocol.
        return cv2.VideoCapture(str(self._path.resolve()), cv2.CAP_FFMPEG)
