"""Exports named classes' kept frames as a COCO data set, on which `owl fit` trains a detector."""

import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import numpy as np
from PIL import Image

from owl_ros.arrays import Array
from owl_ros.errors import RequestError
from owl_ros.learning.memory.records import ClassRecord, KeptFrame
from owl_ros.storage.exchange import MAX_BYTES, MAX_MB
from owl_ros.vision.image.boxes import nested, suppress

ANNOTATIONS = "train.json"
# Two boxes of one class are duplicates if more than this fraction of either lies in the other.
_MAX_OVERLAP = 0.6


def pack(records: Sequence[ClassRecord], frames: Iterable[tuple[KeptFrame, Array]]) -> bytes:
    """Gives a ZIP of the frames that show these classes, with their COCO annotations.

    Args:
        records: The classes. Each must have a name, and be in at least one frame.
        frames: Each frame with the class ids of its boxes, which are ordered best score first.
            Other classes' boxes are left out, and so are duplicates of a better box.
    """
    if unnamed := [record.class_id for record in records if not record.named]:
        raise RequestError(f"class {unnamed[0]} has no name. `owl classes rename` gives it one.")
    if not records:
        raise RequestError("no discovered class has a name. `owl classes rename` gives one.")
    categories = {record.class_id: number for number, record in enumerate(records, 1)}
    images: list[dict] = []
    boxes: list[dict] = []
    data = io.BytesIO()
    with ZipFile(data, "w") as archive:
        for frame, class_ids in frames:
            if not (rows := np.flatnonzero(np.isin(class_ids, list(categories)))).size:
                continue
            same_class = class_ids[rows, None] == class_ids[rows]
            duplicates = same_class & nested(frame.boxes[rows], _MAX_OVERLAP)
            number, (width, height) = len(images) + 1, Image.open(io.BytesIO(frame.jpeg)).size
            name = f"images/{number:04}.jpg"
            archive.writestr(name, frame.jpeg)
            images.append({"id": number, "file_name": name, "width": width, "height": height})
            for row in rows[suppress(duplicates)]:
                box = (frame.boxes[row].astype(float) * ([width, height] * 2)).round(1).tolist()
                ids = {"id": len(boxes) + 1, "image_id": number}
                shape = {"bbox": box, "area": round(box[2] * box[3], 1), "iscrowd": 0}
                boxes.append({**ids, "category_id": categories[class_ids[row]], **shape})
        _check_all_shown(records, categories, {box["category_id"] for box in boxes})
        document = {
            "info": {"description": "Boxes by owl_ros, with the names that an operator gave"},
            "images": images,
            "annotations": boxes,
            "categories": [{"id": categories[r.class_id], "name": r.name} for r in records],
        }
        archive.writestr(ANNOTATIONS, json.dumps(document, indent=1) + "\n")
    if data.tell() > MAX_BYTES:
        raise RequestError(f"the frames take over {MAX_MB} MB. Export fewer classes.")
    return data.getvalue()


def _check_all_shown(
    records: Sequence[ClassRecord], categories: dict[int, int], shown: set
) -> None:
    if unseen := [record for record in records if categories[record.class_id] not in shown]:
        others = " ".join(str(record.class_id) for record in records if record not in unseen)
        raise RequestError(
            f'no kept frame shows class {unseen[0].class_id}, "{unseen[0].name}". '
            "Run the agent in objects mode with keep_frames:=200, and let it see it."
            + f" Or export the others alone, by their ids: {others}"
            * bool(others)
        )


def check_empty(folder: Path) -> None:
    """Raises RequestError unless the folder is missing or empty.

    An earlier export may have been corrected since, so nothing is ever replaced.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RequestError(f"{folder} exists, and is not an empty folder. Choose another name.")


def write(folder: Path, data: bytes) -> None:
    """Extracts the ZIP from `pack` as this folder, which appears complete or not at all."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as scratch:
        ZipFile(io.BytesIO(data)).extractall(extracted := Path(scratch, "whole"))
        extracted.rename(folder)
