"""The classifier's use of the map: what stands at a mapped object's place is that object."""

from dataclasses import replace

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.model import Snapshot
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.mapping.local_map import LocalMap
from owl_ros.mapping.observations import Project, observe
from owl_ros.vision.regions import Regions


class PlaceRecognition:
    """Links each camera's tracks to mapped objects. Call `locate` first, for each frame."""

    def __init__(self) -> None:
        self._local_maps: dict[str, LocalMap] = {}  # By camera
        self._landmarks: dict[str, dict[int, Array]] = {}  # By camera and track id

    def set_local_map(self, camera: str, local_map: LocalMap) -> None:
        """Takes the manager's newest map. The tracks that are linked get its classes at once."""
        self._local_maps[camera], landmarks = local_map, local_map.landmarks
        rows = dict(zip(landmarks["object_id"].tolist(), landmarks, strict=True))
        linked = {t: int(old["object_id"]) for t, old in self._landmarks.get(camera, {}).items()}
        self._landmarks[camera] = {t: rows[i] for t, i in linked.items() if i in rows}

    def locate(self, regions: Regions, project: Project) -> Regions:
        """The regions without the weak ones that the map does not confirm.

        Those that it does confirm get their object's confidence and embedding.
        """
        if not regions.is_propagated:
            local, unknown = self._local_maps.get(regions.camera), np.full(len(regions), UNKNOWN_ID)
            strong, weak = (
                observe(regions, unknown, ~regions.is_private & chosen, "")
                for chosen in (~regions.is_weak, regions.is_weak)
            )
            found = local.identify(strong, weak, project) if local and strong and weak else {}
            self._landmarks[regions.camera] = found
        if not regions.is_weak.any():
            return regions
        regions = regions.select(~regions.is_weak | (np.array(self.object_ids(regions)) > 0))
        objectness = regions.objectness.copy()
        for row, landmark in self._by_row(regions).items():
            if regions.is_weak[row]:
                objectness[row] = landmark["confidence"]
        embeddings = np.where(
            regions.is_weak[:, None], self.embeddings(regions), regions.embeddings
        )
        return replace(regions, objectness=objectness, embeddings=embeddings)

    def object_ids(self, regions: Regions) -> list[int]:
        """The mapped object that each region shows, or 0."""
        landmarks = self._by_row(regions)
        return [
            int(landmarks[r]["object_id"]) if r in landmarks else 0 for r in range(len(regions))
        ]

    def embeddings(self, regions: Regions) -> Array:
        """The (n, d) embeddings to classify. A mapped object's is the mean of all its views."""
        embeddings = regions.embeddings.copy()
        for row, landmark in self._by_row(regions).items():
            embeddings[row] = landmark["embedding"]
        return embeddings

    def with_classes(self, regions: Regions, verdicts: Verdicts, snapshot: Snapshot) -> Verdicts:
        """The verdicts, in which the map's classes have replaced the model's where it knows better.

        That is among discovered classes, of which some differ only in size, for an object that is
        ignored, and for a weak box on a known object.
        """
        class_ids, scores = verdicts.class_id.copy(), verdicts.score.copy()
        for row, landmark in self._by_row(regions).items():
            if (own := int(landmark["class_id"])) not in snapshot.names:
                continue
            if (
                Kind.of(own) is Kind.of(class_ids[row]) is Kind.DISCOVERED
                or own in snapshot.ignored
            ):
                class_ids[row] = own
            elif Kind.of(own) is Kind.KNOWN and regions.is_weak[row]:
                class_ids[row], scores[row] = own, landmark["confidence"]
        return replace(verdicts, class_id=class_ids, score=scores)

    def _by_row(self, regions: Regions) -> dict[int, Array]:
        known = self._landmarks.get(regions.camera, {})
        return {row: known[t] for row, t in enumerate(regions.track_ids.tolist()) if t in known}
