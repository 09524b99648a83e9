"""The whole agent in one thread, on every frame."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from owl_ros.learning import Verdicts
from owl_ros.learning.memory import Event
from owl_ros.pipeline.keeper import Keeper
from owl_ros.pipeline.labeller import Labeller
from owl_ros.pipeline.profiles import open_extractor, open_profile
from owl_ros.settings import ClassifierSettings, ExtractorSettings, ManagerSettings, refuse_unknown
from owl_ros.sources import open_source
from owl_ros.sources.frame import Frame, Warn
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
    events: Sequence[Event]  # What learning from this frame led to


def label_source(
    source: Path, values: Mapping[str, Any], warn: Warn
) -> Generator[LabelledFrame, None, None]:
    """`values` are the nodes' settings by name. Without a `state` among them, nothing is kept."""
    refuse_unknown(values, _OFFLINE)
    extracting = ExtractorSettings.pick(values)
    labelling, keeping = ClassifierSettings.pick(values), ManagerSettings.pick(values)
    frames = open_source(source, warn, extracting.image_topic if "image_topic" in values else ())
    profile = open_profile(extracting.profile_name)
    extractor = open_extractor(profile, extracting)
    labeller = Labeller(profile, labelling, warn)
    state = Path(keeping.state).expanduser() if keeping.state else None
    with closing(Keeper(profile, keeping, state)) as keeper, threadpool_limits(1, "blas"):
        labeller.apply(keeper.snapshot)
        if keeper.memory.paused:
            warn(f"learning is paused in {state}. `owl classes resume` lets it go on.")
        for frame in frames:
            regions = extractor.extract(frame.pixels, frame.stamp, str(frame.camera))
            verdicts = labeller.label(regions)
            names = [labeller.model.name(class_id) for class_id in verdicts.class_id]
            events = keeper.take(labeller.evidence(regions, verdicts, extracting.robot))
            if keeper.snapshot is not labeller.model.snapshot:
                labeller.apply(keeper.snapshot)
            yield LabelledFrame(frame, regions, verdicts, names, events)
