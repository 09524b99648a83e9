"""The whole agent in one thread and without ROS, as `owl label` runs it."""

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
            `min_score`.
        events: The changes to the classes that learning from this frame led to.
    """

    frame: Frame
    regions: Regions
    verdicts: Verdicts
    names: Sequence[str]
    suggested_names: Sequence[str]
    events: Sequence[Event]

    def drawn(self, width: int = 0) -> Array:
        """The RGB frame with its labels drawn on it, `width` pixels wide, or for 0 at its size."""
        pixels, scale = self.frame.pixels, width / self.frame.pixels.shape[1] or 1
        pixels = resize(pixels, *(max(1, round(side * scale)) for side in pixels.shape[1::-1]))
        boxes = self.regions.boxes * scale
        return draw(pixels, boxes, self.verdicts, self.names, self.suggested_names)


def label_source(
    source: Path, values: Mapping[str, Any], warn: Warn
) -> Generator[LabelledFrame, None, None]:
    """Runs `label_frames` on a bag, a video or a folder. It refuses settings that need ROS."""
    refuse_unknown(values, _OFFLINE)
    settings = ExtractorSettings.pick(values)
    topics = settings.image_topic if "image_topic" in values else ()
    frames = open_source(source, warn, topics, settings.depth_topics())
    yield from label_frames(frames, values, warn)


def label_frames(
    frames: Iterable[Frame], values: Mapping[str, Any], warn: Warn
) -> Generator[LabelledFrame, None, None]:
    """Labels each frame and learns from it, in lock step: none is skipped, and a run repeats.

    Close the generator if you leave it early, so that the state file is saved and released.

    Args:
        values: The three nodes' settings by name. Without a `state` among them, nothing is saved.
        warn: Gets the text of each warning.
    """
    values = resolve(values, None, warn)
    extractor_settings = ExtractorSettings.pick(values)
    classifier_settings = ClassifierSettings.pick(values)
    manager_settings = ManagerSettings.pick(values)
    profile = profile_for(extractor_settings)
    state = Path(manager_settings.state).expanduser() if manager_settings.state else None
    check_settings(profile, classifier_settings)
    labeller = Labeller(profile, classifier_settings, warn)
    extractor = open_extractor(profile, extractor_settings)
    for fallback in extractor.fallback_warnings():
        warn(fallback)
    scheduler = KeyframeScheduler(extractor, lock_step=True)
    depth = _BagDepth(extractor_settings, warn)
    session = LearningSession(profile, manager_settings, state)

    with closing(session), threadpool_limits(1, "blas"):
        labeller.apply(session.snapshot)
        extractor.queries = labeller.queries
        if session.memory.paused:
            warn(f"learning is paused in {state}. `owl classes resume` lets it go on.")
        for frame in frames:
            # The extractor's part: regions from the networks or by propagation, then positions.
            regions = scheduler.step(CameraFrame(frame.pixels, frame.stamp, str(frame.camera)))
            regions = depth.add_positions(regions, frame)

            # The classifier's part. Names are looked up before learning can change the model.
            verdicts = labeller.label(regions)
            shown = labeller.select(regions, verdicts)
            names, suggested_names = labeller.names(*shown), labeller.suggested_names(*shown)
            evidence = labeller.evidence(regions, verdicts, extractor_settings.robot)

            # The manager's part. A new model labels the very next frame.
            events = session.learn_from(evidence) if evidence else []
            if session.snapshot is not labeller.model.snapshot:
                labeller.apply(session.snapshot)
            yield LabelledFrame(frame, *shown, names, suggested_names, events)


class _BagDepth:
    """Gives regions 3D positions from the depth images in a bag. It warns once of each problem."""

    def __init__(self, settings: ExtractorSettings, warn: Warn) -> None:
        self._projectors = [DepthProjector(*topics) for topics in settings.depth_topics()]
        self._tolerance, self._warn_once = settings.depth_tolerance, cache(warn)

    def add_positions(self, regions: Regions, frame: Frame) -> Regions:
        """Takes the depth messages that came with the frame, and adds positions if it can."""
        if not self._projectors:
            return regions
        for companion, projector in product(frame.companions, self._projectors):
            if companion.topic.lstrip("/") in (topic.lstrip("/") for topic in projector.topics):
                projector.add_message(companion.message)
        try:
            return self._projectors[frame.camera].add_positions(
                regions, frame.frame_id, self._tolerance
            )
        except ImageError as error:
            self._warn_once(f"some labels have no position: {error}")
            return regions
