"""The objects of each frame, tracked, named and cut out."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.backbone import Backbone
from owl_ros.vision.boxes import area, centre
from owl_ros.vision.clarity import miniature, sharpness
from owl_ros.vision.extractor import Extractor, Outputs
from owl_ros.vision.flow import Warp
from owl_ros.vision.objects.screen import Screen, arriving
from owl_ros.vision.objects.tracking import ObjectTracker
from owl_ros.vision.regions import Regions

_FAINTEST_SUBJECT = 0.02  # A photo is known to show something.


@dataclass(frozen=True, eq=False)
class Detections:
    """Boxes are in shares of the frame's sides."""

    boxes: Array
    embeddings: Array
    known_scores: Array
    objectness: Array
    private_boxes: Array  # Wherever a `never_learn` class may be


class ObjectExtractor(Extractor):
    """What every detector shares. It needs `queries` before its first frame."""

    embedding_axes = 3

    def __init__(
        self,
        folder: Path,
        backbones: Sequence[Backbone],
        settings: ExtractorSettings,
        cache: Path,
        min_objectness: float,
    ) -> None:
        self._tracker, self._min_objectness = ObjectTracker(), min_objectness
        self._screens: dict[str, Screen] = defaultdict(Screen)
        super().__init__(folder, backbones, settings, cache)

    def regions(
        self, pixels: Array, outputs: Outputs, stamp: int, camera: str, warp: Warp | None = None
    ) -> Regions:
        found = self._detect(outputs, self.settings.min_objectness or self._min_objectness)
        if warp:
            self._tracker.move(camera, stamp, warp)
        return self._regions(pixels, stamp, camera, found, self._tracker, self._screens[camera])

    def subject(self, pixels: Array) -> Regions:
        """The object that is surest, largest and nearest to the middle."""
        found = self._detect(self.run(pixels), _FAINTEST_SUBJECT)
        middling = 1 - np.linalg.norm(centre(found.boxes) - 0.5, axis=1)
        best = np.argsort(-found.objectness * np.sqrt(area(found.boxes)) * middling)[:1]
        one = {name: rows[best] for name, rows in vars(found).items() if name != "private_boxes"}
        return self._regions(pixels, 0, "", replace(found, **one), ObjectTracker(), Screen())

    @abstractmethod
    def _detect(self, outputs: Outputs, min_objectness: float) -> Detections: ...

    def _suggest(self, points: Array) -> list[str]:
        return [""] * len(points)

    def _regions(
        self,
        pixels: Array,
        stamp: int,
        camera: str,
        found: Detections,
        tracker: ObjectTracker,
        screen: Screen,
    ) -> Regions:
        settings, count = self.settings, len(found.boxes)
        height, width = pixels.shape[:2]
        tracks, is_cut = tracker.follow(
            camera, stamp, pixels, found.boxes, found.embeddings, settings.track_similarity
        )
        points = np.array([track.point for track in tracks]).reshape(found.embeddings.shape)
        screen.update(stamp, found.private_boxes, is_cut)
        doubtful = arriving(found.boxes, np.array([track.age for track in tracks]))
        doubtful &= bool(self.queries.never_learn) and not is_cut  # Nothing walks into a photo.
        private, thumbnails = screen.cut_out(pixels, found.boxes, doubtful, settings.thumbnails)
        whole_frame = b""
        if settings.keep_frames:
            is_new = ~private & (found.known_scores.max(axis=1) < self.queries.threshold)
            whole_frame = screen.whole_frame(pixels, found.boxes[doubtful], found.boxes[is_new])
        return Regions(
            camera=camera,
            stamp=stamp,
            computed_at=stamp,
            image_size=(width, height),
            queries=self.queries,
            boxes=found.boxes * np.array([width, height] * 2, np.float32),
            places=np.full((count, 6), np.nan),
            objectness=found.objectness,
            clear=np.full(count, sharpness(miniature(pixels)) >= settings.min_sharpness),
            private=private,
            track_ids=np.array([track.track_id for track in tracks], np.uint32),
            embeddings=found.embeddings,
            known_scores=found.known_scores,
            suggested_names=self._suggest(points),
            thumbnails=thumbnails,
            whole_frame=whole_frame,
        )
