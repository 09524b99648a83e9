"""The whole agent in one thread and without ROS, as `owl label` and `Perception` run it."""

import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from owl_ros.arrays import Array
from owl_ros.errors import SettingError
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.memory.objects import ObjectEvent
from owl_ros.learning.memory.records import Event
from owl_ros.mapping.observations import Camera
from owl_ros.pipeline.drawing import draw
from owl_ros.pipeline.labeller import Labeller
from owl_ros.pipeline.map.geometry import FrameGeometry, RecordedGeometry
from owl_ros.pipeline.map.search import describe_all
from owl_ros.pipeline.profiles import check_settings, open_extractor, profile_for
from owl_ros.pipeline.scheduler import KeyframeScheduler
from owl_ros.pipeline.session import LearningSession
from owl_ros.pipeline.upgrade import resolve
from owl_ros.settings import ARGUMENTS, ClassifierSettings, ExtractorSettings, ManagerSettings
from owl_ros.settings_base import refuse_unknown
from owl_ros.sources import implied_by_bag, open_source
from owl_ros.sources.frame import Frame, Warn
from owl_ros.vision.extractor import CameraFrame
from owl_ros.vision.image.decoding import decoder
from owl_ros.vision.image.pictures import resize
from owl_ros.vision.masks.instances import coco_rle, index_image
from owl_ros.vision.regions import Regions

_STAGES = (ExtractorSettings, ClassifierSettings, ManagerSettings)
# The settings that mean nothing without ROS
_ROS_ONLY = (
    "autostart",
    "image_reliability",
    "image_durability",
    "lock_step",
    "manager_namespace",
    "model_cache",
    "pause_file",
)
_OFFLINE = sorted({name for stage in _STAGES for name in stage.model_fields} - set(_ROS_ONLY))


@dataclass(frozen=True)
class LabelledFrame:
    """A frame with the labels that the agent would publish for it.

    Attributes:
        regions, verdicts, names, suggested_names: One entry for each region that reaches
            `min_score`. The regions have masks only with `masks:=true`.
        withheld: (n,) which of them `never_learn` keeps from being stored.
        events: The changes to the classes and the map that this frame led to.
        object_ids: With a `map_frame`, each region's mapped object, or 0.
    """

    frame: Frame
    regions: Regions
    verdicts: Verdicts
    names: Sequence[str]
    suggested_names: Sequence[str]
    withheld: Array
    events: Sequence[Event | ObjectEvent] = ()
    object_ids: Sequence[int] | None = None

    def drawn(self, width: int = 0) -> Array:
        """The RGB frame with its labels drawn on it, `width` pixels wide, or for 0 at its size."""
        pixels, scale = self.frame.pixels, width / self.frame.pixels.shape[1] or 1
        pixels = resize(pixels, *(max(1, round(side * scale)) for side in pixels.shape[1::-1]))
        boxes = self.regions.boxes * scale
        return draw(
            pixels, boxes, self.verdicts, self.names, self.suggested_names, self.regions.masks
        )

    def json_labels(self) -> list[dict[str, Any]]:
        """The labels as `owl label --json` prints them. Boxes are in pixels."""
        regions, verdicts = self.regions, self.verdicts
        optional: dict[str, list] = {}
        if self.object_ids is not None:
            optional["object_id"] = [object_id or None for object_id in self.object_ids]
        if regions.masks:
            image = index_image(regions.masks, regions.boxes, regions.image_size)
            optional["mask"] = [coco_rle(image == row + 1) for row in range(len(regions))]
        return [
            {
                "kind": Kind.of(class_id).name.lower(),
                "class_id": class_id,
                "name": self.names[row],
                "suggested_name": self.suggested_names[row],
                "score": round(float(verdicts.score[row]), 6),
                "objectness": round(float(regions.objectness[row]), 6),
                "track_id": int(regions.track_ids[row]),
                "box": _whole_pixels(*regions.boxes[row].tolist()),
                **_position([round(metres, 4) for metres in regions.positions[row].tolist()]),
                **{key: values[row] for key, values in optional.items()},
            }
            for row, class_id in enumerate(verdicts.class_id.tolist())
        ]


