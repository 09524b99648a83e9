"""The objects of each frame: detected, tracked, confirmed, embedded and cut out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.extractor import CameraFrame, Extractor, Outputs
from owl_ros.vision.image.boxes import area, centre, window
from owl_ros.vision.image.sharpness import crop_sharpness, miniature, sharpness
from owl_ros.vision.objects import track_embeddings
from owl_ros.vision.objects.confirmation import confirm
from owl_ros.vision.objects.detectors.base import Detections, DetectorSpec
from owl_ros.vision.objects.privacy_mask import PrivacyMask, is_entering
from owl_ros.vision.objects.tracking import ObjectTracker, Track
from owl_ros.vision.regions import Queries, Regions
from owl_ros.vision.runtime.backbone import Backbone

_FAINTEST_SUBJECT = 0.02  # A raw score. A photo is known to show something.


class ObjectExtractor(Extractor):
    """It needs `queries` before its first frame.

    Without an `embedder`, regions have the detector's own embeddings. `min_score` is the default
    of a calibrated detector, and 0 for one that selects its boxes by raw scores.
    """

    finds_objects = True

    def __init__(
        self,
        folder: Path,
        backbones: Sequence[Backbone],
        settings: ExtractorSettings,
        cache: Path,
        spec: DetectorSpec,
    ) -> None:
        super().__init__(folder, backbones, settings, cache)
        self._min_score, self._tracker = spec.min_score, ObjectTracker()
        self._masks: dict[str, PrivacyMask] = defaultdict(PrivacyMask)
        self._embedder = None
        if spec.embedder:
            session = self._open(
                spec.embedder, len(backbones), 0, track_embeddings.CONSTANTS.budget
            )
            self.sessions.append(session)
            self._embedder = track_embeddings.TrackEmbeddings(spec.embedder, session)
        self._detector = spec.open(self)

    def infer(self, frames: Sequence[Sequence[Array]]) -> list[Outputs]:
        return [[self._detector.run_head(outputs)] for [outputs] in super().infer(frames)]

    def extract(self, frames: Sequence[CameraFrame]) -> Iterable[Regions]:
        """Leaves no work for later, since `regions` runs the embedder."""
        return list(super().extract(frames))

    def regions(self, frame: CameraFrame, outputs: Outputs) -> Regions:
        queries, settings = self.queries, self.settings  # Another thread may replace them.
        found = self._detector.detect(outputs[0], queries, settings.min_objectness)
        pixels, stamp, camera = frame.pixels, frame.stamp, frame.camera
        if frame.motion:
            self._tracker.move(camera, stamp, frame.motion)
        tracks, is_cut = self._tracker.follow(
            camera, stamp, pixels, found.boxes, found.embeddings, settings.track_similarity
        )
        if self._min_score:
            found, rows = confirm(found, tracks, is_cut, queries, self._floor(queries))
            found, tracks = found.select(rows), [tracks[row] for row in rows]
        mask = self._masks[camera]
        mask.update(stamp, found.private_boxes, is_cut)
        return self._regions(pixels, stamp, camera, queries, found, tracks, mask, is_cut)

    def subject(self, pixels: Array) -> Regions:
        """The object that is surest, largest and nearest to the middle."""
        found = self._detector.detect(self.run(pixels)[0], self.queries, _FAINTEST_SUBJECT)
        middling = 1 - np.linalg.norm(centre(found.boxes) - 0.5, axis=1)
        one = found.select(
            np.argsort(-found.objectness * np.sqrt(area(found.boxes)) * middling)[:1]
        )
        tracks, _ = ObjectTracker().follow("", 0, pixels, one.boxes, one.embeddings, 1)
        mask = PrivacyMask()
        mask.update(0, one.private_boxes, True)
        return self._regions(pixels, 0, "", self.queries, one, tracks, mask, True)

    def embed_crop(self, pixels: Array) -> Array | None:
        return self._embedder.embed([pixels])[0] if self._embedder else super().embed_crop(pixels)

    def _floor(self, queries: Queries) -> float:
        """The score from which a box is selected for its known class. The classifier labels it."""
        return queries.min_score or self._min_score or queries.threshold

    def _regions(
        self,
        pixels: Array,
        stamp: int,
        camera: str,
        queries: Queries,
        found: Detections,
        tracks: Sequence[Track],
        mask: PrivacyMask,
        is_cut: bool,
    ) -> Regions:
        settings, (height, width) = self.settings, pixels.shape[:2]
        sides = np.array([width, height] * 2, np.float32)
        crops = [pixels[window(box)] for box in found.boxes * sides]
        doubtful = is_entering(found.boxes, np.array([track.age for track in tracks]))
        doubtful &= bool(queries.never_learn) and not is_cut  # Nothing walks into a photo.
        private, thumbnails = mask.cut_out(pixels, found.boxes, doubtful, settings.thumbnails)
        clear = np.minimum(sharpness(miniature(pixels)), list(map(crop_sharpness, crops)))
        clear = clear >= settings.min_sharpness
        may_be_known = found.known_scores.max(axis=1) >= self._floor(queries)

        embeddings = found.embeddings
        if self._embedder:
            embeddings, storable = self._embedder.update(
                tracks, crops, clear & ~private, may_be_known
            )
            clear &= storable | private
        whole_frame = b""
        if settings.keep_frames:
            wanted = found.boxes[~private & ~may_be_known]
            whole_frame = mask.whole_frame(pixels, found.boxes[doubtful], wanted)
        track_means = np.array([track.embedding for track in tracks]).reshape(
            found.embeddings.shape
        )
        return Regions(
            camera=camera,
            stamp=stamp,
            computed_at=stamp,
            image_size=(width, height),
            queries=queries,
            boxes=found.boxes * sides,
            places=np.full((len(tracks), 6), np.nan),
            objectness=found.objectness,
            clear=clear,
            private=private,
            track_ids=np.array([track.track_id for track in tracks], np.uint32),
            embeddings=embeddings,
            known_scores=found.known_scores,
            suggested_names=self._detector.suggest(track_means, queries),
            thumbnails=thumbnails,
            whole_frame=whole_frame,
            ranking=found.ranking,
        )
