"""Reads object detection data sets: COCO JSON, VOC XML, CVAT XML and YOLO folders."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from owl_ros.errors import DataError
from owl_ros.sources.boxed import coco, cvat, voc, yolo
from owl_ros.sources.boxed.lookup import UNREAD, files, mentions
from owl_ros.sources.boxed.scene import AnnotatedObject, Scene
from owl_ros.sources.boxed.sizes import match_sizes
from owl_ros.sources.frame import Warn

__all__ = ["AnnotatedObject", "Scene", "read_scenes"]

_HELD_OUT_FIRST = ("test", "val", "train")


def read_scenes(
    path: Path, split: str, warn: Warn, preferred: Sequence[str] = _HELD_OUT_FIRST
) -> tuple[str, list[Scene]]:
    """Detects a data set's format, and reads one split. Returns the split's name and its scenes.

    If `split` is empty, it takes the first of `preferred` that exists, or else the first of all.
    Missing pictures and boxes without area are left out, with a warning.
    """
    if not path.exists():
        raise DataError(f"{path} does not exist")
    splits = yolo.splits(path) or cvat.splits(path) or voc.splits(path) or coco.splits(path)
    if not splits:
        _refuse_other_formats(path)
        raise DataError(
            f"{path} holds no boxes that can be read. Give a COCO JSON file, a CVAT XML file, a "
            "folder of VOC XML files, or a YOLO YAML, or the folder that holds one."
        )
    split = split or next((name for name in preferred if name in splits), next(iter(splits)))
    if split not in splits:
        raise DataError(f"{path} has no split called {split!r}. There are: {', '.join(splits)}")

    scenes = splits[split]()
    if missing := [scene.path for scene in scenes if not scene.path.is_file()]:
        problem = f"{len(missing)} of {len(scenes)} pictures are missing, such as {missing[0]}"
        if len(missing) == len(scenes):
            raise DataError(f"{problem}. Put them beside the annotations.")
        warn(f"{problem}. They are left out.")
    scenes = [scene for scene in scenes if scene.path.is_file()]
    if empty := [scene.path for scene in scenes for thing in scene.things if thing.is_empty]:
        warn(f"{len(empty)} boxes have no area, such as one in {empty[0]}. They are left out.")
    scenes = [replace(s, things=[t for t in s.things if not t.is_empty]) for s in scenes]
    if not any(scene.things for scene in scenes):
        raise DataError(f"the {split} split of {path} has no boxes")
    if all(max(t.box) <= 1 and not s.relative for s in scenes for t in s.things):
        raise DataError(f"the boxes of {path} are fractions of the picture, and must be in pixels")
    is_label_studio = path.name == "result.json" or (path / "result.json").is_file()
    return split, match_sizes(scenes, is_label_studio, warn)


def _refuse_other_formats(path: Path) -> None:
    """Raises a DataError that names the format, if the first files are of one that is not read."""
    for file in files(path, ".json", ".xml")[:3] if path.is_dir() else [path]:
        for name, words in UNREAD.items():
            if mentions(file, *words):
                raise DataError(
                    f"{file} is in the format of {name}, which is not read. "
                    "Export the data set as COCO, YOLO or Pascal VOC."
                )
