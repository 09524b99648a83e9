"""Checks the picture sizes that annotations state, since boxes are in those pixels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PIL import ExifTags, Image

from owl_ros.sources.boxed.scene import Scene
from owl_ros.sources.frame import Warn


def match_sizes(scenes: Sequence[Scene], is_label_studio: bool, warn: Warn) -> list[Scene]:
    """The scenes, with a warning if a stated size is not that of the upright picture.

    The boxes of a picture that has been resized are scaled with it. So are Label Studio's, which
    scales the boxes on an upright picture by its size before the EXIF rotation.
    """
    matched, differing = [], dict[str, list[str]]()
    for scene in scenes:
        stated = scene.stated_size
        (size, is_turned) = _upright_size(scene.path) if min(stated) > 0 else (stated, False)
        if min(size) > 0 and size != stated:
            x, y = size[0] / stated[0], size[1] / stated[1]
            if is_label_studio and is_turned and size == stated[::-1]:
                outcome = "EXIF turns them, and the boxes are scaled to the upright picture"
            elif math.isclose(x, y, rel_tol=0.02):
                outcome = "The boxes are scaled to fit"
            else:
                outcome, x, y = "The boxes are taken as they are", 1, 1
            sizes = f"{stated[0]:g}×{stated[1]:g} for {scene.path}, which is {size[0]}×{size[1]}"
            differing.setdefault(outcome, []).append(sizes)
            scene = replace(scene, things=[thing.scaled(x, y) for thing in scene.things])
        matched.append(scene)
    for outcome, examples in differing.items():
        warn(
            f"the stated size of {len(examples)} pictures differs from their own, such as "
            f"{examples[0]}. {outcome}: check that they lie on their objects."
        )
    return matched


def _upright_size(path: Path) -> tuple[tuple[float, float], bool]:
    """A picture's width and height, and whether EXIF has swapped them. It decodes no pixels."""
    try:
        with Image.open(path) as picture:
            # PNG's own method would decode the picture, to look for EXIF data behind it.
            is_turned = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1) > 4
            return picture.size[::-1] if is_turned else picture.size, is_turned
    except Exception:  # Each format raises its own type. Whatever decodes it reports the damage.
        return (0, 0), False
