"""Reads video files through OpenCV."""

from collections.abc import Iterator
from pathlib import Path

import cv2

from owl_ros.errors import ImageError, SourceError
from owl_ros.sources.folder import RATE, text
from owl_ros.sources.frame import Frame, Warn
from owl_ros.vision.image import codecs

# Not whatever FFmpeg opens: it draws text files, and follows playlists to other hosts.
SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv"),
    *(".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".gif"),
    *(".h264", ".264", ".avc", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".ivf", ".y4m"),
)


class Video:
    """A video file as a `Source`. Each frame is stamped with its time in the video."""

    def __init__(self, path: Path, warn: Warn) -> None:
        self._path, self._warn = path, warn
        try:
            codecs.check_header(path)  # A GIF's. Opening it would decode a frame.
            capture = self._open()
            size = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
            codecs.check_size(*(max(1, int(side)) for side in size))
        except ImageError as error:
            raise SourceError(f"{path}: {error}") from None
        self._count = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        rate = capture.get(cv2.CAP_PROP_FPS)
        self._period = round(10**9 / (rate if 0 < rate <= 1000 else RATE))  # On average
        if not capture.grab():
            raise SourceError(
                f"{path} is damaged, or its codec is not one that OpenCV reads. "
                "`ffmpeg -i FILE -c:v libx264 clip.mp4` converts it."
            )

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Frame]:
        capture, read, stamp, longest = self._open(), 0, 0, self._period
        while (pixels := capture.read()[1]) is not None:
            last, stamp = stamp, max(0, round(capture.get(cv2.CAP_PROP_POS_MSEC) * 10**6))
            if read and stamp <= last:  # A bare stream has no times.
                stamp = last + self._period
            rgb = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
            yield Frame(rgb, stamp, stamp, text(self._path.name))
            read, longest = read + 1, max(longest, stamp - last)
        # Containers may estimate the count from their duration, which a varying rate belies.
        if max(read, (stamp + longest) / self._period) < 0.95 * self._count:
            self._warn(f"{self._path} ends after {read} of {self._count} frames. Is it cut short?")

    def _open(self) -> cv2.VideoCapture:
        # An absolute path, so that FFmpeg cannot take a colon in the name for a protocol.
        capture = cv2.VideoCapture(str(self._path.resolve()), cv2.CAP_FFMPEG)
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # Some versions leave phones' videos turned.
        return capture
