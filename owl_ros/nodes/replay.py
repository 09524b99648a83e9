"""The replay node: a bag, video or folder, published as a camera would."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from owl_ros.errors import SettingError
from owl_ros.evaluation.protocol import protocol_source, score_stream, stream_pictures
from owl_ros.msg import ClassList, InternalStatus, LabelArray
from owl_ros.nodes import topics
from owl_ros.nodes.base import AgentNode, Health
from owl_ros.nodes.conversions import to_image, to_time
from owl_ros.nodes.replay_progress import ReplayProgress
from owl_ros.settings import REPLAY_TOPIC, ReplaySettings
from owl_ros.sources import Frame, Source, open_source
from owl_ros.sources.folder import RATE
from owl_ros.sources.pacing import Pacer

_PATIENCE = 15.0  # Seconds of waiting before replay says what for
_LAST_FRAME = 10.0  # Seconds for the last frame's labels. Out of lock step, it may have been lost.


class _Closed(Exception):
    pass


class ReplayNode(AgentNode[ReplaySettings]):
    """Deactivating it pauses the replay. When the source ends, so does the process."""

    name = "replay"

    def configure(self) -> None:
        settings = self.settings
        self._open = self._check_source()
        self._lock_step = settings.lock_step or bool(settings.protocol)
        self._progress = progress = ReplayProgress(
            self._lock_step or not settings.manager_namespace
        )
        self._changed = threading.Condition()  # Guards the progress and the next two.
        self._playing = self._closed = False
        self._awaited = ""
        self._sent: Frame | None = None
        self._restarts = 0  # Those that have been made up for

        self._cameras = [self.publisher(Image, topic, 1) for topic in settings.image_topic]
        self._companions = {  # By their topics in the bag
            "/" + topic.lstrip("/"): self.publisher(message_type, topic, qos)
            for pair in settings.depth_topics()
            for topic, message_type, qos in zip(
                pair, (Image, CameraInfo), (10, topics.latched()), strict=True
            )
        }
        simulates = self.get_parameter("use_sim_time").value
        self._sim_clock = self.publisher(Clock, "/clock", 10) if simulates else None
        self._hear(LabelArray, topics.LABELS, progress.on_labels, 100)
        self._hear(InternalStatus, topics.STATUS, progress.on_status, topics.latched(100))
        classes, status = map(settings.at_manager, (topics.CLASSES, topics.STATUS))
        self._hear(ClassList, classes, progress.on_classes, topics.latched())
        if self.resolve_topic_name(status) != self.resolve_topic_name(topics.STATUS):
            self._hear(InternalStatus, status, progress.on_manager_status, topics.latched(100))

        self.worker(capacity=1).submit(self._replay)
        self.resources.callback(self._set, "_closed", True)

    def activate(self) -> None:
        self._set("_playing", True)
        self.resources.callback(self._set, "_playing", False)

    def health(self) -> Health:
        return Health(
            f"waiting for {self._awaited}" if self._awaited else f"playing {self.settings.source}",
            {"frames_sent": self._progress.sent, "frames_labelled": self._progress.labelled},
        )

    def _check_source(self) -> Callable[[], Source]:
        """Refuses a bad source now. A protocol's stream can be drawn only from known classes."""
        settings, warn = self.settings, self._warn_always
        if not settings.source:
            raise SettingError("replay needs a source: a bag, a video or a folder")
        path = Path(settings.source).expanduser()
        if settings.protocol:
            pictures = stream_pictures(path, warn)
            return lambda: protocol_source(
                path,
                pictures,
                self._progress.known_ids or {},
                settings.protocol,
                settings.seed,
                warn,
            )
        picks = "image_topic" in settings.model_fields_set and settings.image_topic != REPLAY_TOPIC
        source = open_source(
            path, warn, settings.image_topic if picks else (), settings.depth_topics()
        )
        return lambda: source

    def _replay(self) -> None:
        with suppress(_Closed):
            self._wait(self._awaits_start)
            source = self._open()
            self.get_logger().info(f"playing {len(source)} frames of {self.settings.source}")
            pacer = Pacer(lambda: self.settings.rate)
            self._play(source, pacer)
            while self.settings.loop:
                pacer.advance(1 / RATE)
                self._play(source, pacer)
            if self._lock_step:
                self._await_last_frame()
            else:
                self._wait(self._progress.awaits_last_frame, _LAST_FRAME)
            self._summarise()
            self.exit_code = 0

    def _play(self, source: Source, pacer: Pacer) -> None:
        previous = None
        for frame in source:  # It is decoded while the agent works on the one before.
            pacer.advance(0 if previous is None else (frame.time - previous) / 1e9)
            previous = frame.time
            while seconds := pacer.remaining():
                self._wait(lambda: "its time", min(seconds, 0.1))
            if self._lock_step:
                self._await_last_frame()
            self._wait(lambda: "")  # While paused
            with self._changed:
                topic = self._cameras[frame.camera].topic_name
                self._progress.on_sent(topic, frame.stamp, frame.truth)
            self._send(frame)

    def _await_last_frame(self) -> None:
        """It is sent again if a node has crashed with it."""
        progress = self._progress
        while progress.awaits_last_frame():
            self._wait(lambda: progress.awaits_last_frame() * (progress.restarts == self._restarts))
            if self._sent and progress.restarts != self._restarts:
                self._wait(self._awaits_start)
                if progress.awaits_last_frame():
                    self._send(self._sent)
            self._restarts = progress.restarts

    def _send(self, frame: Frame) -> None:
        camera, self._sent = self._cameras[frame.camera], frame
        if self._sim_clock:
            self._sim_clock.publish(Clock(clock=to_time(frame.time)))
        for companion in frame.companions:
            self._companions[companion.topic].publish(companion.data)
        header = Header(stamp=to_time(frame.stamp), frame_id=frame.frame_id)
        camera.publish(to_image(frame.pixels, header))

    def _summarise(self) -> None:
        with self._changed:
            progress = self._progress
            print(f"Replayed {progress.sent} frames, of which {progress.labelled} were labelled.")
            if progress.predictions and progress.known_ids is not None:
                truth, class_ids = zip(*progress.predictions, strict=True)
                owm = score_stream(truth, class_ids, progress.known_ids)
                print(
                    f"OWM {owm:.4f} over the last {len(truth)}, with folders as the true classes."
                )

    def _awaits_start(self) -> str:
        publishers = [*self._cameras, *self._companions.values()]
        heard = all(publisher.get_subscription_count() for publisher in publishers)
        return self._progress.awaits_start() or ("" if heard else "a subscriber to the images")

    def _wait(self, awaits: Callable[[], str], timeout: float | None = None) -> None:
        """Until the node is active and nothing is awaited."""
        started = time.monotonic()
        with self._changed:
            while not self._closed:
                waited, awaited = time.monotonic() - started, awaits()
                self._awaited = awaited if waited > 1 else ""
                if not self._playing:
                    started = time.monotonic()
                elif not awaited or (timeout is not None and waited >= timeout):
                    return
                elif waited > _PATIENCE:
                    self.warn(f"still waiting for {awaited}")
                brief = timeout is not None and self._playing
                self._changed.wait(min(0.1, (timeout or 0) - waited) if brief else 0.1)
        raise _Closed

    def _hear(self, message_type: type, topic: str, note: Callable, qos: Any) -> None:
        def take(message: Any) -> None:
            with self._changed:
                note(message)
                self._changed.notify()

        self.subscribe(message_type, topic, take, qos)

    def _set(self, flag: str, value: bool) -> None:
        with self._changed:
            setattr(self, flag, value)
            self._changed.notify()

    def _warn_always(self, text: str) -> None:
        """Not throttled: frame7.jpg and frame8.jpg must both be named."""
        self.get_logger().warning(text)
