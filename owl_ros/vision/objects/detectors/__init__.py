"""Detectors, which find the boxes in a frame and score them for the known classes."""

from typing import Any

from owl_ros.vision.objects.detectors.base import DetectorSpec
from owl_ros.vision.objects.detectors.owlvit.detector import OwlVitSpec
from owl_ros.vision.objects.detectors.trained import TrainedSpec

# The registry. Each spec is listed under a field that only it has, which identifies it in a
# profile. To add a detector, subclass `Detector` and `DetectorSpec`, and list the spec here.
DETECTORS: dict[str, type[DetectorSpec]] = {"text": OwlVitSpec, "trained": TrainedSpec}


def parse_detector(entry: Any) -> Any:
    """The spec that a profile's `detector` entry describes. Anything but a dict is passed on."""
    if not isinstance(entry, dict):
        return entry
    entry = {field: value for field, value in entry.items() if value is not None}
    if not (fields := entry.keys() & DETECTORS):
        raise ValueError(f"a detector has one of the fields {', '.join(DETECTORS)}")
    return DETECTORS[min(fields)].model_validate(entry)
