"""The classifier's use of the map: what stands at a mapped object's place is that object."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.model import Snapshot
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.mapping.constants import C
from owl_ros.mapping.local_map import LocalMap
from owl_ros.mapping.observations import Project, observe
from owl_ros.mapping.projection import is_standing, project_boxes
from owl_ros.vision.image.boxes import area, clip, iou, margin
from owl_ros.vision.masks.points import add_positions
from owl_ros.vision.regions import Regions, Viewpoint

_FIRST_PROJECTED_TRACK = 2**30  # Far above the extractor's ids, and still an int32, as a marker's
_MAX_SUCCESSORS = 256  # Tracks of one camera


@dataclass
class _View:
    """What one camera is known to see of the map.

    Attributes:
        landmarks: By track id, the landmark that it shows.
        key_viewpoint: Of the last key frame.
        offset: (3,) metres, by which that frame's points fitted the map.
        projected: By object id, the track of each object that was projected into the last frame.
        successors: By the id of a projected track, the extractor's track that continues it.
    """

    local_map: LocalMap | None = None
    landmarks: dict[int, Array] = field(default_factory=dict)
    key_viewpoint: Viewpoint | None = None
    offset: Array = field(default_factory=lambda: np.zeros(3))
    projected: dict[int, int] = field(default_factory=dict)
    successors: dict[int, int] = field(default_factory=dict)

    def rename(self, regions: Regions) -> Regions:
        """The regions, with the ids that their tracks were first published under."""
        first_ids = {own: first for first, own in self.successors.items()}
        ids = [first_ids.get(i, i) for i in regions.track_ids.tolist()]
        return replace(regions, track_ids=np.array(ids, np.uint32))


class PlaceRecognition:
    """Links each camera's tracks to mapped objects. Call `locate` first, for each frame."""

    def __init__(self) -> None:
        self._views: dict[str, _View] = defaultdict(_View)  # By camera
        self._new_track_ids = count(_FIRST_PROJECTED_TRACK)

    def set_local_map(self, camera: str, local_map: LocalMap) -> None:
        """Takes the manager's newest map. The tracks that are linked get its classes at once."""
        view, landmarks = self._views[camera], local_map.landmarks
        rows = dict(zip(landmarks["object_id"].tolist(), landmarks, strict=True))
        linked = {t: int(old["object_id"]) for t, old in view.landmarks.items()}
        view.local_map = local_map
        view.landmarks = {t: rows[i] for t, i in linked.items() if i in rows}

    def locate(self, regions: Regions, project: Project) -> Regions:
        """The regions without the weak ones that the map does not confirm.

        Those that it does confirm get their object's confidence and embedding. A propagated frame
        also gets a weak region for each mapped object that has come into view since its key frame.
        """
        view = self._views[regions.camera]
        regions = view.rename(regions)
        if not regions.is_propagated:
            regions = self._identify(view, regions, project)
        if regions.is_weak.any():
            regions = regions.select(~regions.is_weak | (np.array(self.object_ids(regions)) > 0))
        if regions.is_propagated:
            regions = self._add_projected(view, regions)
        if not regions.is_weak.any():
            return regions
        objectness = regions.objectness.copy()
        for row, landmark in self._by_row(regions).items():
            if regions.is_weak[row]:
                objectness[row] = landmark["confidence"]
        embeddings = np.where(
            regions.is_weak[:, None], self.embeddings(regions), regions.embeddings
        )
        return replace(regions, objectness=objectness, embeddings=embeddings)

    @staticmethod
    def _identify(view: _View, regions: Regions, project: Project) -> Regions:
        """Links a key frame's tracks. One that shows a projected object takes over its track id."""
        local, unknown = view.local_map, np.full(len(regions), UNKNOWN_ID)
        strong, weak = (
            observe(regions, unknown, ~regions.is_private & chosen, "")
            for chosen in (~regions.is_weak, regions.is_weak)
        )
        found: dict[int, Array] = {}
        if local and strong and weak:
            found, view.offset = local.identify(strong, weak, project)
        view.landmarks, view.key_viewpoint = {}, regions.viewpoint
        ids = regions.track_ids.tolist()
        for track_id, landmark in found.items():
            first_id = view.projected.get(int(landmark["object_id"]), track_id)
            if track_id < _FIRST_PROJECTED_TRACK <= first_id and first_id not in ids:
                view.successors[first_id] = track_id
                ids[ids.index(track_id)] = track_id = first_id
            view.landmarks[track_id] = landmark
        in_view_last = sorted(view.successors.items(), key=lambda pair: pair[0] in ids)
        view.successors = dict(in_view_last[-_MAX_SUCCESSORS:])
        return replace(regions, track_ids=np.array(ids, np.uint32))

    def _add_projected(self, view: _View, regions: Regions) -> Regions:
        """Adds the mapped objects that the key frame did not have wholly in view.

        On all others the network has had its say. A projection replaces the carried box of its
        object, which the key frame's edge has cut off.
        """
        before, view.projected = view.projected, {}
        local, now, then = view.local_map, regions.viewpoint, view.key_viewpoint
        if not (local and now and then) or local.map_key != (now.map_frame, now.map_id):
            return regions
        near = local.landmarks
        is_object = (near["object_id"] > 0) & ~near["is_gone"] & (near["extent"] < C.large).all(1)
        whole = project_boxes(near, now, view.offset)
        boxes = clip(whole, 1, 1)
        rows = np.flatnonzero(is_object & (area(boxes) > C.min_standing * area(whole)))
        rows = rows[margin(project_boxes(near[rows], then, view.offset)) < C.edge]
        if not len(rows := rows[is_standing(near[rows], now, view.offset)]):
            return regions

        boxes, carried = boxes * np.array(regions.image_size * 2), self.object_ids(regions)
        is_own = near["object_id"][rows, None] == np.array(carried, int)
        is_taken = ((iou(boxes[rows], regions.boxes) > C.same_box) & ~is_own).any(axis=1)
        rows, is_own = rows[~is_taken], is_own[~is_taken]
        tracks = {i: t for i, t in before.items() if t not in regions.track_ids}
        tracks |= {int(row["object_id"]): t for t, row in view.landmarks.items()}
        for landmark in near[rows]:
            i = int(landmark["object_id"])
            view.projected[i] = tracks.get(i) or next(self._new_track_ids)
            view.landmarks[view.projected[i]] = landmark
        added = _weak_regions(regions, boxes[rows], list(view.projected.values()))
        return regions.select(~is_own.any(axis=0)).joined(add_positions(added, now.depth))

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
        known = self._views[regions.camera].landmarks
        return {row: known[t] for row, t in enumerate(regions.track_ids.tolist()) if t in known}


def _weak_regions(frame: Regions, boxes: Array, track_ids: list[int]) -> Regions:
    """Regions of the same frame as `frame`, of which only the boxes and tracks are known."""
    no, n, scores = np.zeros(len(boxes), bool), len(boxes), frame.known_scores
    return replace(
        frame,
        boxes=boxes.astype(np.float32),
        objectness=np.zeros(n, np.float32),
        is_clear=no,
        is_private=no,
        is_weak=~no,
        track_ids=np.array(track_ids, np.uint32),
        embeddings=np.zeros((n, frame.embeddings.shape[1]), np.float32),
        known_scores=None if scores is None else np.zeros((n, scores.shape[1]), np.float32),
        suggested_names=[""] * n,
        thumbnails=[b""] * n,
        masks=None,
    )
