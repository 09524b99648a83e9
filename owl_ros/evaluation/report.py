"""Renders the HTML report that compares learners."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from owl_ros.arrays import evenly
from owl_ros.errors import ImageError
from owl_ros.evaluation import charts
from owl_ros.evaluation.experiment import Row, Run
from owl_ros.evaluation.pages import render
from owl_ros.evaluation.splits import Splits
from owl_ros.evaluation.summary import LEGEND, levels_of, summary
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.image.pictures import jpeg, resize

# A gallery's classes, each class's thumbnails, and a thumbnail's side in pixels
_SHOWN_CLASSES, _SHOWN_PICTURES, _SIDE = 60, 8, 64


@dataclass(frozen=True)
class GalleryClass:
    """A discovered class as the report shows it.

    Attributes:
        size: The number of the stream's pictures that were labelled with it.
        commonest: The three commonest true classes among those, each with its count.
        pictures: A sample of them, each as its true class and a JPEG.
    """

    class_id: int
    size: int
    commonest: list[tuple[str, int]]
    pictures: list[tuple[str, bytes]]


def report(
    name: str, splits: Splits, rows: Sequence[Row], notes: Sequence[str], images: Path | None
) -> str:
    """Returns the report's HTML.

    Args:
        name: The data set's name, for the title.
        notes: Warnings to show above the table.
        images: The folder that `splits.paths` are relative to. Without it there are no thumbnails.
    """

    @cache
    def picture(row: int) -> bytes:
        try:
            pixels = read_picture(images / splits.paths[row]) if images else None
        except ImageError:
            return b""
        return b"" if pixels is None else jpeg(resize(pixels, _SIDE, _SIDE))

    def gallery(run: Run) -> list[GalleryClass]:
        sizes = Counter(run.class_id[run.class_id >= FIRST_DISCOVERED_ID].tolist())
        classes = []
        for class_id, size in sizes.most_common(_SHOWN_CLASSES):
            members = run.stream.rows[run.class_id == class_id]
            shown = members[evenly(size, _SHOWN_PICTURES)].tolist()
            pictures = [(splits.test.y[row], picture(row)) for row in shown if picture(row)]
            commonest = Counter(splits.test.y[members].tolist()).most_common(3)
            classes.append(GalleryClass(class_id, size, commonest, pictures))
        return classes

    levels = levels_of(rows)
    level = "U10" if "U10" in levels else levels[0]
    return render(
        "report.html",
        name=name,
        known=len(splits.examples.names),
        unknown=len(np.setdiff1d(splits.test.y, splits.examples.names)),
        seeds=len(rows[0].at(level)),
        rows=rows,
        table=summary(rows),
        legend=LEGEND,
        notes=notes,
        owm_chart=charts.curves(rows, "owm_curve", "OWM", with_controls=True),
        classes_chart=charts.curves(rows, "classes_curve", "Classes in use", with_controls=False),
        outcomes_chart=charts.outcomes(rows),
        level=level,
        galleries=[(r, r.at(level)[0], gallery(r.at(level)[0])) for r in rows if not r.is_control],
    )
