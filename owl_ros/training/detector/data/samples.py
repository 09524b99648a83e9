"""Pictures with boxes, checked, and the views of them that training sees."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import DataError, ImageError, RequestError
from owl_ros.evaluation.matching import Truth
from owl_ros.learning.memory.editing import clean_name, refuse_reserved
from owl_ros.sources.boxed import Scene
from owl_ros.sources.frame import Warn
from owl_ros.vision.image.boxes import area, clip
from owl_ros.vision.image.decoding import decode_compressed, read_picture
from owl_ros.vision.image.pictures import resize
from owl_ros.vision.text.words import name_key

IGNORED = ""  # The name of a box that is neither an example nor background
MOST_VIEWS = 8  # Of one picture
_ZOOM = (0.55, 1.4)
_SHOWN = 0.5  # Of a box, which a view must show for it to be an example
_GREY = (124, 116, 104)
_ENOUGH_VIEWS = 1800  # In all


@dataclass(frozen=True, eq=False)
class Sample:
    """Boxes are x, y, width and height, in shares of the sides of the view."""

    source: Path | bytes
    digest: str  # Of the file
    boxes: Array
    names: Array
    view: int = 0  # 0 is the picture itself. Others are zoomed and shifted, and odd ones mirrored.

    @classmethod
    def of(cls, source: Path | bytes, boxes: Array, names: Sequence[str] | Array) -> "Sample":
        data = source if isinstance(source, bytes) else source.read_bytes()
        digest = hashlib.sha256(data).hexdigest()[:24]
        return cls(source, digest, boxes.astype(np.float32), np.array(names, object))

    def only(self, names: Collection[str]) -> "Sample":
        """As if nobody had drawn the boxes of other classes."""
        kept = np.isin(self.names, [*names, IGNORED])
        return replace(self, boxes=self.boxes[kept], names=self.names[kept])

    def with_boxes(self, boxes: Array, names: Sequence[str] | Array) -> "Sample":
        every = np.concatenate([self.names, np.array(names, object)])
        return replace(self, boxes=np.vstack([self.boxes, boxes], dtype=np.float32), names=every)

    @property
    def extent(self) -> Array:
        """The box of the picture in the view. Around it is grey."""
        return self._moved(np.array([[0.0, 0, 1, 1]]), self.view)[0]

    def seen_from(self, view: int) -> "Sample":
        if not view:
            return self
        boxes = self._moved(self.boxes, view)
        shown = area(inner := clip(boxes, 1, 1)) / area(boxes)
        names = np.where(shown >= _SHOWN, self.names, IGNORED)
        return replace(self, boxes=inner[shown > 0], names=names[shown > 0], view=view)

    def pixels(self, size: int) -> Array:
        if isinstance(self.source, bytes):
            pixels = decode_compressed(np.frombuffer(self.source, np.uint8))
        else:
            pixels = read_picture(self.source)
        if not self.view:
            return resize(pixels, size, size)
        zoom, shift = _window(self.digest, self.view)
        side, move = round(size * zoom), np.column_stack([np.eye(2), (shift * size).round()])
        canvas = cv2.warpAffine(resize(pixels, side, side), move, (size, size), borderValue=_GREY)
        return canvas[:, ::-1].copy() if self.view % 2 else canvas

    def _moved(self, boxes: Array, view: int) -> Array:
        zoom, shift = _window(self.digest, view) if view else (1.0, np.zeros(2))
        moved = boxes * zoom + [*shift, 0, 0]
        if view % 2:
            moved[:, 0] = 1 - moved[:, 0] - moved[:, 2]
        return moved


def _window(digest: str, view: int) -> tuple[float, Array]:
    """The picture's side, and where its top left corner goes."""
    rng = np.random.default_rng([int(digest, 16), view])
    zoom = float(np.exp(rng.uniform(*np.log(_ZOOM))))
    return zoom, rng.random(2) * (1 - zoom)


def names_in(samples: Sequence[Sample]) -> list[str]:
    return sorted({name for sample in samples for name in sample.names} - {IGNORED})


def with_views(samples: Sequence[Sample], most: int = MOST_VIEWS) -> list[Sample]:
    """Cached features cannot be augmented, so a small data set gets several fixed views."""
    count = min(-(-_ENOUGH_VIEWS // max(len(samples), 1)), most)
    return [sample.seen_from(view) for sample in samples for view in range(count)]


def read_samples(scenes: Sequence[Scene], known: Sequence[str], warn: Warn) -> list[Sample]:
    """A name takes the spelling that it has in `known`, or else at its first box."""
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
        inside = area(inner) > area(boxes) * (1 - _SHOWN)
        names = [
            spellings.setdefault(name_key(thing.name), _checked(thing.name, scene.path))
            for thing in scene.things
        ]
        examples = np.where(truth.ignored | ~inside, IGNORED, np.array(names, object))
        outside += [f"{scene.path}, which is {width}×{height}"] * int((~inside).sum())
        samples.append(Sample.of(scene.path, inner[area(inner) > 0], examples[area(inner) > 0]))
    if not samples:
        raise DataError(f"no picture can be read, such as {scenes[0].path}")
    if outside:
        total = sum(len(scene.things) for scene in scenes)
        fault = (
            f"{len(outside)} of {total} boxes are mostly outside their picture, as in {outside[0]}"
        )
        if 2 * len(outside) > total:
            raise DataError(f"{fault}. Were the pictures resized after the boxes were drawn?")
        warn(f"{fault}. They are left out.")
    return samples


def _checked(name: str, picture: Path) -> str:
    try:
        refuse_reserved(cleaned := clean_name(name))
    except RequestError as error:
        raise DataError(f"the class {name!r} of {picture} cannot be used: {error}") from None
    return cleaned
