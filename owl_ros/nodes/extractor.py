"""The extractor node: images in, regions with embeddings out."""

import time
from contextlib import closing
from pathlib import Path

from rclpy.serialization import deserialize_message
from std_srvs.srv import SetBool

from owl_ros.errors import StateError, describe
from owl_ros.msg import InternalFeatures, InternalQueries
from owl_ros.nodes import topics
from owl_ros.nodes.base import AgentNode, Health
from owl_ros.nodes.camera import Camera
from owl_ros.nodes.conversions import from_queries, from_time, to_features
from owl_ros.nodes.depth import DepthFeed
from owl_ros.nodes.worker import Job
from owl_ros.pipeline.profiles import check_settings, open_extractor, profile_for
from owl_ros.settings import ExtractorSettings
from owl_ros.storage import locations
from owl_ros.storage.pause import PauseFile
from owl_ros.vision.decoding import decode_message
from owl_ros.vision.pictures import jpeg

_PAUSED = "all work is paused. `owl classes resume --all` lets it go on."


class ExtractorNode(AgentNode[ExtractorSettings]):
    """One network for all cameras, which take turns. Of each, only the newest frame waits."""

    name = "extractor"

    def configure(self) -> None:
        self._profile = profile_for(self.settings)
        self._extractor = open_extractor(self._profile, self.settings)
        self._robot = self.settings.robot or self.get_namespace().strip("/")
        state = locations.state_file(self.get_namespace(), self._profile.fingerprint)
        self._pause = PauseFile(Path(self.settings.pause_file or locations.pause_file(state)))
        self._paused = self._pause.is_set()
        if self._paused:
            self.get_logger().warning(_PAUSED)
        cameras = dict.fromkeys(map(self.resolve_topic_name, self.settings.image_topic))
        self._depth_topics = dict(zip(cameras, self.settings.depth_topics(), strict=False))
        self._overlays = topics.annotated(list(cameras))
        self._features = self.publisher(InternalFeatures, topics.FEATURES, 2 * len(cameras))

        session = self._extractor.sessions[0]
        reasons = "".join(f". Not {device}: {why}" for device, why in session.passed_over.items())
        self.get_logger().info(
            f"{self._profile.space} runs on {self._extractor.device} "
            f"(threads: {session.threads}){reasons}"
        )

    def activate(self) -> None:
        self._extracted = self._dropped = self._unclear = 0
        self._held: dict[str, Job] = {}  # The newest frame of each camera, while none can be run
        self._asked = not self._profile.detector  # Whether it has been told what to find
        self._seconds = 0.0
        self._fault = ""  # Why the last frame was dropped, if it was
        self._worker = self.worker(capacity=len(self._overlays))
        self._cameras = [
            self.resources.enter_context(
                closing(Camera(self, topic, self.settings, self._on_frame))
            )
            for topic in self._overlays
        ]
        self._depths = {c: DepthFeed(self, *pair) for c, pair in self._depth_topics.items()}
        self.subscribe(InternalQueries, topics.QUERIES, self._on_queries, topics.latched())
        self.serve(SetBool, topics.ENABLE, self._on_enable)
        self.every(0.2, self._watch_cameras)

    def check_settings(self, settings: ExtractorSettings) -> None:
        check_settings(self._profile, settings)

    def apply_settings(self) -> None:
        self._extractor.settings = self.settings

    def health(self) -> Health:
        complaints = [_PAUSED * self._paused, *(camera.complaint() for camera in self._cameras)]
        complaints += [depth.complaint for depth in self._depths.values()]
        complaints += [] if self._asked else ["waiting for the classifier to name the classes"]
        return Health(
            f"running on {self._extractor.device}",
            {
                "device": self._extractor.device,
                "threads": self._extractor.sessions[0].threads,
                "fingerprint": self._profile.fingerprint,
                "frames": self._extracted,
                "frames_skipped": self._worker.dropped,
                "frames_dropped": self._dropped,
                "frames_unclear": self._unclear,
                "paused": self._paused,
                "frame_ms": f"{1000 * self._seconds:.1f}",
            },
            warning=" ".join(filter(None, [self._fault, *complaints])),
        )

    def _watch_cameras(self) -> None:
        for camera in self._cameras:
            camera.follow_graph()
            if complaint := camera.complaint():
                self.warn(complaint)
        fed = self._asked and all(camera.has_publisher for camera in self._cameras)
        self.report(ready=fed and self._features.get_subscription_count() > 0)

    def _on_frame(self, camera: str, message_type: type, data: bytes) -> None:
        self._held[camera] = lambda: self._extract(camera, message_type, data)
        self._release()

    def _on_queries(self, message: InternalQueries) -> None:
        if (queries := from_queries(message)).classes:
            self._worker.rush(lambda: setattr(self._extractor, "queries", queries))
            self._asked = True
            self._release()

    def _release(self) -> None:
        while self._held and self._asked and not self._paused:
            camera, job = self._held.popitem()
            self._worker.submit(job, key=camera)

    def _on_enable(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        try:
            self._pause.set(not request.data)
        except StateError as error:
            return SetBool.Response(success=False, message=str(error))
        self._paused = not request.data
        self._release()
        message = "all work is paused" if self._paused else "work goes on"
        self.get_logger().info(message)
        return SetBool.Response(success=True, message=message)

    def _extract(self, camera: str, message_type: type, data: bytes) -> None:
        started = time.monotonic()
        try:
            image = deserialize_message(data, message_type)
            pixels = decode_message(image)
            regions = self._extractor.extract(pixels, from_time(image.header.stamp), camera)
            if depth := self._depths.get(camera):
                regions = depth.place(regions, image.header.frame_id)
            watched = self.count_subscribers(self.resolve_topic_name(self._overlays[camera]))
            picture = jpeg(pixels) if watched else b""
            features = to_features(regions, image.header, self._robot, picture, self._profile)
        except Exception as error:  # Whatever a frame does to a library, the next may be fine.
            self._dropped += 1
            self._fault = f"dropped a frame of {camera}: {describe(error)}"
            self.warn(self._fault)
            return
        self._features.publish(features)
        self._extracted += 1
        self._unclear += not regions.clear.all()
        self._seconds, self._fault = time.monotonic() - started, ""
