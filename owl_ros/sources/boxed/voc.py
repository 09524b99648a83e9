"""Reads Pascal VOC data sets, which have one XML file for each picture."""

import math
from collections import defaultdict
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from owl_ros.documents import read_lines, read_xml
from owl_ros.sources.boxed.lookup import PictureIndex, files, mentions, split_of
from owl_ros.sources.boxed.scene import ANNOTATIONS, AnnotatedObject, Scene, Splits, reading
from owl_ros.sources.boxed.shapes import rotated

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_ROTATED = ("cx", "cy", "w", "h", "angle")


def splits(path: Path) -> Splits:
    """The splits that ImageSets/Main lists, or else those of the folders. Empty if not VOC."""
    if not path.is_dir():
        return {}
    root = path.resolve().parent if path.resolve().name.lower() == "annotations" else path
    groups: dict[str, list[Path]] = defaultdict(list)
    annotations = [file for file in files(path, ".xml") if _is_voc(file)]
    for listing in files(root, ".txt") if annotations else ():
        if listing.parent.name == "Main" and "_" not in listing.stem:  # Not dog_val.txt
            with reading(listing, "a list of pictures"):
                stems = {
                    word for line in read_lines(listing, ANNOTATIONS) for word in line.split()[:1]
                }
            if listed := [file for file in annotations if file.stem in stems]:
                groups[listing.stem] += listed
    for file in () if groups else annotations:
        groups[split_of(file.parent.relative_to(path)) or "all"].append(file)
    return {name: partial(_read, group, root) for name, group in groups.items()}


def _is_voc(file: Path) -> bool:
    return mentions(file, "<annotation") and not mentions(file, "<annotations")


def _read(group: list[Path], root: Path) -> list[Scene]:
    pictures, scenes = PictureIndex([root]), []
    for file in group:
        with reading(file, "VOC XML"):
            tree = read_xml(file, ANNOTATIONS)
            objects = [_parse_object(element) for element in tree.findall("object")]
            width, height = (_number(tree, f"size/{side}") for side in ("width", "height"))
        # The XML file's own name comes first: `filename` is often stale after a renaming.
        names = (f"{file.stem}.jpg", tree.findtext("filename", "").strip())
        picture = max((pictures.find(name, file) for name in names), key=Path.is_file)
        scenes.append(Scene(picture, objects, stated_size=(width, height)))
    return scenes


def _parse_object(element: ElementTree.Element) -> AnnotatedObject:
    def field(path: str) -> str:
        if not (value := element.findtext(path, "").strip()):
            raise ValueError(f"an object has no {path}")
        return value

    if element.find("robndbox") is not None:  # roLabelImg's
        x, y, width, height, angle = (float(field(f"robndbox/{name}")) for name in _ROTATED)
        box = rotated((x - width / 2, y - height / 2, width, height), math.degrees(angle))
    else:
        left, top, right, bottom = (float(field(f"bndbox/{edge}")) for edge in _EDGES)
        # VOC counts pixels from 1, and includes the last. A box without area must stay so.
        has_area = right > left and bottom > top
        box = (left - 1, top - 1, right - left + has_area, bottom - top + has_area)
        box = rotated(
            box, _number(element, "attributes/attribute[name='rotation']/value")
        )  # CVAT's
    difficult = element.findtext("difficult", "").strip() == "1"
    return AnnotatedObject(field("name"), box, difficult)


def _number(element: ElementTree.Element, path: str) -> float:
    """The number in an optional field, or 0 if it holds none."""
    try:
        return float(element.findtext(path, ""))
    except ValueError:
        return 0.0
