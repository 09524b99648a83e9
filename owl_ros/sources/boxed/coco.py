"""COCO JSON: one file for each split."""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path

from owl_ros.sources.boxed.scene import (
    AnnotatedObject,
    PictureIndex,
    Scene,
    Splits,
    files,
    reading,
    split_of,
)

_NOT_BOXES = ("captions", "person_keypoints", "image_info", "stuff", "panoptic")  # COCO's own


def splits(path: Path) -> Splits:
    if path.is_file():
        beside = path.resolve().parent
        root = beside.parent if beside.name.lower() == "annotations" else beside
        is_json = path.suffix.lower() == ".json"
        return (
            {split_of(Path(path.name)) or path.stem: partial(_read, path, root)} if is_json else {}
        )
    return {
        split_of(file.relative_to(path)) or file.stem: partial(_read, file, path)
        for file in files(path, ".json")
        if not file.name.startswith(_NOT_BOXES) and b'"annotations"' in file.read_bytes()
    }


def _read(file: Path, root: Path) -> list[Scene]:
    album, things = PictureIndex([root]), defaultdict(list)
    with reading(file, "COCO JSON"):
        content = json.loads(file.read_bytes())
        names = {str(kind["id"]): str(kind["name"] or "") for kind in content["categories"]}
        for entry in content["annotations"]:
            if (name := names.get(str(entry["category_id"]))) is None:
                raise ValueError(f"category_id {entry['category_id']} is not among its categories")
            x, y, width, height = map(float, entry["bbox"] or (0, 0, 0, 0))
            thing = AnnotatedObject(
                name.strip(), (x, y, width, height), crowd=bool(int(entry.get("iscrowd") or 0))
            )
            things[str(entry["image_id"])].append(thing)
        listed = [name.strip() for name in names.values()]
        scenes = [
            Scene(
                album.find(image["file_name"], file),
                things.pop(str(image["id"]), []),
                listed=listed,
            )
            for image in content["images"]
        ]
    return scenes + [Scene(root / f"(image_id {i})", boxes) for i, boxes in things.items()]
