"""Reads COCO data sets, which have one JSON file for each split."""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path

from owl_ros.sources.boxed.lookup import PictureIndex, files, split_of
from owl_ros.sources.boxed.scene import AnnotatedObject, Scene, Splits, reading

# The files of the COCO release that are not for object detection start with these.
_NOT_BOXES = ("captions", "person_keypoints", "image_info", "stuff", "panoptic")


def splits(path: Path) -> Splits:
    """The splits of a JSON file or of a folder with some. Empty if `path` is not COCO."""
    if path.is_file():
        beside = path.resolve().parent
        root = beside.parent if beside.name.lower() == "annotations" else beside
        name = split_of(Path(path.name)) or path.stem
        return {name: partial(_read, path, root)} if path.suffix.lower() == ".json" else {}
    return {
        split_of(file.relative_to(path)) or file.stem: partial(_read, file, path)
        for file in files(path, ".json")
        if not file.name.startswith(_NOT_BOXES) and b'"annotations"' in file.read_bytes()
    }


def _read(file: Path, root: Path) -> list[Scene]:
    pictures, objects, scenes = PictureIndex([root]), defaultdict(list), []
    with reading(file, "COCO JSON"):
        content = json.loads(file.read_bytes())
        names = {str(kind["id"]): str(kind["name"] or "") for kind in content["categories"]}
        for entry in content["annotations"]:
            if (name := names.get(str(entry["category_id"]))) is None:
                raise ValueError(f"category_id {entry['category_id']} is not among its categories")
            x, y, width, height = map(float, entry["bbox"] or (0, 0, 0, 0))
            crowd = bool(int(entry.get("iscrowd") or 0))
            annotated = AnnotatedObject(name.strip(), (x, y, width, height), crowd=crowd)
            objects[str(entry["image_id"])].append(annotated)
        listed = [name.strip() for name in names.values()]
        for image in content["images"]:
            picture = pictures.find(image["file_name"], file)
            scenes.append(Scene(picture, objects.pop(str(image["id"]), []), listed=listed))
    # Boxes of an image that is not listed are reported as a missing picture.
    return scenes + [Scene(root / f"(image_id {i})", boxes) for i, boxes in objects.items()]
