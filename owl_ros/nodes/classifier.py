"""The classifier node: regions in, labels out. It never waits for the manager."""

import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sensor_msgs.msg import Image, PointCloud2
from visualization_msgs.msg import MarkerArray

from owl_ros import msg
from owl_ros.errors import OwlError
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.model import Snapshot
from owl_ros.learning.tracks import TrackIdMapper
from owl_ros.mapping.local_map import LocalMap
from owl_ros.nodes import conversions, topics
from owl_ros.nodes.base import AgentNode, Health
from owl_ros.nodes.io.markers import Markers
from owl_ros.nodes.io.vision_msgs import open_vision_msgs_topics
from owl_ros.nodes.map.conversions import to_mask_image, to_point_cloud
from owl_ros.nodes.map.internal import read_geometry, to_observations
from owl_ros.nodes.map.local_maps import LocalMapReceiver
from owl_ros.nodes.transport.evidence_sender import EvidenceSender
from owl_ros.nodes.transport.models import ModelReceiver
from owl_ros.nodes.transport.view_server import ViewServer
from owl_ros.pipeline.drawing import draw
from owl_ros.pipeline.labeller import Labeller
from owl_ros.pipeline.profiles import check_settings, profile_for
from owl_ros.pipeline.upgrade import resolved
from owl_ros.settings import ClassifierSettings
from owl_ros.storage import locations, model_cache
from owl_ros.vision.image.decoding import decode_compressed
from owl_ros.vision.masks.instances import index_image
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
        cameras = list(dict.fromkeys(map(self.resolve_topic_name, settings.image_topic)))
        self._overlays, self._masks, self._clouds = (
            {c: self.publisher(kind, t, depth) for c, t in topics.by_camera(name, cameras).items()}
            for name, kind, depth in [
                (topics.ANNOTATED, Image, 1),
                (topics.MASKS, Image, 5),
                (topics.POINTS, PointCloud2, 5),
            ]
        )
        self._vision_msgs = open_vision_msgs_topics(self)

    def activate(self) -> None:
        self._counts: Counter[int] = Counter()  # Published labels, by kind
        self._disk_thread = self.worker(capacity=1)
        self.resources.callback(self._disk_thread.drain)
        self._models = ModelReceiver(self, self._profile, self._on_model)
        self._evidence = EvidenceSender(self, self._profile.fingerprint)
        self._local_maps = LocalMapReceiver(self, self._profile, self._on_local_map)
        queue_size = topics.FEATURES_DEPTH * len(self._overlays)
        self.subscribe(msg.InternalFeatures, topics.FEATURES, self._on_features, queue_size)
        self._view_server = ViewServer(self)
        self._marker_builder = Markers()
        self._track_ids = TrackIdMapper()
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
        regions = read_geometry(message, conversions.from_features(message, self._profile))
        track_ids = self._track_ids.of(message.instance, regions.track_ids)
        regions = self._labeller.locate(replace(regions, track_ids=track_ids))
        verdicts = self._labeller.label(regions)
        if not message.late:
            self._view_server.note_frame(message.camera)
            self._publish(message, *self._labeller.select(regions, verdicts))
        if evidence := self._labeller.evidence(regions, verdicts, message.robot):
            outgoing = conversions.to_evidence(evidence, message)
            if seen := self._labeller.observations(regions, verdicts):
                self._local_maps.listen(message.robot)
                outgoing.observations = [to_observations(seen)]
            self._evidence.put(outgoing)
            withheld = self._labeller.is_withheld(regions, verdicts)
            self._view_server.add(message, regions, verdicts, withheld)

    def _publish(self, message: msg.InternalFeatures, regions: Regions, verdicts: Verdicts) -> None:
        """Publishes the labels, and where wanted their vision_msgs, markers, images and points."""
        labels = conversions.to_label_array(message, regions, verdicts, self._labeller)
        self._labels.publish(labels)
        self._counts.update(verdicts.kind.tolist())
        if self._vision_msgs:
            self._vision_msgs.publish(labels)
        if self._markers.get_subscription_count():
            self._markers.publish(self._marker_builder.update(labels))
        if regions.masks is not None:
            self._publish_masks(message, regions, verdicts)
        if message.picture:
            self._publish_overlay(message, regions, verdicts)

    def _publish_masks(
        self, message: msg.InternalFeatures, regions: Regions, verdicts: Verdicts
    ) -> None:
        """Publishes the frame's mask image if it is wanted, and its points if they have come."""
        if (masks := _for_camera(self._masks, message.camera)).get_subscription_count():
            indices = index_image(regions.masks or (), regions.boxes, regions.image_size)
            masks.publish(to_mask_image(indices, message.header))
        if regions.cloud is not None:
            cloud = to_point_cloud(
                regions.cloud, regions.track_ids, verdicts.class_id, message.header
            )
            _for_camera(self._clouds, message.camera).publish(cloud)

    def _on_local_map(self, camera: str, local_map: LocalMap) -> None:
        self._labeller.places.set_local_map(camera, local_map)
        self._report()

    def _publish_overlay(
        self, message: msg.InternalFeatures, regions: Regions, verdicts: Verdicts
    ) -> None:
        """Publishes the frame that came in the message, with the labels drawn on it."""
        pixels = decode_compressed(np.asarray(message.picture))
        names = self._labeller.names(regions, verdicts)
        suggested = self._labeller.suggested_names(regions, verdicts)
        drawn = draw(pixels, regions.boxes, verdicts, names, suggested, regions.masks)
        _for_camera(self._overlays, message.camera).publish(
            conversions.to_image(drawn, message.header)
        )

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
            local_map=self._local_maps.number,
        )


def _for_camera(publishers: dict[str, Any], camera: str) -> Any:
    """This camera's publisher. A lone camera may have been remapped in the extractor only."""
    return publishers.get(camera) or next(iter(publishers.values()))
