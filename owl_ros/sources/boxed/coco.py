"""Reads COCO data sets, which have one JSON file for each split."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from owl_ros.documents import read_json
from owl_ros.sources.boxed.lookup import UNREAD, PictureIndex, files, mentions, split_of
from owl_ros.sources.boxed.scene import JSON_ANNOTATIONS, AnnotatedObject, Scene, Splits, reading
from owl_ros.sources.boxed.shapes import Box, around, rotated

# The files of the COCO release that are not for object detection start with these.
_NOT_BOXES = ("captions", "person_keypoints", "image_info", "stuff", "panoptic")


def splits(path: Path) -> Splits:
    """The splits of a JSON file or of a folder with some. Empty if `path` is not COCO."""
    if path.is_file():
        beside = path.resolve().parent
        root = beside.parent if beside.name.lower() == "annotations" else beside
        name = split_of(Path(path.name)) or path.stem
        return (
            {name: partial(_read, path, root)}
            if path.suffix.lower() == ".json" and _is_coco(path)
            else {}
        )
    return {
        split_of(file.relative_to(path)) or file.stem: partial(_read, file, path)
        for file in files(path, ".json")
        if not file.name.startswith(_NOT_BOXES) and _is_coco(file)
    }


def _is_coco(file: Path) -> bool:
    """Whether it may be. COCO's own files have their images first, and may be over the limit."""
    if mentions(file, '"images"', '"file_name"'):
        return True
    return mentions(file, '"annotations"') and not any(mentions(file, *w) for w in UNREAD.values())


def _read(file: Path, root: Path) -> list[Scene]:
    pictures, objects, scenes = PictureIndex([root]), defaultdict(list), []
    with reading(file, "COCO JSON"):
        content = read_json(file, JSON_ANNOTATIONS)
        names = {str(kind["id"]): str(kind["name"] or "") for kind in content["categories"]}
        for entry in content["annotations"]:
            if (name := names.get(str(entry["category_id"]))) is None:
                raise ValueError(f"category_id {entry['category_id']} is not among its categories")
            crowd = bool(int(entry.get("iscrowd") or 0))
            annotated = AnnotatedObject(name.strip(), _box(entry), crowd=crowd)
            objects[str(entry["image_id"])].append(annotated)
        listed = [name.strip() for name in names.values()]
        for image in content["images"]:
            picture = pictures.find(image["file_name"], file)
            size = float(image.get("width") or 0), float(image.get("height") or 0)
            things = objects.pop(str(image["id"]), [])
            scenes.append(Scene(picture, things, listed=listed, stated_size=size))
    # Boxes of an image that is not listed are reported as a missing picture.
    return scenes + [Scene(root / f"(image_id {i})", boxes) for i, boxes in objects.items()]


def _box(entry: dict[str, Any]) -> Box:
    """An annotation's box, or else that of its polygons. CVAT may add an angle."""
    if not entry.get("bbox") and isinstance(polygons := entry.get("segmentation"), list):
        return around([float(number) for polygon in polygons for number in polygon] or [0, 0])
    x, y, width, height, *more = map(float, entry["bbox"] or (0, 0, 0, 0))
    if more:
        raise ValueError("a bbox has more than four numbers. Export upright boxes or polygons")
    attributes = entry.get("attributes")
    degrees = attributes.get("rotation") if isinstance(attributes, dict) else 0
    return rotated((x, y, width, height), float(degrees or 0))
