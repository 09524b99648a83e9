"""Finds a data set's annotation files, the split of each, and the pictures that they name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from owl_ros.documents import MB
from owl_ros.sources.boxed.scene import ANNOTATIONS
from owl_ros.sources.dataset import SPLITS
from owl_ros.sources.folder import find_pictures, is_hidden, text

UNREAD = {  # Formats that are only named, with words that mark their files
    "CVAT for video": ("<annotations", "<track "),
    "Label Studio's own JSON": ('"original_width"', '"rectanglelabels"'),
    "LabelMe": ('"shapes"', '"imagePath"'),
    "VGG Image Annotator": ('"shape_attributes"',),
    "Create ML": ('"annotations"', '"coordinates"'),
    "Datumaro": ('"items"', '"label_id"'),
    "Supervisely": ('"classTitle"', '"exterior"'),
}


def files(folder: Path, *suffixes: str) -> list[Path]:
    """The visible files with one of these lower-case suffixes, in a folder and below it, sorted."""
    found = (f for f in folder.rglob("*") if f.suffix.lower() in suffixes and f.is_file())
    return sorted(f for f in found if not any(map(is_hidden, f.relative_to(folder).parts)))


def mentions(file: Path, *words: str) -> bool:
    """Whether a file, in UTF-8 or UTF-16, has all the words. It looks no further than its limit."""
    with file.open("rb") as stream:
        data = stream.read(ANNOTATIONS.megabytes * MB).replace(b"\0", b"")
    return all(word.encode() in data for word in words)


def split_of(path: Path) -> str:
    """The split that a path names, or "". It is `val` for valid/a.xml or instances_val2017.json."""
    words = re.findall("[a-z]+", str(path).lower())
    return next((SPLITS[word] for word in reversed(words) if word in SPLITS), "")


class PictureIndex:
    """Finds a picture by the path that an annotation gives, which is often another machine's."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for folder in folders:
            for path in find_pictures(folder):
                self._by_stem[text(path.stem).casefold()].append(path)

    def find(self, name: str, annotation: Path) -> Path:
        """The picture with the stem of `name`. If there is none, a path next to `annotation`.

        Of several, it prefers the one whose path shares most parts with `name`, then one in the
        same split as the annotation file, and then the one nearest to that file.
        """
        wanted = PureWindowsPath(text(name).casefold())  # It takes both kinds of slash.

        def similarity(path: Path) -> tuple[int, bool, int]:
            parts = set(PureWindowsPath(text(path).casefold()).parts)
            near = set(path.parts) & {*annotation.parts, annotation.stem}
            return len(parts & set(wanted.parts)), split_of(path) == split_of(annotation), len(near)

        return max(self._by_stem[wanted.stem], key=similarity, default=annotation.parent / name)
