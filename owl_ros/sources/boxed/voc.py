"""Pascal VOC: one XML file for each picture."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from owl_ros.sources.boxed.scene import (
    AnnotatedObject,
    PictureIndex,
    Scene,
    Splits,
    files,
    reading,
    split_of,
)


def splits(path: Path) -> Splits:
    """As ImageSets/Main lists them, or else by their folders."""
    if not path.is_dir():
        return {}
    root = path.resolve().parent if path.resolve().name.lower() == "annotations" else path
    groups: dict[str, list[Path]] = defaultdict(list)
    every = [file for file in files(path, ".xml") if b"<annotation" in file.read_bytes()]
    for listing in files(root, ".txt") if every else ():
        if listing.parent.name == "Main" and "_" not in listing.stem:  # Not dog_val.txt
            with reading(listing, "a list of pictures"):
                stems = set(listing.read_text("utf-8-sig").split())
            if listed := [file for file in every if file.stem in stems]:
                groups[listing.stem] += listed
    for file in () if groups else every:
        groups[split_of(file.parent.relative_to(path)) or "all"].append(file)
    return {name: partial(_read, group, root) for name, group in groups.items()}


def _read(group: list[Path], root: Path) -> list[Scene]:
    album, scenes = PictureIndex([root]), []
    for file in group:
        with reading(file, "VOC XML"):
            tree = ElementTree.parse(file)
            things = [_thing(element) for element in tree.findall("object")]
        # Files are renamed in pairs more often than `filename` is kept true.
        names = (f"{file.stem}.jpg", tree.findtext("filename", "").strip())
        scenes.append(Scene(max((album.find(n, file) for n in names), key=Path.is_file), things))
    return scenes


def _thing(element: ElementTree.Element) -> AnnotatedObject:
    def field(path: str) -> str:
        if not (value := element.findtext(path, "").strip()):
            raise ValueError(f"an object has no {path}")
        return value

    left, top, right, bottom = (
        float(field(f"bndbox/{s}")) for s in ("xmin", "ymin", "xmax", "ymax")
    )
    edge = right > left and bottom > top  # VOC counts pixels from 1, and includes the last.
    box = (left - 1, top - 1, right - left + edge, bottom - top + edge)
    return AnnotatedObject(
        field("name"), box, difficult=element.findtext("difficult", "").strip() == "1"
    )
