"""The part of the map around a camera, with which a classifier recognises objects by place."""

from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.memory.objects import MapKey
from owl_ros.mapping.association import associate, match_by_place
from owl_ros.mapping.observations import Observations, Project


@dataclass(frozen=True, eq=False)
class LocalMap:
    """What the manager sends back for one camera, after each of its key frames.

    Attributes:
        landmarks: (m,) the nearest objects and candidates, as rows of `landmark_type`. Their
            embeddings are the embedder's own, and not in the learner's space.
        pose_noise: Of this camera's poses, in metres.
    """

    map_key: MapKey
    landmarks: Array
    pose_noise: float

    def identify(
        self, seen: Observations, weak: Observations, project: Project
    ) -> tuple[dict[int, Array], Array]:
        """By track id, the landmark of each region that shows one, and the frame's (3,) offset.

        The `weak` regions have no embeddings. They are matched by place and size alone, with the
        objects that the others leave over.
        """
        if seen.map_key != self.map_key or not len(self.landmarks):
            return {}, np.zeros(3)
        projected = np.array(self.landmarks)
        projected["embedding"] = project(unit(projected["embedding"]))
        result = associate(seen, seen.looks(project), projected, self.pose_noise)
        found = dict(
            zip(seen.track_ids[result.rows].tolist(), self.landmarks[result.columns], strict=True)
        )
        rest = np.delete(self.landmarks, result.columns)
        rows, columns = match_by_place(weak, rest, result.offset)
        found |= dict(zip(weak.track_ids[rows].tolist(), rest[columns], strict=True))
        return {t: row for t, row in found.items() if row["object_id"] > 0}, result.offset
