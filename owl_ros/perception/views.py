"""Keeps the views behind the labels that a caller holds, so that any of them can be taught."""

import weakref
from collections.abc import Sequence

from owl_ros.errors import DataError, RequestError
from owl_ros.perception.results import Label
from owl_ros.pipeline.admin.views import WITHHELD, RecentViews, Views
from owl_ros.pipeline.offline import LabelledFrame


class LabelViews:
    """Makes each frame's labels, and finds the views of their tracks again.

    A `track_id` is not enough for that, since those of each lone photo count from 1.
    """

    def __init__(self, robot: str) -> None:
        self._robot, self._stream = robot, RecentViews()
        self._origins: dict[int, tuple[RecentViews, str]] = {}  # By `id(label)`, while that lives
        self._picked = Views(())

    def labels(self, result: LabelledFrame, is_photo: bool) -> list[Label]:
        """The labels of the camera's next frame, or of a photo that is not one of its frames."""
        regions, recent = result.regions, RecentViews() if is_photo else self._stream
        if not regions.is_propagated:
            recent.add(regions, result.withheld, self._robot, result.verdicts.class_id)
        labels = [Label(**entry) for entry in result.json_labels()]
        for label in labels:
            self._origins[id(label)] = recent, regions.camera
            weakref.finalize(label, self._origins.pop, id(label))
        return labels

    def pick(self, labels: Sequence[Label]) -> None:
        """Gathers these labels' views for `picked`. It raises if one of them has none."""
        tracks = []
        for label in labels:
            if id(label) not in self._origins:
                raise DataError("a label to teach from must be one that this Perception returned")
            recent, camera = self._origins[id(label)]
            try:
                tracks.append(recent.views(camera, label.track_id))
            except RequestError:
                raise RequestError(
                    f'the label "{label.name}" at {label.box} has no view to learn from. It is too '
                    f"dark, bright or blurred (min_sharpness), is too old, or {WITHHELD}."
                ) from None
        own = dict.fromkeys(view for track in tracks for view in track.own)
        self._picked = Views(list(own), [pair for pair in tracks[0].nearby if pair[1] not in own])

    def picked(self, robot: str, camera: str, track_id: int) -> Views:
        """The views of the last `pick`, in the form in which a `SessionAdmin` asks for views."""
        return self._picked
