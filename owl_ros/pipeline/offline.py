"""The whole agent in one thread, on every frame."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from owl_ros.arrays import Array
from owl_ros.errors import ImageError
from owl_ros.learning import Verdicts
from owl_ros.learning.memory.records import Event
from owl_ros.pipeline.drawing import draw
from owl_ros.pipeline.labeller import Labeller
from owl_ros.pipeline.profiles import check_settings, open_extractor, profile_for
from owl_ros.pipeline.scheduler import KeyframeScheduler
from owl_ros.pipeline.session import LearningSession
from owl_ros.pipeline.upgrade import resolve
from owl_ros.settings import ClassifierSettings, ExtractorSettings, ManagerSettings, refuse_unknown
from owl_ros.sources import open_source
from owl_ros.sources.frame import Frame, Warn
from owl_ros.vision.extractor import CameraFrame
from owl_ros.vision.image.depth import DepthProjector
from owl_ros.vision.image.pictures import resize
from owl_ros.vision.regions import Regions

_STAGES = (ExtractorSettings, ClassifierSettings, ManagerSettings)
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
    frame: Frame
    regions: Regions
    verdicts: Verdicts
    names: Sequence[str]
    suggested_names: Sequence[str]
    events: Sequence[Event]  # What learning from this frame led to

    def drawn(self, width: int = 0) -> Array:
        """With its labels, at this width or its own."""
        pixels, scale = self.frame.pixels, width / self.frame.pixels.shape[1] or 1
        pixels = resize(pixels, *(max(1, round(side * scale)) for side in pixels.shape[1::-1]))
        boxes = self.regions.boxes * scale
        return draw(pixels, boxes, self.verdicts, self.names, self.suggested_names)


def label_source(
    source: Path, values: Mapping[str, Any], warn: Warn
) -> Generator[LabelledFrame, None, None]:
    """`values` are the nodes' settings by name. Without a `state` among them, nothing is kept."""
    refuse_unknown(values, _OFFLINE)
    settings = ExtractorSettings.pick(values)
    topics = settings.image_topic if "image_topic" in values else ()
    yield from label_frames(
        open_source(source, warn, topics, settings.depth_topics()), values, warn
    )


def label_frames(
    frames: Iterable[Frame], values: Mapping[str, Any], warn: Warn
) -> Generator[LabelledFrame, None, None]:
    values = resolve(values, None, warn)
    extracting = ExtractorSettings.pick(values)
    labelling, keeping = ClassifierSettings.pick(values), ManagerSettings.pick(values)
    profile = profile_for(extracting)
    state = Path(keeping.state).expanduser() if keeping.state else None
    check_settings(profile, labelling)
    labeller = Labeller(profile, labelling, warn)
    extractor = open_extractor(profile, extracting)
    for fallback in extractor.fallback_warnings():
        warn(fallback)
    scheduler, place = KeyframeScheduler(extractor, lock_step=True), _Placer(extracting, warn)
    with closing(LearningSession(profile, keeping, state)) as session, threadpool_limits(1, "blas"):
        labeller.apply(session.snapshot)
        extractor.queries = labeller.queries
        if session.memory.paused:
            warn(f"learning is paused in {state}. `owl classes resume` lets it go on.")
        for frame in frames:
            regions = place(
                scheduler.step(CameraFrame(frame.pixels, frame.stamp, str(frame.camera))), frame
            )
            verdicts = labeller.label(regions)
            shown = labeller.select(regions, verdicts)
            names = labeller.names(*shown), labeller.suggested_names(*shown)
            evidence = labeller.evidence(regions, verdicts, extracting.robot)
            events = session.learn_from(evidence) if evidence else []
            if session.snapshot is not labeller.model.snapshot:
                labeller.apply(session.snapshot)
            yield LabelledFrame(frame, *shown, *names, events)


class _Placer:
    """Positions from a bag's depth. Each fault is told once."""

    def __init__(self, settings: ExtractorSettings, warn: Warn) -> None:
        self._projectors = [DepthProjector(*topics) for topics in settings.depth_topics()]
        self._tolerance, self._warn = settings.depth_tolerance, cache(warn)

    def __call__(self, regions: Regions, frame: Frame) -> Regions:
        for companion, projector in product(frame.companions, self._projectors):
            if companion.topic.lstrip("/") in (topic.lstrip("/") for topic in projector.topics):
                projector.hear(companion.message)
        try:
            if self._projectors:
                return self._projectors[frame.camera].place(
                    regions, frame.frame_id, self._tolerance
                )
        except ImageError as error:
            self._warn(f"some labels have no position: {error}")
        return regions
