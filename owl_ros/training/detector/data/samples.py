"""Training samples: pictures with validated boxes, and their augmented views."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import DataError, ImageError, RequestError
from owl_ros.evaluation.matching import Truth
from owl_ros.learning.memory.names import clean_name, refuse_reserved
from owl_ros.sources.boxed import Scene
from owl_ros.sources.frame import Warn
from owl_ros.training.detector.constants import C
from owl_ros.vision.image.boxes import area, clip
from owl_ros.vision.image.decoding import decode_compressed, read_picture
from owl_ros.vision.image.pictures import resize
from owl_ros.vision.text.words import name_key

IGNORED = ""  # The name of a box that is neither an example nor background
MAX_VIEWS = 8  # Of one picture
_GREY = (124, 116, 104)  # RGB of the border around a picture that is zoomed out


@dataclass(frozen=True, eq=False)
class Sample:
    """One view of a picture, with its boxes. In training, a view is a fixed augmentation.

    Attributes:
        source: The picture's file, or the bytes of one.
        digest: A hash of those bytes. It seeds the views, and names their cached features.
        boxes: (n, 4) x, y, width and height, in fractions of the view's sides.
        names: (n,) each box's class, or `IGNORED`.
        view: 0 is the picture itself. Other views are zoomed and shifted, and odd ones mirrored.
    """

    source: Path | bytes
    digest: str
    boxes: Array
    names: Array
    view: int = 0

    @classmethod
    def of(cls, source: Path | bytes, boxes: Array, names: Sequence[str] | Array) -> "Sample":
        data = source if isinstance(source, bytes) else source.read_bytes()
        digest = hashlib.sha256(data).hexdigest()[:24]
        return cls(source, digest, boxes.astype(np.float32), np.array(names, object))

    def with_boxes(self, boxes: Array, names: Sequence[str] | Array) -> "Sample":
        """Returns a copy that has these boxes too."""
        every = np.concatenate([self.names, np.array(names, object)])
        return replace(self, boxes=np.vstack([self.boxes, boxes], dtype=np.float32), names=every)

    @property
    def extent(self) -> Array:
        """The box that the whole picture takes up in the view. Outside it, the view is grey."""
        return self._to_view(np.array([[0.0, 0, 1, 1]]), self.view)[0]

    def augmented(self, view: int) -> "Sample":
        """Returns another view of an original picture. Boxes mostly out of it are `IGNORED`."""
        if not view:
            return self
        boxes = self._to_view(self.boxes, view)
        visible = area(inner := clip(boxes, 1, 1)) / area(boxes)
        names = np.where(visible >= C.min_visible, self.names, IGNORED)
        return replace(self, boxes=inner[visible > 0], names=names[visible > 0], view=view)

    def pixels(self, size: int) -> Array:
        """Renders the view as (size, size, 3) RGB."""
        if isinstance(self.source, bytes):
            pixels = decode_compressed(np.frombuffer(self.source, np.uint8))
        else:
            pixels = read_picture(self.source)
        if not self.view:
            return resize(pixels, size, size)
        zoom, shift = _zoom_and_shift(self.digest, self.view)
        side, move = round(size * zoom), np.column_stack([np.eye(2), (shift * size).round()])
        canvas = cv2.warpAffine(resize(pixels, side, side), move, (size, size), borderValue=_GREY)
        return canvas[:, ::-1].copy() if self.view % 2 else canvas

    def _to_view(self, boxes: Array, view: int) -> Array:
        """Maps boxes from fractions of the picture to fractions of this view."""
        zoom, shift = _zoom_and_shift(self.digest, view) if view else (1.0, np.zeros(2))
        moved = boxes * zoom + [*shift, 0, 0]
        if view % 2:
            moved[:, 0] = 1 - moved[:, 0] - moved[:, 2]
        return moved


def _zoom_and_shift(digest: str, view: int) -> tuple[float, Array]:
    """The picture's side and its top left corner, in fractions of the view, before mirroring."""
    rng = np.random.default_rng([int(digest, 16), view])
    zoom = float(np.exp(rng.uniform(*np.log(C.zoom))))
    return zoom, rng.random(2) * (1 - zoom)


def names_in(samples: Sequence[Sample]) -> list[str]:
    return sorted({name for sample in samples for name in sample.names} - {IGNORED})


def with_views(samples: Sequence[Sample], limit: int = MAX_VIEWS) -> list[Sample]:
    """Returns up to `limit` views of each picture, and fewer for a larger data set.

    Cached features cannot be augmented on the fly, so the views are fixed.
    """
    count = min(-(-C.target_views // max(len(samples), 1)), limit)
    return [sample.augmented(view) for sample in samples for view in range(count)]


def read_samples(scenes: Sequence[Scene], known: Sequence[str], warn: Warn) -> list[Sample]:
    """Converts a data set's scenes to samples, and skips unreadable pictures with a warning.

    Boxes are clipped to their picture. Crowds, difficult objects and boxes that lie mostly outside
    are `IGNORED`. A name takes the spelling that it has in `known`, or else at its first box.
    """
    spellings, samples, outside = {name_key(name): name for name in known}, [], []
    for scene in scenes:
        try:
            height, width = read_picture(scene.path).shape[:2]
        except ImageError as error:
            warn(f"skipped {error}")
            continue
        truth = Truth.of(scene, width, height)
        boxes = truth.boxes / ([width, height] * 2)
        inner = clip(boxes, 1, 1)
        inside = area(inner) > area(boxes) * (1 - C.min_visible)
        names = [
            spellings.setdefault(name_key(thing.name), _checked_name(thing.name, scene.path))
            for thing in scene.things
        ]
        examples = np.where(truth.ignored | ~inside, IGNORED, np.array(names, object))
        outside += [f"{scene.path}, which is {width}×{height}"] * int((~inside).sum())
        samples.append(Sample.of(scene.path, inner[area(inner) > 0], examples[area(inner) > 0]))
    if not samples:
        raise DataError(f"no picture can be read, such as {scenes[0].path}")
    if outside:
        total = sum(len(scene.things) for scene in scenes)
        share = f"{len(outside)} of {total}"
        fault = f"{share} boxes are mostly outside their picture, as in {outside[0]}"
        if 2 * len(outside) > total:
            raise DataError(f"{fault}. Were the pictures resized after the boxes were drawn?")
        warn(f"{fault}. They are left out.")
    return samples


def _checked_name(name: str, picture: Path) -> str:
    try:
        refuse_reserved(cleaned := clean_name(name))
    except RequestError as error:
        raise DataError(f"the class {name!r} of {picture} cannot be used: {error}") from None
    return cleaned
