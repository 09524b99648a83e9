"""The extractor node: images in, regions with embeddings out."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage
from std_srvs.srv import SetBool

from owl_ros.arrays import Array
from owl_ros.errors import StateError, describe
from owl_ros.msg import InternalFeatures, InternalQueries
from owl_ros.nodes import topics
from owl_ros.nodes.base import AgentNode, Health
from owl_ros.nodes.conversions import from_queries, to_features, to_jpegs
from owl_ros.nodes.io.camera import Camera
from owl_ros.nodes.io.depth import DepthFeed
from owl_ros.nodes.io.tf import TfFeed
from owl_ros.nodes.launch.process import REPLAYED
from owl_ros.nodes.map.internal import write_geometry
from owl_ros.nodes.rate_monitor import RateMonitor
from owl_ros.nodes.worker import HEAVY, Job
from owl_ros.pipeline.map.geometry import NO_DEPTH, add_geometry
from owl_ros.pipeline.profiles import check_settings, open_extractor, profile_for
from owl_ros.pipeline.scheduler import KeyframeScheduler, Pass, Result
from owl_ros.pipeline.upgrade import resolved
from owl_ros.settings import ExtractorSettings
from owl_ros.storage import locations
from owl_ros.storage.pause import PauseFile
from owl_ros.vision.extractor import CameraFrame
from owl_ros.vision.image.codecs import check_bytes
from owl_ros.vision.image.decoding import decoder, stamp_of
from owl_ros.vision.image.pictures import jpeg, resize
from owl_ros.vision.masks.points import point_cloud
from owl_ros.vision.regions import Queries, Regions

_MAX_FAILURES = 10  # Failed passes in a row after which the node exits
_CONSOLE_WIDTH = 1280  # The most pixels across a frame for the console
_PAUSED = "all work is paused. `owl classes resume --all` lets it go on."


class ExtractorNode(AgentNode[ExtractorSettings]):
    """Runs one set of networks for all cameras, and publishes each frame's regions.

    A frame passes through three threads, which hand each other jobs and immutable values:

    1. The executor's thread receives it. Only the newest frame of each camera waits.
    2. The frame thread decodes it and gives it to the scheduler, which only this thread touches.
    3. For a key frame, the network thread runs the extractor, and hands the result back.

    The frame thread then adds depth and pose, and publishes, so the network waits for none of that.
    """

    name = "extractor"

    def configure(self) -> None:
        cv2.setNumThreads(0)  # The cores belong to the network.
        self._profile = profile_for(resolved(self.settings, self.get_namespace()))
        # ONNX Runtime's threads inherit the niceness of the thread that starts them.
        with ThreadPoolExecutor(1, initializer=os.nice, initargs=(HEAVY,)) as thread:
            self._extractor = thread.submit(open_extractor, self._profile, self.settings).result()
        # A replay starts late, waits in lock step and ends, and itself says what it waits for.
        self._is_replayed = bool(os.environ.get(REPLAYED))
        self._robot = self.settings.robot or self.get_namespace().strip("/")
        state = locations.state_file(self.get_namespace(), self._profile.fingerprint)
        self._pause = PauseFile(Path(self.settings.pause_file or locations.pause_file(state)))
        self._paused = self._pause.is_set()
        if self._paused:
            self.get_logger().warning(_PAUSED)
        cameras = dict.fromkeys(map(self.resolve_topic_name, self.settings.image_topic))
        self._depth_topics = dict(zip(cameras, self.settings.depth_topics(), strict=False))
        # By camera, the classifier's topics for which data is sent only while they are subscribed
        self._overlays, self._clouds = (
            {
                c: self.resolve_topic_name(t)
                for c, t in topics.by_camera(name, list(cameras)).items()
            }
            for name in (topics.ANNOTATED, topics.POINTS)
        )
        queue_size = topics.FEATURES_DEPTH * len(cameras)
        self._features = self.publisher(InternalFeatures, topics.FEATURES, queue_size)
        self._console_frames = {
            camera: self.publisher(CompressedImage, topic, 2)
            for camera, topic in topics.by_camera(topics.FRAMES, list(cameras)).items()
        }

        session = self._extractor.sessions[0]
        reasons = "".join(f". Not {device}: {why}" for device, why in session.absent.items())
        self.get_logger().info(
            f"{self._profile.at_quality(self.settings.quality).networks} "
            f"runs on {self._extractor.device} "
            f"(threads: {session.threads}){reasons}"
        )
        self._logged_fallbacks = 0
        self._log_fallbacks()
        if self.settings.map_frame and not self._depth_topics:
            self.get_logger().warning(NO_DEPTH)

    def activate(self) -> None:
        self._published = self._key_frames = self._dropped = self._unclear = self._failures = 0
        self._held: dict[str, Job] = {}  # The newest frame of each camera, while none can be run
        self._has_queries = not self._profile.detector  # A detector waits for the classes to find.
        self._rates = RateMonitor()
        self._drop_reason = self._drop_camera = ""  # Of the last dropped frame
        self._extractor.settings = self.settings
        self._network_thread = self.worker(capacity=1, niceness=HEAVY)
        self._frame_thread = self.worker(capacity=len(self._overlays))
        self._scheduler = KeyframeScheduler(self._extractor, self.settings.lock_step, self._measure)
        self._cameras = [Camera(self, t, self.settings, self._on_frame) for t in self._overlays]
        self._depths = {c: DepthFeed(self, c, *pair) for c, pair in self._depth_topics.items()}
        self._tf = TfFeed(self) if self.settings.map_frame else None
        self.subscribe(InternalQueries, topics.QUERIES, self._on_queries, topics.latched())
        self.serve(SetBool, topics.ENABLE, self._on_enable)
        self.every(0.2, self._watch_cameras)
        self.every(2.0, self._log_fallbacks)

    def check_settings(self, settings: ExtractorSettings) -> None:
        check_settings(self._profile, settings)

    def apply_settings(self) -> None:
        if self.is_active:
            self._frame_thread.submit_urgent(partial(self._set_settings, self.settings))

    def health(self) -> Health:
        warnings = [self._drop_reason, _PAUSED if self._paused else ""]
        warnings += [camera.warning() for camera in self._cameras if not self._is_replayed]
        warnings += [depth.warning for depth in self._depths.values()]
        warnings.append(self._map_warning)
        if not self._has_queries:
            warnings.append("waiting for the classifier to name the classes")
        return Health(
            f"running on {self._extractor.device}",
            {
                "device": self._extractor.device,
                "precision": self._extractor.sessions[0].backend.precision,
                "threads": self._extractor.sessions[0].threads,
                "fingerprint": self._profile.fingerprint,
                "frames": self._published,
                "key_frames": self._key_frames,
                "frames_skipped": self._frame_thread.dropped + self._scheduler.skipped,
                "frames_dropped": self._dropped,
                "frames_unclear": self._unclear,  # Key frames with a blurred or dark region
                "paused": self._paused,
                "network_ms": f"{1000 * self._rates.pass_seconds:.1f}",
            },
            warning=" ".join(filter(None, warnings)),
        )

    @property
    def _map_warning(self) -> str:
        """Why no frame reaches the map, or ""."""
        return "" if not self._tf else self._tf.warning if self._depths else NO_DEPTH

    def _log_fallbacks(self) -> None:
        """Warns of each step down once. The session for tall frames starts later than the rest."""
        for fallback in self._extractor.fallback_warnings()[self._logged_fallbacks :]:
            self.get_logger().warning(fallback)
            self._logged_fallbacks += 1

    def _watch_cameras(self) -> None:
        """Follows the cameras' publishers, warns of their problems, and reports readiness."""
        silent = []
        for camera in self._cameras:
            camera.match_publisher()
            if warning := camera.warning():
                silent.append(camera.topic)
                if not self._is_replayed:
                    self.warn(warning)
        has_input = self._has_queries and all(camera.has_publisher for camera in self._cameras)
        is_ready = has_input and self._features.get_subscription_count() > 0
        self.report(ready=is_ready, paused=self._paused, silent_cameras=silent)

    def _on_frame(self, camera: str, message_type: type, data: bytes) -> None:
        """Takes a camera's image message, still serialised. It replaces any that is held."""
        self._rates.note_frame(camera)
        self._held[camera] = partial(self._process_image, camera, message_type, data)
        self._submit_held()

    def _on_queries(self, message: InternalQueries) -> None:
        if (queries := from_queries(message)).classes:
            self._frame_thread.submit_urgent(partial(self._set_queries, queries))
            self._has_queries = True
            self._submit_held()

    def _submit_held(self) -> None:
        """Hands the held frames to the frame thread, unless they must wait."""
        while self._held and self._has_queries and not self._paused:
            camera, job = self._held.popitem()
            self._frame_thread.submit(job, key=camera)

    def _on_enable(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        """Pauses or resumes all work. The pause is kept in a file, so it outlasts a restart."""
        try:
            self._pause.set(not request.data)
        except StateError as error:
            return SetBool.Response(success=False, message=str(error))
        self._paused = not request.data
        self._watch_cameras()  # Its report tells the classifier that its views are now old.
        self._submit_held()
        message = "all work is paused" if self._paused else "work goes on"
        self.get_logger().info(message)
        return SetBool.Response(success=True, message=message)

    # On the frame thread

    def _set_queries(self, queries: Queries) -> None:
        if queries != self._extractor.queries:
            self._extractor.queries = queries
            self._scheduler.reset()

    def _set_settings(self, settings: ExtractorSettings) -> None:
        self._extractor.settings = settings
        self._scheduler.reset()

    def _process_image(self, camera: str, message_type: type, data: bytes) -> None:
        """Decodes an image message, and gives the frame to the scheduler."""
        with self._drop_on_error(camera):
            check_bytes(len(data))
            image = deserialize_message(data, message_type)
            pixels = decoder(self.settings)(image)
            frame = CameraFrame(pixels, stamp_of(image), camera, image.header)
            is_urgent = self._rates.periods_per_pass(camera) > 1
            if self._scheduler.is_busy and not (is_urgent or self._scheduler.propagates):
                # It is the next key frame, so preprocess it while the network is still busy.
                frame = replace(frame, inputs=self._extractor.prepare(frame.pixels))
            # Boxes are checked against each frame, so they may outlast a slow pass. A frame's
            # label is not.
            rates = self._rates
            seconds = rates.worst_seconds if self._extractor.finds_objects else rates.best_seconds
            self._execute(self._scheduler.add(frame, is_urgent, seconds))

    def _finish_pass(self, camera: str, results: Iterable[Regions]) -> None:
        with self._drop_on_error(camera):
            self._execute(self._scheduler.finish(results))

    def _execute(self, actions: Iterator[Pass | Result]) -> None:
        """Carries out the scheduler's actions: starts each pass, and publishes each result."""
        for action in actions:
            if isinstance(action, Pass):
                self._network_thread.submit(partial(self._run_pass, action.frames))
            else:
                self._publish(*action)

    def _measure(self, frame: CameraFrame, regions: Regions) -> Regions:
        """The regions with as much geometry as there is, and a point cloud if it is wanted."""
        settings, frame_id = self._extractor.settings, frame.header.frame_id
        feed = self._depths.get(frame.camera)
        if not (depth := feed and feed.depth_of(frame.stamp, regions.image_size, frame_id)):
            return regions

        def find_pose() -> Array | None:
            """Only a key frame, which is mapped, is worth waiting for its pose."""
            waits, tf = not regions.is_propagated, self._tf
            return tf.pose(settings.map_frame, frame_id, frame.stamp, waits) if tf else None

        regions = add_geometry(regions, depth, settings, find_pose)
        if settings.masks and self.count_subscribers(self._clouds[frame.camera]):
            return replace(regions, cloud=point_cloud(regions, depth, frame.pixels))
        return regions

    def _publish(self, frame: CameraFrame, regions: Regions, is_late: bool) -> None:
        """Sends a frame's regions to the classifier.

        The frame itself goes along only while its annotated topic has a subscriber. A late result
        is only evidence, so it has neither that nor masks.
        """
        if is_late or not self.settings.masks:
            regions = replace(regions, masks=None, cloud=None)
        if not is_late and self._console_frames[frame.camera].get_subscription_count():
            self._publish_for_console(frame)
        wants_overlay = not is_late and self.count_subscribers(self._overlays[frame.camera])
        picture = jpeg(frame.pixels) if wants_overlay else b""
        features = to_features(regions, frame.header, self._robot, picture, self._profile)
        write_geometry(features, regions)
        features.late, features.instance = is_late, self.instance
        self._features.publish(features)
        self._published += not is_late
        self._key_frames += not regions.is_propagated
        self._unclear += not (regions.is_propagated or (regions.is_clear | regions.is_weak).all())
        if not is_late and frame.camera == self._drop_camera:
            self._drop_reason = ""

    def _publish_for_console(self, frame: CameraFrame) -> None:
        """Publishes the plain frame, on which the page draws the labels itself."""
        pixels, (height, width) = frame.pixels, frame.pixels.shape[:2]
        if width > _CONSOLE_WIDTH:
            pixels = resize(pixels, _CONSOLE_WIDTH, max(1, height * _CONSOLE_WIDTH // width))
        [message] = to_jpegs([jpeg(pixels, 80)])
        message.header = frame.header
        self._console_frames[frame.camera].publish(message)

    # On the network thread

    def _run_pass(self, frames: Sequence[CameraFrame]) -> None:
        """Runs the networks on key frames, and hands the results back: none if that fails."""
        started, camera = time.monotonic(), frames[0].camera
        results: Iterable[Regions] = ()
        self._failures += 1  # A success resets it.
        with self._drop_on_error(camera):
            results, self._failures = self._extractor.extract(frames), 0
            self._rates.note_pass(time.monotonic() - started)
        if self._failures == _MAX_FAILURES:  # A GPU that has faulted needs a new process.
            raise RuntimeError(f"the network has failed {_MAX_FAILURES} times in a row")
        self._frame_thread.submit_urgent(partial(self._finish_pass, camera, results))

    @contextmanager
    def _drop_on_error(self, camera: str) -> Iterator[None]:
        """Counts and logs a failure as a dropped frame of this camera."""
        try:
            yield
        except Exception as error:  # Whatever a frame does to a library, the next may be fine.
            self._dropped += 1
            self._drop_reason = f"dropped a frame of {camera}: {describe(error)}"
            self._drop_camera = camera
            self.warn(self._drop_reason)
