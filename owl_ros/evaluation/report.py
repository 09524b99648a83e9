"""The page that compares learners."""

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

_SHOWN_CLASSES, _SHOWN_PICTURES, _SIDE = 60, 8, 64


@dataclass(frozen=True)
class Found:
    """A discovered class, by the rows that were labelled with it."""

    class_id: int
    size: int
    commonest: list[tuple[str, int]]  # True classes, and how many of each
    pictures: list[tuple[str, bytes]]  # The true class, and a JPEG


def report(
    name: str, splits: Splits, rows: Sequence[Row], notes: Sequence[str], images: Path | None
) -> str:
    @cache
    def picture(row: int) -> bytes:
        try:
            pixels = read_picture(images / splits.paths[row]) if images else None
        except ImageError:
            return b""
        return b"" if pixels is None else jpeg(resize(pixels, _SIDE, _SIDE))

    def found(run: Run) -> list[Found]:
        sizes = Counter(run.class_id[run.class_id >= FIRST_DISCOVERED_ID].tolist())
        classes = []
        for class_id, size in sizes.most_common(_SHOWN_CLASSES):
            members = run.stream.rows[run.class_id == class_id]
            shown = members[evenly(size, _SHOWN_PICTURES)].tolist()
            pictures = [(splits.test.y[row], picture(row)) for row in shown if picture(row)]
            commonest = Counter(splits.test.y[members].tolist()).most_common(3)
            classes.append(Found(class_id, size, commonest, pictures))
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
        galleries=[(r, r.at(level)[0], found(r.at(level)[0])) for r in rows if not r.is_control],
    )
