"""The extractor of objects mode, which makes a region of each object in a frame."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.extractor import CameraFrame, Extractor, Outputs
from owl_ros.vision.image.boxes import area, centre, window
from owl_ros.vision.image.sharpness import crop_sharpness, miniature, sharpness
from owl_ros.vision.masks.network import NetworkSegmenter
from owl_ros.vision.objects import track_embeddings
from owl_ros.vision.objects.confirmation import confirm
from owl_ros.vision.objects.detectors.base import Detections, DetectorSpec
from owl_ros.vision.objects.privacy_mask import PrivacyMask, is_entering
from owl_ros.vision.objects.tracking import ObjectTracker, Track
from owl_ros.vision.regions import Queries, Regions
from owl_ros.vision.runtime.backbone import Backbone

_MIN_SUBJECT_SCORE = 0.02  # A raw score. It is low, since a photo is known to show something.
_MAX_WEAK = 12  # The unconfirmed boxes of a key frame that the map may yet confirm


class ObjectExtractor(Extractor):
    """Detects, tracks, confirms, masks and embeds the objects of each key frame.

    Set `queries` before the first frame. If the spec has no embedder, regions have the detector's
    own embeddings. Only a calibrated detector's boxes go through `confirm`: any other has selected
    them by raw scores, and its spec's `min_score` is 0.

    With `presets`, the backbone by `quality`, a CPU chooses the input for each key frame.
    """

    finds_objects = True

    def __init__(
        self,
        folder: Path,
        backbones: Sequence[Backbone],
        settings: ExtractorSettings,
        cache: Path,
        spec: DetectorSpec,
        presets: Mapping[str, Backbone] | None = None,
    ) -> None:
        super().__init__(folder, backbones, settings, cache)
        self._presets = presets if self.sessions[0].device == "cpu" else None
        self._min_score, self._tracker = spec.min_score, ObjectTracker()
        self._masks: dict[str, PrivacyMask] = defaultdict(PrivacyMask)
        self._embedder = None
        if spec.embedder:
            session = self._open(spec.embedder, len(backbones), 0, track_embeddings.C.budget)
            self.sessions.append(session)
            self._embedder = track_embeddings.TrackEmbeddings(spec.embedder, session)
        self._detector = spec.open(self)
        self._segmenter: NetworkSegmenter | None = None

    def use_segmenter(self, segmenter: NetworkSegmenter) -> None:
        """Gives each key frame's regions their masks from this network."""
        self._segmenter = segmenter
        self.sessions += segmenter.sessions

    def inputs_for(self, frame: CameraFrame) -> Sequence[Array]:
        """The smallest input if the frame is hurried, and the largest if it may be a photo."""
        if self._presets and (frame.is_hurried or self._tracker.is_cut(frame)):
            return [self._presets["fast" if frame.is_hurried else "best"].preprocess(frame.pixels)]
        return super().inputs_for(frame)

    def infer(self, frames: Sequence[Sequence[Array]]) -> list[Outputs]:
        return [[self._detector.run_head(outputs)] for [outputs] in super().infer(frames)]

    def extract(self, frames: Sequence[CameraFrame]) -> Iterable[Regions]:
        """Leaves no work for later, since `regions` runs the embedder."""
        return list(super().extract(frames))

    def regions(self, frame: CameraFrame, outputs: Outputs) -> Regions:
        queries, settings = self.queries, self.settings  # Another thread may replace them.
        found = self._detector.detect(outputs[0], queries, settings.min_objectness)
        similarity = settings.track_similarity
        tracks, is_cut = self._tracker.update(frame, found.boxes, found.embeddings, similarity)
        reported = len(tracks)
        if self._min_score:
            found, rows = confirm(found, tracks, is_cut, queries, self._known_threshold(queries))
            reported = len(rows)
            if settings.map_frame:  # The detections come best first.
                rows = np.r_[rows, np.setdiff1d(np.arange(len(tracks)), rows)[:_MAX_WEAK]]
            found, tracks = found.select(rows), [tracks[row] for row in rows]
        mask = self._masks[frame.camera]
        regions = self._regions(frame, queries, found, tracks, mask, is_cut, reported)
        if self._segmenter:
            return replace(regions, masks=self._segmenter.segment(frame.pixels, regions.boxes))
        return regions

    def subject(self, pixels: Array) -> Regions:
        """The one object with the best product of objectness, size and nearness to the centre."""
        found = self._detector.detect(self.run(pixels)[0], self.queries, _MIN_SUBJECT_SCORE)
        centrality = 1 - np.linalg.norm(centre(found.boxes) - 0.5, axis=1)
        order = np.argsort(-found.objectness * np.sqrt(area(found.boxes)) * centrality)
        frame, one = CameraFrame(pixels), found.select(order[:1])
        tracks, _ = ObjectTracker().update(frame, one.boxes, one.embeddings, 1)
        return self._regions(frame, self.queries, one, tracks, PrivacyMask(), True, len(tracks))

    def without_tracks(self) -> "ObjectExtractor":
        fresh = copy(self)
        fresh._tracker, fresh._masks = ObjectTracker(), defaultdict(PrivacyMask)
        return fresh

    def embed_crop(self, pixels: Array) -> Array | None:
        return self._embedder.embed([pixels])[0] if self._embedder else super().embed_crop(pixels)

    def _known_threshold(self, queries: Queries) -> float:
        """The score from which a box is selected for its known class. The classifier labels it."""
        return queries.min_score or self._min_score or queries.threshold

    def _regions(
        self,
        frame: CameraFrame,
        queries: Queries,
        found: Detections,
        tracks: Sequence[Track],
        mask: PrivacyMask,
        is_cut: bool,
        reported: int,
    ) -> Regions:
        """Updates the privacy mask, and makes regions. All but the first `reported` are weak."""
        settings, pixels = self.settings, frame.pixels
        height, width = pixels.shape[:2]
        sides = np.array([width, height] * 2, np.float32)
        crops = [pixels[window(box)] for box in found.boxes * sides]
        entering = is_entering(found.boxes, np.array([track.age for track in tracks]))
        entering &= bool(queries.never_learn) and not is_cut  # Nothing enters a photo.
        mask.update(frame.stamp, found.private_boxes, is_cut)
        private, thumbnails = mask.cut_out(pixels, found.boxes, entering, settings.thumbnails)
        clear = np.minimum(sharpness(miniature(pixels)), list(map(crop_sharpness, crops)))
        is_weak = np.arange(len(tracks)) >= reported
        clear = (clear >= settings.min_sharpness) & ~is_weak
        may_be_known = found.known_scores.max(axis=1) >= self._known_threshold(queries)

        embeddings = found.embeddings
        if self._embedder:
            storable = clear & ~private
            embeddings, was_storable = self._embedder.update(
                tracks, crops, storable, may_be_known, is_weak, is_cut
            )
            clear &= was_storable | private
        whole_frame = b""
        if settings.keep_frames:
            unknown = found.boxes[~private & ~may_be_known & ~is_weak]
            whole_frame = mask.whole_frame(pixels, found.boxes[entering], unknown)
        track_means = np.reshape([track.embedding for track in tracks], found.embeddings.shape)
        return Regions(
            camera=frame.camera,
            stamp=frame.stamp,
            computed_at=frame.stamp,
            image_size=(width, height),
            queries=queries,
            boxes=found.boxes * sides,
            positions=np.full((len(tracks), 6), np.nan),
            objectness=found.objectness,
            is_clear=clear,
            is_private=private,
            is_weak=is_weak,
            track_ids=np.array([track.track_id for track in tracks], np.uint32),
            embeddings=embeddings,
            known_scores=found.known_scores,
            suggested_names=self._detector.suggest(track_means, queries),
            thumbnails=thumbnails[:reported] + [b""] * (len(tracks) - reported),
            whole_frame=whole_frame,
            ranking=found.ranking,
        )
