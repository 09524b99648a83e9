"""Writes labelled frames to a video file, for `owl label --video`."""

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
_RATE_FRAMES = 10  # The first frames, from which the frame rate is measured
_MAX_DRIFT = 0.2  # Seconds by which a frame may be shown early or late
_MAX_PAUSE = 10.0  # Seconds for which a frame is held. A longer gap is a jump of the clock.


class VideoWriter:
    """Writes the first camera's frames, with their labels, at the size of its first frame.

    The first frames are buffered until the frame rate can be measured. If the rate then varies,
    `close` writes the file again with frames repeated, since OpenCV writes only constant rates.
    `source` is the input's path, which must not be overwritten.
    """

    def __init__(self, path: Path, source: Path) -> None:
        self._path = path = path.expanduser().resolve()
        if path.suffix.lower() not in _CODECS:
            raise SettingError(f"--video {path} must end in one of {', '.join(_CODECS)}")
        if path == source.resolve():
            raise SettingError(f"--video {path} is the source, and would overwrite it")
        if path.is_dir() or not os.access(path.parent, os.W_OK):
            raise SettingError(f"--video {path} is not a file in a folder that can be written")
        self._buffer: list[tuple[int, Array]] = []  # Time in nanoseconds, and RGB pixels
        self._times: list[int] = []
        self._writer: cv2.VideoWriter | None = None

    def add(self, result: LabelledFrame) -> None:
        if not result.frame.camera:
            self._buffer.append((result.frame.time, result.drawn()))
            self._times.append(result.frame.time)
        if self._writer or len(self._buffer) == _RATE_FRAMES:
            self._flush()

    def close(self) -> None:
        if self._buffer:
            self._flush()
        if self._writer:
            self._writer.release()
            gaps = (np.diff(self._times) / 1e9).clip(0, _MAX_PAUSE)
            if gaps.any() and np.abs(np.cumsum(gaps - 1 / self._rate)).max() > _MAX_DRIFT:
                self._retime(gaps)

    def _retime(self, gaps: Array) -> None:
        """Rewrites the file so that these seconds pass between its frames. None is left out."""
        rate = np.clip(1 / np.percentile(gaps[gaps > 0], 10), 1, max(60, 1 / gaps.mean()))
        partial = self._path.with_name(f".{os.getpid()}.{self._path.name}")
        try:
            writer, capture = self._open(partial, rate), cv2.VideoCapture(str(self._path))
            written = 0
            for end in np.cumsum([*gaps, gaps[-1]]):
                pixels = capture.read()[1]
                for _ in range(max(1, round(end * rate) - written) if pixels is not None else 0):
                    writer.write(pixels)
                    written += 1
            writer.release()
            partial.replace(self._path)
        finally:
            partial.unlink(missing_ok=True)

    def _open(self, path: Path, rate: float) -> cv2.VideoWriter:
        codec = cv2.VideoWriter.fourcc(*_CODECS[path.suffix.lower()])
        if not (writer := cv2.VideoWriter(str(path), codec, round(rate, 2), self._size)).isOpened():
            raise SettingError(f"OpenCV cannot write {self._path}. Try another file extension.")
        return writer

    def _flush(self) -> None:
        """Writes the buffered frames. The first call opens the file."""
        frames, self._buffer = self._buffer, []
        if not self._writer:
            # Codecs need an even width and height.
            self._size = [side + side % 2 for side in frames[0][1].shape[1::-1]]
            seconds = (frames[-1][0] - frames[0][0]) / 1e9
            self._rate = np.clip((len(frames) - 1) / seconds, 1, 240) if seconds > 0 else RATE
            self._writer = self._open(self._path, self._rate)
        for _, pixels in frames:
            self._writer.write(cv2.cvtColor(_letterbox(pixels, *self._size), cv2.COLOR_RGB2BGR))


def _letterbox(pixels: Array, width: int, height: int) -> Array:
    """The picture in the middle of a black frame of that size, shrunk if it does not fit."""
    scale = min(1, width / pixels.shape[1], height / pixels.shape[0])
    rows, columns = (max(1, round(side * scale)) for side in pixels.shape[:2])
    canvas = np.zeros((height, width, 3), np.uint8)
    top, left = (height - rows) // 2, (width - columns) // 2
    canvas[top : top + rows, left : left + columns] = resize(pixels, columns, rows)
    return canvas
