"""Reads "CVAT for images" exports, which have one XML file for all pictures."""

from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from owl_ros.documents import read_xml
from owl_ros.sources.boxed.lookup import PictureIndex, files, mentions, split_of
from owl_ros.sources.boxed.scene import ANNOTATIONS, AnnotatedObject, Scene, Splits, reading
from owl_ros.sources.boxed.shapes import around, rotated


def splits(path: Path) -> Splits:
    """The splits that the pictures' `subset` names. Empty if `path` is not such an export."""
    candidates = files(path, ".xml") if path.is_dir() else [path] * (path.suffix.lower() == ".xml")
    groups: dict[str, list[tuple[Path, Element]]] = {}
    for file in candidates:
        if mentions(file, "<annotations") and mentions(file, "<image "):
            with reading(file, "CVAT XML"):
                for image in read_xml(file, ANNOTATIONS).findall("image"):
                    split = split_of(Path(image.get("subset") or file.relative_to(path)))
                    groups.setdefault(split or "all", []).append((file, image))
    root = path if path.is_dir() else path.parent
    return {split: partial(_read, group, root) for split, group in groups.items()}


def _read(images: list[tuple[Path, Element]], root: Path) -> list[Scene]:
    pictures, scenes = PictureIndex([root]), []
    for file, image in images:
        with reading(file, "CVAT XML"):
            name = f"{image.get('subset', '.')}/{image.attrib['name']}"
            size = float(image.get("width") or 0), float(image.get("height") or 0)
            things = list(filter(None, map(_parse_shape, image)))
            scenes.append(Scene(pictures.find(name, file), things, stated_size=size))
    return scenes


def _parse_shape(shape: Element) -> AnnotatedObject | None:
    """The box around a shape. Tags, points, lines and skeletons have none."""

    def numbers(names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names.split()]

    if shape.tag == "box":
        box = around(numbers("xtl ytl xbr ybr"))
    elif shape.tag == "polygon":
        box = around([*map(float, shape.attrib["points"].replace(";", ",").split(","))])
    elif shape.tag == "ellipse":
        x, y, rx, ry = numbers("cx cy rx ry")
        box = x - rx, y - ry, 2 * rx, 2 * ry
    elif shape.tag == "mask":
        x, y, width, height = numbers("left top width height")
        box = x, y, width, height
    else:
        return None
    box = rotated(box, float(shape.get("rotation") or 0), shape.tag == "ellipse")
    return AnnotatedObject(shape.attrib["label"].strip(), box)
