"""Reads YOLO data sets: a text file for each picture, and class names in YAML or classes.txt."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path, PureWindowsPath

from owl_ros.documents import SMALL, Limit, read_lines, read_yaml
from owl_ros.errors import DataError
from owl_ros.sources.boxed.lookup import files, mentions, split_of
from owl_ros.sources.boxed.scene import ANNOTATIONS, AnnotatedObject, Scene, Splits, reading
from owl_ros.sources.boxed.shapes import around
from owl_ros.sources.dataset import SPLITS
from owl_ros.sources.folder import find_pictures, is_picture

_YAML = (".yaml", ".yml")
_NAME_LISTS = ("classes.txt", "obj.names")
Names = Mapping[int, str]  # Class names, by number


def splits(path: Path) -> Splits:
    """The splits that the YAML file names, or else those of the folders. Empty if not YOLO."""
    if path.is_file():
        return _yaml_splits(path) if path.suffix.lower() in _YAML else {}
    yamls = [f for f in files(path, *_YAML) if f.parent == path and mentions(f, "names")]
    if len(yamls) > 1:
        raise DataError(f"{path} has several YAML files. Give one, such as {yamls[0]}")
    if yamls:
        return _yaml_splits(yamls[0])
    if not (lists := [file for file in files(path, ".txt", ".names") if file.name in _NAME_LISTS]):
        return {}
    names, groups = dict(enumerate(filter(None, _lines(lists[0])))), defaultdict(list)
    for picture in find_pictures(path):
        groups[split_of(picture.parent.relative_to(path)) or "all"].append(picture)
    if not any(_label_file(p).is_file() for group in groups.values() for p in group):
        return {}
    return {split: partial(_read, group, names) for split, group in groups.items()}


def _yaml_splits(file: Path) -> Splits:
    with reading(file, "a YOLO data set's YAML"):
        content = read_yaml(file, as_text=True)  # A class may be called "no".
        given = content["names"]
        pairs = given.items() if isinstance(given, dict) else enumerate(given)
        names = {int(number): name.strip() for number, name in pairs}
        root = str(content.get("path", ""))

    def read(entries: str | list[str]) -> list[Scene]:
        entries = [entries] if isinstance(entries, str) else entries
        pictures = [picture for entry in entries for picture in _pictures(file, root, entry)]
        return _read(pictures, names, has_keypoints="kpt_shape" in content)

    return {
        SPLITS[key]: partial(read, value)
        for key, value in content.items()
        if key in SPLITS and value not in ("", "null", [])
    }


def _pictures(file: Path, root: str, entry: str) -> list[Path]:
    """The pictures of one entry in the YAML file: a folder, or a text file that lists them."""
    if not (place := _locate(entry, file.parent / root.replace("\\", "/"), file.parent)):
        raise DataError(f"{file} names {entry}, which is neither under its `path` nor beside it")
    if place.is_dir():
        labels = _label_file(place / "any").parent
        found = find_pictures(place)
        owned = set(map(_label_file, found))
        # A label file without a picture is reported as a missing picture.
        orphans = [f for f in files(labels, ".txt") if f not in owned and f.name not in _NAME_LISTS]
        return found + [place / f"{orphan.stem}.jpg" for orphan in orphans]
    listed = [line for line in _lines(place, ANNOTATIONS) if is_picture(Path(line))]
    return [_locate(line, place.parent, file.parent) or place.parent / line for line in listed]


def _locate(name: str, *bases: Path) -> Path | None:
    """Finds a path under one of the `bases`, or returns None.

    Paths are often those of the author's machine, so ever shorter tails of it are tried.
    """
    parts = PureWindowsPath(name).parts
    tails = [Path(name), *(Path(*parts[first:]) for first in range(len(parts)))]
    return next((b / tail for tail in tails for b in bases if (b / tail).exists()), None)


def _label_file(picture: Path) -> Path:
    """A picture's label file: under `labels` in place of the last `images`, or else next to it."""
    for parent in picture.parents:
        if parent.name.lower() == "images":
            for labels in map(parent.with_name, ("labels", "Labels")):
                if labels.is_dir():
                    return labels / picture.relative_to(parent).with_suffix(".txt")
    return picture.with_suffix(".txt")


def _read(pictures: list[Path], names: Names, has_keypoints: bool = False) -> list[Scene]:
    scenes, listed = [], list(names.values())
    for picture in pictures:
        file, objects = _label_file(picture), []
        for number, line in enumerate(_lines(file) if file.is_file() else (), 1):
            with reading(f"line {number} of {file}", "a YOLO box"):
                objects += [_parse_box(line, names, has_keypoints)] if line else []
        scenes.append(Scene(picture, objects, relative=True, listed=listed))
    return scenes


def _parse_box(line: str, names: Names, has_keypoints: bool) -> AnnotatedObject:
    """Parses a label line: a class number, then a centre and a size, or a polygon's corners.

    Keypoints may follow the size. Without a YAML file to say so, they show by their visibilities,
    which are 0, 1 or 2 where a polygon would have a coordinate.
    """
    kind, *numbers = map(float, line.split())
    if kind not in names:
        raise ValueError(f"class {kind:g} is not among the {len(names)} names")
    if has_keypoints or (len(numbers) % 3 == 1 and _are_visibilities(numbers)):
        numbers = numbers[:4]
    if len(numbers) >= 6 and len(numbers) % 2 == 0:
        box = around(numbers)
    elif len(numbers) in (4, 5):  # The fifth is a score.
        x, y, width, height = numbers[:4]
        box = (x - width / 2, y - height / 2, width, height)
    else:
        raise ValueError("it should be a class, then x, y, width and height")
    if max(numbers) > 2:
        raise ValueError("its numbers should be shares of the picture's sides, not pixels")
    return AnnotatedObject(names[int(kind)], box)


def _are_visibilities(numbers: list[float]) -> bool:
    """Whether every third number after the box is one, and the line cannot be a polygon's."""
    flags = set(numbers[6::3])
    return flags <= {0, 1, 2} and (2 in flags or len(numbers) % 2 == 1 or not any(numbers[4:]))


def _lines(file: Path, limit: Limit = SMALL) -> list[str]:
    with reading(file, "UTF-8 text"):
        return read_lines(file, limit)
