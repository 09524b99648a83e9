"""The replay node, which publishes a bag, a video or a folder of pictures as a camera would."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from owl_ros.errors import SettingError
from owl_ros.evaluation.protocol import protocol_source, score_stream, stream_pictures
from owl_ros.msg import ClassList, InternalStatus, LabelArray
from owl_ros.nodes import topics
from owl_ros.nodes.base import AgentNode, Health
from owl_ros.nodes.conversions import to_image, to_time
from owl_ros.nodes.launch.process import OUTLAST_REPLAY
from owl_ros.nodes.replay_progress import ReplayProgress
from owl_ros.settings import REPLAY_TOPIC, ReplaySettings
from owl_ros.sources import Frame, Source, open_source
from owl_ros.sources.bag.frames import Bag
from owl_ros.sources.folder import RATE
from owl_ros.sources.frame import TF, TF_QUEUE, TF_STATIC
from owl_ros.sources.pacing import Pacer
from owl_ros.vision.image.decoding import decoder

_WARN_AFTER = 15.0  # Seconds of waiting before a warning names what is awaited
# Seconds to wait for the last frame's labels. Without lock step, that frame may have been lost.
_LAST_FRAME_TIMEOUT = 10.0


class _Closed(Exception):
    """Unwinds the worker's thread when the node is cleaned up or shut down."""


