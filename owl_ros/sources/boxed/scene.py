"""What the readers of every format give, and what they share."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from owl_ros.errors import DataError, OwlError, describe
from owl_ros.sources.dataset import SPLITS
from owl_ros.sources.folder import find_pictures, is_stray, text


@dataclass(frozen=True)
class AnnotatedObject:
    name: str
    box: tuple[float, float, float, float]  # x, y, width, height
    difficult: bool = False  # It need not be found.
    crowd: bool = False  # Nor need this, and a box that is mostly inside it is no error.

    def __post_init__(self) -> None:
        if not self.name:
            raise ValueError("a box's class has no name")

    @property
    def is_empty(self) -> bool:
        return not (min(self.box[2:]) > 0 and all(map(math.isfinite, self.box)))


@dataclass(frozen=True)
class Scene:
    path: Path
    things: Sequence[AnnotatedObject]
    relative: bool = False  # Boxes are shares of the picture's sides, not pixels.
    listed: Sequence[str] = ()  # The data set's classes, if it has a list of them


Splits = dict[str, Callable[[], list[Scene]]]  # Only the one that is wanted is read.


def files(folder: Path, *suffixes: str) -> list[Path]:
    """Those in the folder and below it."""
    return sorted(
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in suffixes
        and not any(map(is_stray, file.relative_to(folder).parts))
        and file.is_file()
    )


def split_of(path: Path) -> str:
    """`val` for valid/a.xml or instances_val2017.json. Empty if the path does not say."""
    words = re.findall("[a-z]+", str(path).lower())
    return next((SPLITS[word] for word in reversed(words) if word in SPLITS), "")


class PictureIndex:
    """Finds a picture by the name that an annotation gives, which is often another machine's."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for folder in folders:
            for path in find_pictures(folder):
                self._by_stem[text(path.stem).casefold()].append(path)

    def find(self, name: str, annotation: Path) -> Path:
        """Of several, the one whose path is most like the name's, and then the annotation's."""
        wanted = PureWindowsPath(text(name).casefold())  # It takes both kinds of slash.

        def likeness(path: Path) -> tuple[int, bool, int]:
            parts = set(PureWindowsPath(text(path).casefold()).parts)
            near = set(path.parts) & {*annotation.parts, annotation.stem}
            return len(parts & set(wanted.parts)), split_of(path) == split_of(annotation), len(near)

        return max(self._by_stem[wanted.stem], key=likeness, default=annotation.parent / name)


@contextmanager
def reading(where: object, what: str) -> Iterator[None]:
    try:
        yield
    except OwlError:
        raise
    except Exception as error:  # Each parser has its own, and a wrong shape raises built-in ones.
        why = f"it lacks {error}" if isinstance(error, KeyError) else describe(error)
        raise DataError(f"{where} is not {what}: {why}") from None
