"""Gives a frame's regions what depth and TF add: masks, positions and a viewpoint in the map."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import ImageError, TransformError
from owl_ros.mapping.transforms import TransformBuffer
from owl_ros.settings import ExtractorSettings
from owl_ros.sources.frame import Frame, Warn
from owl_ros.vision.extractor import CameraFrame
from owl_ros.vision.image.decoding import from_millimetres
from owl_ros.vision.image.depth import DepthImage, DepthProjector
from owl_ros.vision.masks.points import add_positions
from owl_ros.vision.regions import Regions, Viewpoint

NO_DEPTH = "the map is not updated: map_frame needs depth, and there is no depth_topic"
_VIEWPOINT_SIDE = 160  # The longer side of a viewpoint's depth image, in pixels


def add_geometry(
    regions: Regions,
    depth: DepthImage,
    settings: ExtractorSettings,
    find_pose: Callable[[], Array | None],
) -> Regions:
    """The regions with their positions, and with a map, the frame's viewpoint.

    `find_pose` gives the (4, 4) transform from the optical frame to `map_frame`, if TF has it.
    """
    regions = add_positions(regions, depth)
    if not settings.map_frame or (pose := find_pose()) is None:
        return regions
    scale = min(_VIEWPOINT_SIDE / max(depth.metres.shape), 1)
    shape = tuple(max(round(side * scale), 1) for side in depth.metres.shape)
    metres = cv2.resize(depth.metres, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    # In whole millimetres, as it is sent between nodes
    coarse = replace(depth, metres=from_millimetres(to_millimetres(metres)))
    return replace(regions, viewpoint=Viewpoint(settings.map_frame, settings.map_id, pose, coarse))


def to_millimetres(metres: Array) -> Array:
    """Depths as uint16, in which 0 is no measurement."""
    return np.nan_to_num(metres * 1000).round().clip(0, 2**16 - 1).astype(np.uint16)


class FrameGeometry:
    """Adds geometry from each frame's own `depth` and `pose`. It warns once of each problem."""

    def __init__(self, settings: ExtractorSettings, warn: Warn) -> None:
        self._settings, self._warn = settings, warn
        self._warned: set[str] = set()

    def add_messages(self, frame: Frame) -> None:
        """Takes the messages that came with a frame. This class needs none."""

    def measure(self, frame: CameraFrame, regions: Regions) -> Regions:
        """The regions with as much geometry as there is. The frame's `header` is its `Frame`."""
        depth, pose = frame.header.depth, frame.header.pose
        if self._settings.map_frame and (depth is None or pose is None):
            self._warn_once("the map is not updated by a frame without depth and a pose")
        return add_geometry(regions, depth, self._settings, lambda: pose) if depth else regions

    def _warn_once(self, text: str) -> None:
        """Texts that differ only in their numbers count as the same warning."""
        if (kind := re.sub(r"[\d.]+", "", text)) not in self._warned:
            self._warned.add(kind)
            self._warn(text)


class RecordedGeometry(FrameGeometry):
    """Adds geometry from the depth and TF messages of a bag."""

    def __init__(self, settings: ExtractorSettings, warn: Warn) -> None:
        super().__init__(settings, warn)
        self._projectors = [DepthProjector(*topics) for topics in settings.depth_topics()]
        self._transforms = TransformBuffer()
        if settings.map_frame and not self._projectors:
            warn(NO_DEPTH)

    def add_messages(self, frame: Frame) -> None:
        for companion in frame.companions:
            if companion.topic in ("/tf", "/tf_static"):
                self._transforms.add_message(companion.message, companion.topic == "/tf_static")
        for companion, projector in product(frame.companions, self._projectors):
            if companion.topic.lstrip("/") in (topic.lstrip("/") for topic in projector.topics):
                projector.add_message(companion.message)

    def measure(self, frame: CameraFrame, regions: Regions) -> Regions:
        if not self._projectors:
            return regions
        source, settings = frame.header, self._settings

        def find_pose() -> Array | None:
            try:
                return self._transforms.lookup(settings.map_frame, source.frame_id, frame.stamp)
            except TransformError as error:
                self._warn_once(f"the map is not updated: {error}")
                return None

        try:
            depth = self._projectors[source.camera].depth_of(
                source.name, frame.stamp, regions.image_size, source.frame_id, settings
            )
        except ImageError as error:
            self._warn_once(f"some labels have no position: {error}")
            return regions
        return add_geometry(regions, depth, settings, find_pose)
