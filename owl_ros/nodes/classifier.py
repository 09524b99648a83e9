"""The classifier node: regions in, labels out. It never waits for the manager."""

import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from sensor_msgs.msg import Image
from visualization_msgs.msg import MarkerArray

from owl_ros import msg
from owl_ros.errors import OwlError, RequestError
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.memory.records import Evidence
from owl_ros.learning.model import Snapshot
from owl_ros.learning.tracks import TrackIdMapper
from owl_ros.nodes import conversions, topics
from owl_ros.nodes.base import AgentNode, Health
from owl_ros.nodes.io.markers import Markers
from owl_ros.nodes.io.vision_msgs import open_vision_msgs_topics
from owl_ros.nodes.transport.evidence_sender import EvidenceSender
from owl_ros.nodes.transport.models import ModelReceiver
from owl_ros.pipeline.admin.teaching import RecentViews
from owl_ros.pipeline.drawing import draw
from owl_ros.pipeline.labeller import Labeller
from owl_ros.pipeline.profiles import check_settings, profile_for
from owl_ros.pipeline.upgrade import resolved
from owl_ros.settings import ClassifierSettings
from owl_ros.storage import locations, model_cache
from owl_ros.vision.image.decoding import decode_compressed
from owl_ros.vision.regions import Regions

# Seconds before the node reports that it is ready. Fast DDS programs announce themselves every 3 s,
# and until then a new node may not know of a subscriber, which would miss a replay's first labels.
_DISCOVERY_DELAY = 3.5
_NO_MANAGER = "no manager: labels go on, and evidence waits"


