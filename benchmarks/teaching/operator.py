"""An agent without ROS, at which a simulated operator clicks on boxes."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.rooms.recordings import TOPICS
from owl_ros.errors import RequestError
from owl_ros.pipeline import session
from owl_ros.pipeline.admin.requests import TeachRequest, ViewSource
from owl_ros.pipeline.admin.session_admin import SessionAdmin
from owl_ros.pipeline.admin.views import RecentViews
from owl_ros.pipeline.map.geometry import RecordedGeometry
from owl_ros.pipeline.offline import Pipeline
from owl_ros.sources import open_source

session.suggester = lambda *_: None  # Suggested names are slow, and change no label.


class Operated:
    """Objects mode with the default settings and these `values`, and an operator's requests."""

    def __init__(self, values: Mapping[str, object]) -> None:
        topics = dict(setting.split(":=") for setting in TOPICS)
        self.pipeline = Pipeline({"mode": "objects", **topics, **values}, print, RecordedGeometry)
        self._recent, self._camera = RecentViews(), ""
        self.admin = SessionAdmin(
            self.pipeline.session,
            self.pipeline.profile,
            lambda _, __, track_id: self._recent.views(self._camera, track_id),
        )

    def replay(self, bag: Path) -> Iterator[dict]:
        """Yields each frame's line of `owl label --json`, with only its labels and stamp."""
        settings = self.pipeline.settings
        topics = settings.image_topic, settings.depth_topics()
        for frame in open_source(bag, print, *topics, bool(settings.map_frame)):
            self.pipeline.catch_up()
            result = self.pipeline.step(frame)
            self._camera = result.regions.camera
            self._recent.add(result.regions, result.withheld, "", result.verdicts.class_id)
            yield {"stamp": frame.stamp, "labels": result.json_labels()}

    def click(self, label: dict, name: str, merge: bool = False) -> bool:
        """Teaches a box's name, and with `merge` accepts each merge that the preview offers.

        Returns False if that is refused, as for a blurred box.
        """
        source = ViewSource(track_id=label["track_id"])
        try:
            affected = self.admin.preview(TeachRequest(name, source)).affected if merge else ()
            classes = self.pipeline.session.memory.classes
            same = [a.class_id for a in affected if a.is_same and not classes[a.class_id].named]
            self.admin.teach(TeachRequest(name, source, merge=same))
        except RequestError:
            return False
        return True
