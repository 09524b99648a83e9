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
from owl_ros.learning.memory import Event
from owl_ros.pipeline.dispatch import Dispatcher, Shot
from owl_ros.pipeline.drawing import draw
from owl_ros.pipeline.keeper import Keeper
from owl_ros.pipeline.labeller import Labeller
from owl_ros.pipeline.profiles import check_settings, open_extractor, profile_for
from owl_ros.pipeline.upgrade import resolve
from owl_ros.settings import ClassifierSettings, ExtractorSettings, ManagerSettings, refuse_unknown
from owl_ros.sources import open_source
from owl_ros.sources.frame import Frame, Warn
from owl_ros.vision.depth import Ranger
from owl_ros.vision.extractor import Extractor
from owl_ros.vision.pictures import resize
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
    for step_down in extractor.step_downs():
        warn(step_down)
    extract, place = _Stepper(extractor), _Placer(extracting, warn)
    with closing(Keeper(profile, keeping, state)) as keeper, threadpool_limits(1, "blas"):
        labeller.apply(keeper.snapshot)
        extractor.queries = labeller.queries
        if keeper.memory.paused:
            warn(f"learning is paused in {state}. `owl classes resume` lets it go on.")
        for frame in frames:
            regions = place(extract(frame), frame)
            verdicts = labeller.label(regions)
            shown = labeller.select(regions, verdicts)
            names = labeller.names(*shown), labeller.suggested_names(*shown)
            evidence = labeller.evidence(regions, verdicts, extracting.robot)
            events = keeper.take(evidence) if evidence else []
            if keeper.snapshot is not labeller.model.snapshot:
                labeller.apply(keeper.snapshot)
            yield LabelledFrame(frame, *shown, *names, events)


class _Stepper:
    """Each frame's regions before the next frame, as in lock step."""

    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor
        self._dispatcher = Dispatcher(extractor, True, lambda _: None, self._keep)

    def __call__(self, frame: Frame) -> Regions:
        self._dispatcher.offer(shot := Shot(str(frame.camera), frame.stamp, frame.pixels))
        if shot.key:
            self._dispatcher.finish([self._extractor.run(frame.pixels)])
        return self._regions

    def _keep(self, shot: Shot, regions: Regions, late: bool) -> None:
        self._regions = regions


class _Placer:
    """Positions from a bag's depth. Each fault is told once."""

    def __init__(self, settings: ExtractorSettings, warn: Warn) -> None:
        self._rangers = [Ranger(*topics) for topics in settings.depth_topics()]
        self._tolerance, self._warn = settings.depth_tolerance, cache(warn)

    def __call__(self, regions: Regions, frame: Frame) -> Regions:
        for companion, ranger in product(frame.companions, self._rangers):
            if companion.topic.lstrip("/") in (topic.lstrip("/") for topic in ranger.topics):
                ranger.hear(companion.message)
        try:
            if self._rangers:
                return self._rangers[frame.camera].place(regions, frame.frame_id, self._tolerance)
        except ImageError as error:
            self._warn(f"some labels have no position: {error}")
        return regions
