"""A video of labelled frames."""

import os
from pathlib import Path

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import SettingError
from owl_ros.pipeline.offline import LabelledFrame
from owl_ros.sources.folder import RATE
from owl_ros.vision.image.pictures import resize

_CODECS = {".mp4": "mp4v", ".avi": "MJPG", ".webm": "VP80"}  # Those that OpenCV's wheels have
_OPENING = 10  # Frames from which the rate is measured


class VideoWriter:
    """It shows the first camera, and has its first frame's size."""

    def __init__(self, path: Path, source: Path) -> None:
        self._path = path = path.expanduser().resolve()
        if path.suffix.lower() not in _CODECS:
            raise SettingError(f"--video {path} must end in one of {', '.join(_CODECS)}")
        if path == source.resolve():
            raise SettingError(f"--video {path} is the source, and would overwrite it")
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            raise SettingError(f"--video {path} is not a file in a folder that can be written")
        self._waiting: list[tuple[int, Array]] = []
        self._writer: cv2.VideoWriter | None = None

    def add(self, result: LabelledFrame) -> None:
        if not result.frame.camera:
            self._waiting.append((result.frame.time, result.drawn()))
        if self._writer or len(self._waiting) == _OPENING:
            self._flush()

    def close(self) -> None:
        if self._waiting:
            self._flush()
        if self._writer:
            self._writer.release()

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if not self._writer:
            self._size = [
                side + side % 2 for side in waiting[0][1].shape[1::-1]
            ]  # Codecs need even.
            seconds = (waiting[-1][0] - waiting[0][0]) / 1e9
            rate = np.clip((len(waiting) - 1) / seconds, 1, 240) if seconds > 0 else RATE
            codec = cv2.VideoWriter.fourcc(*_CODECS[self._path.suffix.lower()])
            self._writer = cv2.VideoWriter(str(self._path), codec, round(rate, 2), self._size)
            if not self._writer.isOpened():
                raise SettingError(f"OpenCV cannot write {self._path}. Try another ending.")
        for _, pixels in waiting:
            self._writer.write(cv2.cvtColor(_fitted(pixels, *self._size), cv2.COLOR_RGB2BGR))


def _fitted(pixels: Array, width: int, height: int) -> Array:
    """In the middle of a black frame of that size, and shrunk if need be."""
    scale = min(1, width / pixels.shape[1], height / pixels.shape[0])
    rows, columns = (max(1, round(side * scale)) for side in pixels.shape[:2])
    canvas = np.zeros((height, width, 3), np.uint8)
    top, left = (height - rows) // 2, (width - columns) // 2
    canvas[top : top + rows, left : left + columns] = resize(pixels, columns, rows)
    return canvas
