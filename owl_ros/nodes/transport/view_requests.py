"""The manager borrows views from a classifier, since what looks known is never sent unasked."""

import threading
from itertools import count
from typing import Any

from owl_ros.errors import RequestError
from owl_ros.learning.memory.records import Sighting
from owl_ros.msg import InternalEvidence, InternalWanted
from owl_ros.nodes import conversions, topics
from owl_ros.storage.profile import Profile

_PATIENCE = 5.0  # Seconds


class ViewRequester:
    """Every camera that has sent a frame's evidence."""

    def __init__(self, node: Any, profile: Profile) -> None:
        self._profile = profile
        self._heard: set[tuple[str, str]] = set()
        self._numbers = count(1)
        self._answer = InternalEvidence()
        self._answered = threading.Condition()
        self._wanted = node.publisher(InternalWanted, topics.WANTED, 10)
        node.subscribe(InternalEvidence, topics.VIEWS, self._on_answer, 10)

    def heard(self, message: InternalEvidence) -> None:
        self._heard.add((message.robot, message.camera))

    def views(self, robot: str, camera: str, track_id: int) -> list[Sighting]:
        """It waits for the answer, so the executor's thread must not call it."""
        robot, camera = self._pick(robot, camera)
        number = next(self._numbers)
        wanted = InternalWanted(
            protocol=topics.PROTOCOL, request=number, robot=robot, camera=camera, track_id=track_id
        )
        with self._answered:
            self._wanted.publish(wanted)
            if not self._answered.wait_for(lambda: self._answer.request == number, _PATIENCE):
                raise RequestError(f"the robot {robot} did not answer within {_PATIENCE:.0f} s")
            answer = self._answer
        if not (views := conversions.from_evidence(answer, self._profile).sightings):
            raise RequestError(answer.refusal or f"{camera} has no view to learn from")
        return list(views)

    def _pick(self, robot: str, camera: str) -> tuple[str, str]:
        heard = sorted(self._heard)
        if not heard:
            raise RequestError("no camera has sent a frame yet, so there is no view to teach")
        fitting = [(r, c) for r, c in heard if robot in ("", r) and camera in ("", c)]
        if len(fitting) != 1:
            listing = ", ".join(f"{camera} of {robot}" for robot, camera in heard)
            raise RequestError(f"say which robot and camera. There are: {listing}")
        return fitting[0]

    def _on_answer(self, message: InternalEvidence) -> None:
        with self._answered:
            self._answer = message
            self._answered.notify()