class ClassifierNode(AgentNode[ClassifierSettings]):
    """Wraps a `Labeller`: publishes each frame's labels, and sends its evidence to the manager.

    It applies each model that the manager publishes, and caches it on disk for a start without the
    manager. It also tells the extractor what to find, and keeps recent views for teaching.
    Everything but writing the cache runs on the executor's thread.
    """

    name = "classifier"

    def configure(self) -> None:
        settings = self.settings
        self._ready_at = time.monotonic() + _DISCOVERY_DELAY
        self._profile = profile_for(resolved(settings, self.get_namespace()))
        self._labeller = Labeller(self._profile, settings, self.warn)
        state = locations.state_file(self.get_namespace(), self._profile.fingerprint)
        self._cache_path = Path(settings.model_cache or locations.model_cache(state)).expanduser()
        try:
            snapshot = model_cache.read(self._cache_path, self._profile.fingerprint)
            if snapshot and self._has_our_classes(snapshot):
                self._labeller.apply_checked(snapshot)
        except OwlError as error:
            self.warn(f"starting with the known classes alone, not {self._cache_path}: {error}")

        self._labels = self.publisher(msg.LabelArray, topics.LABELS, 100)
        self._markers = self.publisher(MarkerArray, topics.MARKERS, 10)
        self._queries = self.publisher(msg.InternalQueries, topics.QUERIES, topics.latched())
        self._views = self.publisher(msg.InternalEvidence, settings.at_manager(topics.VIEWS), 10)
        cameras = list(dict.fromkeys(map(self.resolve_topic_name, settings.image_topic)))
        self._overlays = {
            camera: self.publisher(Image, topic, 1)
            for camera, topic in topics.annotated(cameras).items()
        }
        self._vision_msgs = open_vision_msgs_topics(self)

    def activate(self) -> None:
        self._counts: Counter[int] = Counter()  # Published labels, by kind
        self._disk_thread = self.worker(capacity=1)
        self.resources.callback(self._disk_thread.drain)
        self._models = ModelReceiver(self, self._profile, self._on_model)
        self._evidence = EvidenceSender(self, self._profile.fingerprint)
        queue_size = topics.FEATURES_DEPTH * len(self._overlays)
        self.subscribe(msg.InternalFeatures, topics.FEATURES, self._on_features, queue_size)
        self._recent_views = RecentViews()
        self._marker_builder = Markers()
        self._track_ids = TrackIdMapper()
        # By robot and camera
        self._last_key_frames: dict[tuple[str, str], msg.InternalFeatures] = {}
        wanted = self.settings.at_manager(topics.WANTED)
        self.subscribe(msg.InternalWanted, wanted, self._on_wanted, 10)
        self.every(0.2, self._report)
        self.apply_settings()

    def check_settings(self, settings: ClassifierSettings) -> None:
        check_settings(self._profile, settings)

    def apply_settings(self) -> None:
        self._labeller.configure(self.settings)
        self._queries.publish(conversions.to_queries(self._labeller.queries))
        if self._vision_msgs:
            names = self._labeller.model.snapshot.names
            self._vision_msgs.publish_label_info(names, self._labeller.scoring.threshold)

    def health(self) -> Health:
        snapshot = self._labeller.model.snapshot
        return Health(
            f"labelling with {len(snapshot.names)} classes",
            {
                "mode": self._profile.mode,
                "learner": snapshot.learner,
                "state_uuid": snapshot.state_uuid,
                "model_version": snapshot.version,
                **{kind.name.lower(): self._counts[kind] for kind in Kind},
                "evidence_waiting": len(self._evidence),
                "evidence_dropped": self._evidence.dropped,
            },
            warning="" if self._evidence.has_manager else _NO_MANAGER,
            error=self._models.refusal,
        )

    def _has_our_classes(self, snapshot: Snapshot) -> bool:
        """Whether a cached model has ids for the known classes. Only the manager can give more."""
        cached = set(snapshot.known_names)
        if self.settings.classes:
            return cached == set(self._labeller.model.known_names)
        return cached >= set(self._profile.known.scored(snapshot.known_names))

    def _on_features(self, message: msg.InternalFeatures) -> None:
        """Labels one frame. A late one has had propagated labels, and only gives evidence."""
        regions = conversions.from_features(message, self._profile)
        track_ids = self._track_ids.of(message.instance, regions.track_ids)
        regions = replace(regions, track_ids=track_ids)
        verdicts = self._labeller.label(regions)
        if not message.late:
            self._publish(message, *self._labeller.select(regions, verdicts))
        if evidence := self._labeller.evidence(regions, verdicts, message.robot):
            self._evidence.put(conversions.to_evidence(evidence, message))
            withheld = self._labeller.is_withheld(regions, verdicts)
            self._recent_views.add(regions, withheld, message.robot)
            self._last_key_frames[message.robot, message.camera] = message

    def _publish(self, message: msg.InternalFeatures, regions: Regions, verdicts: Verdicts) -> None:
        """Publishes the labels, and also as vision_msgs, markers and an image where wanted."""
        labels = conversions.to_label_array(message, regions, verdicts, self._labeller)
        self._labels.publish(labels)
        self._counts.update(verdicts.kind.tolist())
        if self._vision_msgs:
            self._vision_msgs.publish(labels)
        if self._markers.get_subscription_count():
            self._markers.publish(self._marker_builder.update(labels))
        if message.picture:
            self._publish_overlay(message, regions, verdicts)

    def _on_wanted(self, message: msg.InternalWanted) -> None:
        """Answers the manager's request for a track's views, from which an operator teaches."""
        if not (source := self._last_key_frames.get((message.robot, message.camera))):
            return  # The request is for another robot's camera.
        try:
            views, refusal = self._recent_views.views(message.camera, message.track_id), ""
        except RequestError as error:
            views, refusal = [], str(error)
        answer = conversions.to_evidence(Evidence(0, views), source)
        answer.request, answer.refusal = message.request, refusal
        self._views.publish(answer)

    def _publish_overlay(
        self, message: msg.InternalFeatures, regions: Regions, verdicts: Verdicts
    ) -> None:
        """Publishes the frame that came in the message, with the labels drawn on it."""
        # A lone camera may have been remapped in the extractor only.
        overlay = self._overlays.get(message.camera) or next(iter(self._overlays.values()))
        pixels = decode_compressed(np.asarray(message.picture))
        names = self._labeller.names(regions, verdicts)
        suggested = self._labeller.suggested_names(regions, verdicts)
        drawn = draw(pixels, regions.boxes, verdicts, names, suggested)
        overlay.publish(conversions.to_image(drawn, message.header))

    def _on_model(self, snapshot: Snapshot) -> None:
        self._labeller.apply_checked(snapshot)
        self.apply_settings()
        self._disk_thread.submit(lambda: self._write_cache(snapshot))
        self._report()

    def _write_cache(self, snapshot: Snapshot) -> None:
        try:
            model_cache.write(self._cache_path, self._profile.fingerprint, snapshot)
        except OSError as error:
            self.warn(f"the model cannot be kept for a start without the manager: {error}")

    def _report(self) -> None:
        """Tells replay whether this node is ready, and which model it applies."""
        snapshot = self._labeller.model.snapshot
        has_input = self.count_publishers(self.resolve_topic_name(topics.FEATURES)) > 0
        self.report(
            ready=has_input and time.monotonic() > self._ready_at,
            state_uuid=snapshot.state_uuid if self._evidence.has_manager else "",
            model_version=snapshot.version,
        )
