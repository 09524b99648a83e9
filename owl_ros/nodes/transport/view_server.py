"""The classifier's side of teaching: it keeps recent views, and gives them to those who ask."""

import math
import time
from typing import Any

from owl_ros import msg
from owl_ros.arrays import Array
from owl_ros.errors import RequestError
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.memory.records import Evidence
from owl_ros.learning.tracks import LruCache
from owl_ros.nodes import conversions, topics
from owl_ros.pipeline.admin.views import RecentViews, Views
from owl_ros.vision.regions import Regions

_TIMEOUT = 20.0  # Seconds without a labelled frame, after which the extractor itself has stopped


class ViewServer:
    """Answers a `ViewRequester`, and shows the console a picture of each known track.

    It gives no views while all work is paused, or of a camera that has stopped: they would be old.
    """

    def __init__(self, node: Any) -> None:
        at_manager = node.settings.at_manager
        self._views, self._extractor = RecentViews(), msg.InternalStatus()
        self._key_frames: dict[tuple[str, str], msg.InternalFeatures] = {}  # By robot and camera
        self._labelled_at: dict[str, float] = {}  # By camera
        self._shown = LruCache(set[int], capacity=256)  # By track, the classes that it was shown as
        self._answers = node.publisher(msg.InternalEvidence, at_manager(topics.VIEWS), 10)
        self._found = node.publisher(msg.InternalFound, topics.FOUND, 100)
        node.subscribe(msg.InternalWanted, at_manager(topics.WANTED), self._on_wanted, 10)
        node.subscribe(msg.InternalStatus, topics.STATUS, self._on_status, topics.latched(10))

    def note_frame(self, camera: str) -> None:
        """Notes that a frame has been labelled, whether a key frame or not."""
        self._labelled_at[camera] = time.monotonic()

    def add(
        self, message: msg.InternalFeatures, regions: Regions, verdicts: Verdicts, withheld: Array
    ) -> None:
        """Takes a key frame's n regions, except the (n,) mask `withheld`."""
        self._views.add(regions, withheld, message.robot, verdicts.class_id)
        self._key_frames[message.robot, message.camera] = message
        if not self._found.get_subscription_count():
            return
        for row in ((verdicts.kind == Kind.KNOWN) & ~withheld).nonzero()[0]:
            class_id, track_id = int(verdicts.class_id[row]), int(regions.track_ids[row])
            shown = self._shown.use((message.camera, track_id))
            if regions.thumbnails[row] and class_id not in shown:
                shown.add(class_id)
                [thumbnail] = conversions.to_jpegs([regions.thumbnails[row]])
                found = msg.InternalFound(class_id=class_id, track_id=track_id, thumbnail=thumbnail)
                self._found.publish(found)

    def _on_status(self, message: msg.InternalStatus) -> None:
        if message.node == "extractor":
            self._extractor = message
            if message.paused:  # The views are still old when the work has just been resumed.
                self._labelled_at.clear()

    def _on_wanted(self, message: msg.InternalWanted) -> None:
        if not (key_frame := self._key_frames.get((message.robot, message.camera))):
            return  # The request is for another robot's camera.
        try:
            self._check_is_live(message.camera)
            views, refusal = self._views.views(message.camera, message.track_id), ""
        except RequestError as error:
            views, refusal = Views([]), str(error)
        sightings = [*views.own, *(view for _, view in views.nearby)]
        answer = conversions.to_evidence(Evidence(0, sightings), key_frame)
        answer.request, answer.refusal = message.request, refusal
        answer.nearby_class_ids = [class_id for class_id, _ in views.nearby]
        self._answers.publish(answer)

    def _check_is_live(self, camera: str) -> None:
        if self._extractor.paused:
            raise RequestError("all work is paused, so there is no current view. Resume it first.")
        is_old = time.monotonic() > self._labelled_at.get(camera, -math.inf) + _TIMEOUT
        if is_old or camera in self._extractor.silent_cameras:
            raise RequestError(f"no frames are coming from {camera}, so there is no current view")
