"""Finds picture files, and reads a folder of them as a stream of frames."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted, ns

from owl_ros.errors import ImageError, SourceError
from owl_ros.sources.frame import Frame, Warn
from owl_ros.vision.image.decoding import read_picture

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff", ".pgm", ".ppm")
_UNREADABLE = (
    ".heic",
    ".heif",
    ".hif",
    ".avif",
    ".jxl",
    ".dng",
)  # Listed, so that they get a warning
RATE = 30  # Hz at which pictures are stamped


@dataclass(frozen=True)
class Picture:
    """A picture file, and its true class if that is known."""

    path: Path
    truth: str = ""


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES + _UNREADABLE


def is_hidden(name: str) -> bool:
    """Whether a file or folder is hidden, or is metadata of macOS, Synology or Windows."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def text(name: str | Path) -> str:
    """A file name as valid Unicode that can be stored and sent. macOS's accents are composed."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def find_pictures(folder: Path) -> list[Path]:
    """The pictures in a folder and below it, in natural order: frame2 before frame10."""
    found = []
    for parent, children, files in os.walk(folder, followlinks=True):
        children[:] = [name for name in children if not is_hidden(name)]
        found += [Path(parent, name) for name in files if not is_hidden(name)]
    return natsorted(sorted(filter(is_picture, found)), alg=ns.PATH | ns.IGNORECASE)


class Pictures:
    """Picture files as a `Source`, stamped at `RATE` from 0. Unreadable ones are skipped."""

    def __init__(self, root: Path, pictures: Sequence[Picture], warn: Warn) -> None:
        self._root, self._pictures, self._warn = root, pictures, warn

    @classmethod
    def under(cls, path: Path, warn: Warn) -> "Pictures":
        """A folder's pictures, or a single one. A picture's top subfolder is its class."""
        if not path.is_dir():
            return cls(path.parent, [Picture(path)], warn)
        pictures = [
            Picture(file, text(file.relative_to(path).parts[0]) if file.parent != path else "")
            for file in find_pictures(path)
        ]
        if not pictures:
            raise SourceError(f"{path} holds no bag and no pictures ({', '.join(SUFFIXES)})")
        return cls(path, pictures, warn)

    def __len__(self) -> int:
        return len(self._pictures)

    def __iter__(self) -> Iterator[Frame]:
        index, cause = 0, ""
        for picture in self._pictures:
            try:
                pixels = read_picture(picture.path)
            except ImageError as error:
                self._warn(f"skipped {(cause := text(str(error)))}")
                continue
            stamp = round(index * 10**9 / RATE)
            name = text(picture.path.relative_to(self._root))
            yield Frame(pixels, stamp, stamp, name, truth=picture.truth)
            index += 1
        if not index:
            raise SourceError(f"no picture in {self._root} can be read, such as {cause}")
