"""A map's objects as one array, for matching them with a frame's regions."""

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.memory.objects import MappedObject
from owl_ros.mapping.constants import C
from owl_ros.mapping.observations import Project


def landmark_type(width: int) -> np.dtype:
    """The row of one object. `embedding` has `width` numbers in the learner's space.

    `track_id` is the track with which one particular camera saw it last, or 0. `class_id`
    is its class, and `surface` its points about its centre. Only copies for a camera have those.
    """
    ids = [
        ("object_id", "<i8"),
        ("placed_at", "<i8"),
        ("class_id", "<i4"),
        ("track_id", "<u4"),
        ("is_gone", "?"),
    ]
    vectors = [
        ("confidence", "<f4"),
        ("centre", "<f8", 3),
        ("extent", "<f4", 3),
        ("surface", "<f4", (C.surface_points, 3)),
        ("embedding", "<f4", width),
    ]
    return np.dtype([*ids, *vectors], align=True)


class LandmarkTable:
    """A row for each object and candidate of one map. A change takes constant time."""

    def __init__(self, project: Project, width: int) -> None:
        self._project = project
        self._rows = np.zeros(64, landmark_type(width))
        self._centres = np.zeros((3, 64))  # A copy that is quick to scan
        self._index: dict[int, int] = {}  # The row of each object id

    def put(self, entries: list[MappedObject]) -> None:
        """Adds these objects, or replaces those with their ids."""
        if not entries:
            return
        rows = [self._index.setdefault(entry.object_id, len(self._index)) for entry in entries]
        if (missing := len(self._index) - len(self._rows)) > 0:
            spare = max(missing, len(self._rows) // 2)
            self._rows = np.concatenate([self._rows, np.zeros(spare, self._rows.dtype)])
            self._centres = np.pad(self._centres, [(0, 0), (0, spare)])
        for name in ("object_id", "placed_at", "is_gone", "confidence", "centre", "extent"):
            self._rows[name][rows] = [getattr(entry, name) for entry in entries]
        embeddings = unit(np.stack([entry.embedding for entry in entries]))
        self._rows["embedding"][rows] = self._project(embeddings)
        self._centres[:, rows] = self._rows["centre"][rows].T

    def remove(self, object_id: int) -> None:
        row, last = self._index.pop(object_id), len(self._index)
        if row != last:
            self._rows[row], self._centres[:, row] = self._rows[last], self._centres[:, last]
            self._index[int(self._rows["object_id"][row])] = row

    def __getitem__(self, object_id: int) -> Array:
        return self._rows[self._index[object_id]]

    @property
    def rows(self) -> Array:
        """All rows, in no order. It is a view, which the next change invalidates."""
        return self._rows[: len(self._index)]

    def near(self, point: Array, radius: float, limit: int) -> Array:
        """Copies of up to `limit` rows that are within `radius` of a (3,) point and not gone.

        The nearest come first.
        """
        offsets = self._centres[:, : len(self._index)] - point[:, None]
        squares = np.einsum("ij,ij->j", offsets, offsets)
        rows = np.flatnonzero(squares < radius**2)
        rows = rows[~self._rows["is_gone"][rows]]
        return self._rows[rows[np.argsort(squares[rows], kind="stable")[:limit]]]