class Pipeline:
    """The work of the extractor, the classifier and the manager, one frame at a time.

    It runs in lock step: no frame is skipped, and a run repeats. Close it, so that the state file
    is saved and released.

    Args:
        values: The three nodes' settings by name. Without a `state` among them, nothing is saved.
        warn: Gets the text of each warning.
        geometry: Finds each frame's depth and pose.

    Attributes:
        state: The state file's path, or None.
        session: Holds the memory. Call `catch_up` after editing that.
    """

    def __init__(
        self, values: Mapping[str, Any], warn: Warn, geometry: type[FrameGeometry]
    ) -> None:
        values = resolve(values, None, warn)
        self.settings = ExtractorSettings.pick({**values, "lock_step": True})
        classifier, manager = ClassifierSettings.pick(values), ManagerSettings.pick(values)
        self.profile = profile_for(self.settings)
        self.state = Path(manager.state).expanduser() if manager.state else None
        check_settings(self.profile, classifier)
        self._labeller = Labeller(self.profile, classifier, warn)
        self._extractor = open_extractor(self.profile, self.settings)
        for fallback in self._extractor.fallback_warnings():
            warn(fallback)
        self._geometry = geometry(self.settings, warn)
        self._scheduler = KeyframeScheduler(self._extractor, True, self._geometry.measure)
        self._thread_pools = ThreadpoolController()
        self.session = LearningSession(self.profile, manager, self.state, warn=warn)
        try:
            self.catch_up()
            if self.session.memory.paused:
                warn(f"learning is paused in {self.state}. `owl classes resume` lets it go on.")
        except BaseException:
            self.close()
            raise

    def step(self, frame: Frame, learn: bool = True) -> LabelledFrame:
        """Labels a camera's next frame. With `learn`, it then learns from it and maps it."""
        labeller, robot = self._labeller, self.settings.robot
        with self._thread_pools.limit(limits=1, user_api="blas"):
            # The extractor's part: regions from the networks or by propagation, then positions.
            self._geometry.add_messages(frame)
            regions = self._extract(
                CameraFrame(frame.pixels, frame.stamp, str(frame.camera), frame)
            )

            # The classifier's part. Names are looked up before learning can change the model.
            regions = labeller.locate(regions)
            verdicts = labeller.label(regions)
            result = self._result(frame, regions, verdicts)
            if not learn:
                return result
            evidence = labeller.evidence(regions, verdicts, robot)
            seen = labeller.observations(regions, verdicts, robot)

            # The manager's part. A new model labels the very next frame.
            events = self.session.learn_from(evidence, seen=seen) if evidence else []
            self.catch_up([seen.camera] if seen else [])
        return replace(result, events=events)

    def label_photo(self, frame: Frame) -> LabelledFrame:
        """Labels a picture as if it were the first frame. It changes no track, nor the memory."""
        photo = CameraFrame(frame.pixels, frame.stamp, "photo", frame)
        with self._thread_pools.limit(limits=1, user_api="blas"):
            [regions] = self._extractor.without_tracks().extract([photo])
            regions = self._labeller.locate(self._geometry.measure(photo, regions))
            untracked = replace(regions, track_ids=np.zeros_like(regions.track_ids))
            return self._result(frame, regions, self._labeller.label(untracked))

    def catch_up(self, cameras: Iterable[Camera] | None = None) -> None:
        """Gives the labeller the session's model, and the local maps of these cameras or of all."""
        labeller, session = self._labeller, self.session
        for camera in session.mapper.keys if cameras is None else cameras:
            if local_map := session.mapper.local_map(camera):
                labeller.places.set_local_map(camera[1], local_map)
        if session.snapshot is not labeller.model.snapshot:
            labeller.apply(session.snapshot)
            if labeller.queries != self._extractor.queries:
                self._extractor.queries = labeller.queries
                self._scheduler.reset()

    def close(self) -> None:
        self.session.close()

    def _extract(self, frame: CameraFrame) -> Regions:
        try:
            return self._scheduler.step(frame)
        except BaseException:  # Such as Ctrl-C. The next frame must not wait for this one's pass.
            list(self._scheduler.finish([]))
            raise

    def _result(self, frame: Frame, regions: Regions, verdicts: Verdicts) -> LabelledFrame:
        labeller, settings = self._labeller, self.settings
        shown = labeller.select(
            regions if settings.masks else replace(regions, masks=None), verdicts
        )
        return LabelledFrame(
            frame,
            *shown,
            labeller.names(*shown),
            labeller.suggested_names(*shown),
            labeller.is_withheld(*shown),
            object_ids=labeller.places.object_ids(shown[0]) if settings.map_frame else None,
        )


def refuse_ros_settings(names: Iterable[str]) -> None:
    """Raises a SettingError for a name that is not a setting of a `Pipeline`."""
    for name in names:
        if name in ARGUMENTS and name not in _OFFLINE:
            raise SettingError(f"{name!r} is a setting of the ROS nodes, and none is started here")
        refuse_unknown([name], _OFFLINE)


def label_source(
    source: Path, values: Mapping[str, Any], warn: Warn
) -> Generator[LabelledFrame, None, None]:
    """Runs `label_frames` on a bag, a video or a folder. It refuses settings that need ROS."""
    refuse_ros_settings(values)
    settings = ExtractorSettings.pick(values := {**implied_by_bag(source, values), **values})
    topics = settings.image_topic if "image_topic" in values else ()
    depth, tf = settings.depth_topics(), bool(settings.map_frame)
    frames = open_source(source, warn, topics, depth, tf, decoder(settings))
    yield from label_frames(frames, values, warn)


def label_frames(
    frames: Iterable[Frame], values: Mapping[str, Any], warn: Warn
) -> Generator[LabelledFrame, None, None]:
    """Labels each frame and learns from it, in a `Pipeline` with these settings.

    Close the generator if you leave it early, so that the state file is saved and released.
    """
    with closing(Pipeline(values, warn, RecordedGeometry)) as pipeline:
        yield from map(pipeline.step, frames)
        if pipeline.state and pipeline.session.namer:
            describe_all(pipeline.session.memory, pipeline.session.namer)


def _whole_pixels(x: float, y: float, width: float, height: float) -> list[int]:
    """Rounds a box by its edges and not by its size, so that it stays inside the frame."""
    left, top = round(x), round(y)
    return [left, top, round(x + width) - left, round(y + height) - top]


def _position(place: list[float]) -> dict[str, list[float]]:
    """The JSON keys for a 3D position and extent in metres, or none if there is no depth."""
    return {} if math.isnan(place[0]) else {"position": place[:3], "extent": place[3:]}
