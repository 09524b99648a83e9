"""The annotated pictures that the reader of every format returns, and how it reports errors."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from owl_ros.documents import Limit
from owl_ros.errors import DataError, OwlError, describe
from owl_ros.sources.boxed.shapes import Box

_GIVEN = os.environ.get("OWL_ANNOTATION_LIMIT_FACTOR", "")
_FACTOR = max(1, int(_GIVEN)) if _GIVEN.isdecimal() else 1
_ADVICE = "Split it, or set OWL_ANNOTATION_LIMIT_FACTOR to a whole number above 1"
# For one file of JSON, which is about 150,000 boxes, and for one of XML or a list of pictures
JSON_ANNOTATIONS = Limit(32 * _FACTOR, 4_000_000 * _FACTOR, _ADVICE)
ANNOTATIONS = Limit(32 * _FACTOR, 600_000 * _FACTOR, _ADVICE)


@dataclass(frozen=True)
class AnnotatedObject:
    """One ground-truth box.

    Attributes:
        name: Its class.
        box: Left, top, width and height, in pixels unless its scene is `relative`.
        difficult: VOC's flag. A detector need not find this object.
        crowd: COCO's flag. It need not be found either, and a box mostly inside it is no error.
    """

    name: str
    box: Box
    difficult: bool = False
    crowd: bool = False

    def __post_init__(self) -> None:
        if not self.name:
            raise ValueError("a box's class has no name")

    def scaled(self, x: float, y: float) -> "AnnotatedObject":
        left, top, width, height = self.box
        return replace(self, box=(left * x, top * y, width * x, height * y))

    @property
    def is_empty(self) -> bool:
        return not (min(self.box[2:]) > 0 and all(map(math.isfinite, self.box)))


@dataclass(frozen=True)
class Scene:
    """One picture of a data set, with its ground truth.

    Attributes:
        things: The objects in it.
        relative: Whether the boxes are in fractions of the picture's width and height.
        listed: All of the data set's class names, if its format lists them.
        stated_size: The picture's width and height as the annotations give them, or zeros.
    """

    path: Path
    things: Sequence[AnnotatedObject]
    relative: bool = False
    listed: Sequence[str] = ()
    stated_size: tuple[float, float] = (0, 0)


# By split name, a function that reads that split, so that only the wanted one is parsed.
Splits = dict[str, Callable[[], list[Scene]]]


@contextmanager
def reading(where: object, what: str) -> Iterator[None]:
    """Turns any parsing error in the block into a `DataError`: it names `where` and `what`."""
    try:
        yield
    except OwlError:
        raise
    except Exception as error:  # Each parser has its own, and a wrong shape raises built-in ones.
        why = f"it lacks {error}" if isinstance(error, KeyError) else describe(error)
        raise DataError(f"{where} cannot be read as {what}: {why}") from None
