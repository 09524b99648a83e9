"""Lets the manager ask a classifier for a camera's recent views, to teach a class from.

It has to ask, because a classifier's evidence leaves out regions that are confidently known.
"""

import threading
from itertools import count
from typing import Any

from owl_ros.errors import RequestError
from owl_ros.msg import InternalEvidence, InternalWanted
from owl_ros.nodes import conversions, topics
from owl_ros.pipeline.admin.views import Views
from owl_ros.storage.profile import Profile

_TIMEOUT = 5.0  # Seconds for a classifier to answer


class ViewRequester:
    """Requests views from any camera that has sent evidence.

    `note_camera` and `views` run on the manager's worker thread. Answers arrive on the executor's.
    """

    def __init__(self, node: Any, profile: Profile) -> None:
        self._profile = profile
        self._cameras: set[tuple[str, str]] = set()  # Robot and image topic
        self._request_ids = count(1)
        self._answer = InternalEvidence()
        self._answered = threading.Condition()
        self._requests = node.publisher(InternalWanted, topics.WANTED, 10)
        node.subscribe(InternalEvidence, topics.VIEWS, self._on_answer, 10)

    def note_camera(self, message: InternalEvidence) -> None:
        """Records the robot and camera of a frame's evidence as one that can be asked."""
        self._cameras.add((message.robot, message.camera))

    def views(self, robot: str, camera: str, track_id: int) -> Views:
        """Fetches the views of a track, or with `track_id` 0 the camera's current view.

        `robot` and `camera` may be "" as long as only one camera matches. It blocks until the
        answer arrives, so the executor's thread must not call it.
        """
        robot, camera = self._choose_camera(robot, camera)
        number = next(self._request_ids)
        request = InternalWanted(
            protocol=topics.PROTOCOL, request=number, robot=robot, camera=camera, track_id=track_id
        )
        with self._answered:
            self._requests.publish(request)
            if not self._answered.wait_for(lambda: self._answer.request == number, _TIMEOUT):
                raise RequestError(f"the robot {robot} did not answer within {_TIMEOUT:.0f} s")
            answer = self._answer
        views = conversions.from_evidence(answer, self._profile).sightings
        if (own := len(views) - len(answer.nearby_class_ids)) <= 0:
            raise RequestError(answer.refusal or f"{camera} has no view to learn from")
        return Views(views[:own], list(zip(answer.nearby_class_ids, views[own:], strict=True)))

    def _choose_camera(self, robot: str, camera: str) -> tuple[str, str]:
        """The one robot and camera that match, where "" matches any. Else raises RequestError."""
        cameras = sorted(self._cameras)
        if not cameras:
            raise RequestError("no camera has sent a frame yet, so there is no view to teach")
        matching = [(r, c) for r, c in cameras if robot in ("", r) and camera in ("", c)]
        if len(matching) != 1:
            listing = ", ".join(f"{camera} of {robot}" for robot, camera in cameras)
            raise RequestError(f"say which robot and camera. There are: {listing}")
        return matching[0]

    def _on_answer(self, message: InternalEvidence) -> None:
        with self._answered:
            self._answer = message
            self._answered.notify()