class ReplayNode(AgentNode[ReplaySettings]):
    """Plays the source while it is active. When the source ends, so does the process.

    The worker's thread decodes, paces and publishes the frames. The executor's thread records the
    agent's labels and statuses in a ReplayProgress, and wakes the worker. Deactivating the node
    pauses the replay.

    In an agent with a console, the process goes on after the source has ended, so that the results
    can be reviewed.
    """

    name = "replay"

    def configure(self) -> None:
        settings = self.settings
        self._compressed: set[str] = set()  # The depth topics that are CompressedImages
        self._open_source = self._source_opener()
        self._lock_step = settings.lock_step or bool(settings.protocol)
        needs_manager = self._lock_step or not settings.manager_namespace
        self._progress = progress = ReplayProgress(needs_manager)
        self._changed = threading.Condition()  # Guards `_progress`, `_playing` and `_closed`.
        self._playing = self._closed = self._has_ended = False
        self._awaited = ""  # For the diagnostics
        self._last_sent: Frame | None = None
        self._handled_restarts = 0

        self._cameras = [self.publisher(Image, topic, 1) for topic in settings.image_topic]
        self._companions = {}  # Depth, camera info and TF publishers, by their topics in the bag
        for depth, info in settings.depth_topics():
            depth_key, info_key = ("/" + topic.lstrip("/") for topic in (depth, info))
            depth_type = CompressedImage if depth_key in self._compressed else Image
            self._companions[depth_key] = self.publisher(depth_type, depth, 10)
            self._companions[info_key] = self.publisher(CameraInfo, info, topics.latched())
        self._static_links: dict[str, Any] = {}  # By child frame
        if settings.map_frame:  # Otherwise the bag's TF could only disturb a live robot's.
            self._companions[TF] = self.publisher(TFMessage, TF, TF_QUEUE)
            self._companions[TF_STATIC] = self.publisher(TFMessage, TF_STATIC, topics.latched())
        use_sim_time = self.get_parameter("use_sim_time").value
        self._sim_clock = self.publisher(Clock, "/clock", 10) if use_sim_time else None
        self._monitor(LabelArray, topics.LABELS, progress.on_labels, 100)
        status_qos = topics.latched(100)
        self._monitor(InternalStatus, topics.STATUS, progress.on_status, status_qos)
        classes, status = map(settings.at_manager, (topics.CLASSES, topics.STATUS))
        self._monitor(ClassList, classes, progress.on_classes, topics.latched())
        if self.resolve_topic_name(status) != self.resolve_topic_name(topics.STATUS):
            self._monitor(InternalStatus, status, progress.on_manager_status, status_qos)

        self._extractor = self.create_client(ChangeState, "extractor/change_state")
        self.resources.callback(self.destroy_client, self._extractor)

        self.worker(capacity=1, is_endless=True).submit(self._replay)
        self.resources.callback(self._set_flag, "_closed", True)

    def activate(self) -> None:
        self._set_flag("_playing", True)
        self.resources.callback(self._set_flag, "_playing", False)

    def health(self) -> Health:
        playing = f"{'has played' if self._has_ended else 'playing'} {self.settings.source}"
        return Health(
            f"waiting for {self._awaited}" if self._awaited else playing,
            {
                "frames_sent": self._progress.sent,
                "frames_labelled": self._progress.labelled,
                "ended": self._has_ended,
            },
        )

    def _source_opener(self) -> Callable[[], Source]:
        """Checks the source at once, and returns a function that gives it when the agent is ready.

        The delay is for a protocol's stream, which can be drawn only once the manager has listed
        the known classes.
        """
        # Not the throttled `warn`: frame7.jpg and frame8.jpg must both be named.
        settings, warn = self.settings, self.get_logger().warning
        if not settings.source:
            raise SettingError("replay needs a source: a bag, a video or a folder")
        path = Path(settings.source).expanduser()
        if settings.protocol:
            pictures, protocol = stream_pictures(path, warn), settings.protocol
            return lambda: protocol_source(
                path, pictures, self._progress.known_ids or {}, protocol, settings.seed, warn
            )
        given = "image_topic" in settings.model_fields_set and settings.image_topic != REPLAY_TOPIC
        image_topics = settings.image_topic if given else ()
        tf = bool(settings.map_frame)
        source = open_source(
            path, warn, image_topics, settings.depth_topics(), tf, decoder(settings)
        )
        self._compressed = source.compressed if isinstance(source, Bag) else set()
        return lambda: source

    def _replay(self) -> None:
        """The worker's one job: waits for the agent, plays the source, and ends."""
        with suppress(_Closed):
            self._wait(self._awaits_start)
            source = self._open_source()
            self.get_logger().info(f"playing {len(source)} frames of {self.settings.source}")
            pacer = Pacer(lambda: self.settings.rate)
            self._play(source, pacer)
            while self.settings.loop:
                pacer.advance(1 / RATE)
                self._play(source, pacer)
            if self._lock_step:
                self._await_last_frame()
            else:
                self._wait(self._progress.awaits_last_frame, _LAST_FRAME_TIMEOUT)
            self._summarise()
            self._end()

    def _end(self) -> None:
        """Ends the process or, for a console, only the extractor's wait for more frames."""
        if not os.environ.get(OUTLAST_REPLAY):
            self.exit_code = 0
            return
        self._has_ended, self._awaited = True, ""
        self._extractor.call_async(ChangeState.Request(transition=Transition(label="deactivate")))
        self.get_logger().info("the replay has ended. The console stays up until Ctrl-C.")

    def _play(self, source: Source, pacer: Pacer) -> None:
        """Publishes every frame once, at its time, and in lock step after the last is processed."""
        previous = None
        for frame in source:  # It is decoded while the agent works on the one before.
            pacer.advance(0 if previous is None else (frame.time - previous) / 1e9)
            previous = frame.time
            while seconds := pacer.remaining():
                self._wait(lambda: "the next frame's time", min(seconds, 0.1))
            if self._lock_step:
                self._await_last_frame()
            self._wait(lambda: "")  # Blocks while the node is inactive.
            with self._changed:
                topic = self._cameras[frame.camera].topic_name
                self._progress.on_sent(topic, frame.stamp, frame.truth)
            self._send(frame)

    def _await_last_frame(self) -> None:
        """Waits until the agent has processed the last frame, and resends it if a node restarts."""
        progress = self._progress

        def restarted() -> bool:
            return progress.restarts != self._handled_restarts

        while progress.awaits_last_frame():
            self._wait(lambda: "" if restarted() else progress.awaits_last_frame())
            if self._last_sent and restarted():
                self._wait(self._awaits_start)
                if progress.awaits_last_frame():
                    self._send(self._last_sent)
            self._handled_restarts = progress.restarts

    def _send(self, frame: Frame) -> None:
        """Publishes a frame's simulated time, its depth, camera info and TF, and then its image."""
        camera, self._last_sent = self._cameras[frame.camera], frame
        if self._sim_clock:
            self._sim_clock.publish(Clock(clock=to_time(frame.time)))
        self._send_static_links([c.data for c in frame.companions if c.topic == TF_STATIC])
        for companion in frame.companions:
            if companion.topic != TF_STATIC:
                self._companions[companion.topic].publish(companion.data)
        header = Header(stamp=to_time(frame.stamp), frame_id=frame.frame_id)
        camera.publish(to_image(frame.pixels, header))

    def _send_static_links(self, messages: list[bytes]) -> None:
        """Publishes new static transforms along with all earlier ones: one message is latched."""
        for data in messages:
            for link in deserialize_message(data, TFMessage).transforms:
                self._static_links[link.child_frame_id.lstrip("/")] = link
        if messages:
            links = list(self._static_links.values())
            self._companions[TF_STATIC].publish(TFMessage(transforms=links))

    def _summarise(self) -> None:
        """Prints the frame counts, and the OWM if the frames have true classes."""
        with self._changed:
            progress = self._progress
            print(f"Replayed {progress.sent} frames, of which {progress.labelled} were labelled.")
            if progress.predictions and progress.known_ids is not None:
                truth, class_ids = zip(*progress.predictions, strict=True)
                owm, count = score_stream(truth, class_ids, progress.known_ids), len(truth)
                print(f"OWM {owm:.4f} over the last {count}, with folders as the true classes.")

    def _awaits_start(self) -> str:
        """What is missing before a frame can be sent, or ""."""
        publishers = [*self._cameras, *self._companions.values()]
        unheard = (p.topic_name for p in publishers if not p.get_subscription_count())
        topic = next(unheard, "")
        return self._progress.awaits_start() or (topic and f"a subscriber to {topic}")

    def _wait(self, awaits: Callable[[], str], timeout: float | None = None) -> None:
        """Blocks the worker until the node is active and nothing is awaited.

        Args:
            awaits: Names what is still missing, or returns "". It is called with the lock held.
            timeout: Seconds after which to return anyway. A pause starts them again.

        Raises:
            _Closed: The node has been cleaned up or shut down.
        """
        started = time.monotonic()
        with self._changed:
            while not self._closed:
                waited, awaited = time.monotonic() - started, awaits()
                self._awaited = awaited if waited > 1 else ""
                if not self._playing:
                    started = time.monotonic()
                elif not awaited or (timeout is not None and waited >= timeout):
                    return
                elif waited > _WARN_AFTER:
                    self.warn(f"still waiting for {awaited}")
                brief = timeout is not None and self._playing
                self._changed.wait(min(0.1, (timeout or 0) - waited) if brief else 0.1)
        raise _Closed

    def _monitor(self, message_type: type, topic: str, callback: Callable, qos: Any) -> None:
        """Subscribes with a callback that runs with the lock held, and then wakes the worker."""

        def on_message(message: Any) -> None:
            with self._changed:
                callback(message)
                self._changed.notify()

        self.subscribe(message_type, topic, on_message, qos)

    def _set_flag(self, flag: str, value: bool) -> None:
        """Sets `_playing` or `_closed`, and wakes the worker."""
        with self._changed:
            setattr(self, flag, value)
            self._changed.notify()
