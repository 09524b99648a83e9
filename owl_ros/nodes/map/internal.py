"""Puts masks, points, viewpoints and observations into the internal messages, and reads them.

A reader raises DataError for a malformed message.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from owl_ros import msg
from owl_ros.arrays import Array, usable
from owl_ros.errors import DataError
from owl_ros.mapping.observations import Observations
from owl_ros.nodes.conversions import from_time, packed, row_reader, to_jpegs
from owl_ros.pipeline.map.geometry import to_millimetres
from owl_ros.vision.image.decoding import from_millimetres
from owl_ros.vision.image.depth import DepthImage
from owl_ros.vision.image.lens import Lens
from owl_ros.vision.masks.points import CLOUD_POINT
from owl_ros.vision.regions import SAMPLE_POINTS, Regions, Viewpoint


def write_geometry(message: msg.InternalFeatures, regions: Regions) -> None:
    """Fills in the fields that `to_features` leaves empty."""
    if regions.masks is not None:
        message.has_masks = True
        message.mask_shapes = packed("I", [mask.shape for mask in regions.masks])
        cells = np.concatenate([np.zeros(0, bool), *(mask.ravel() for mask in regions.masks)])
        message.masks = packed("B", np.packbits(cells))
    if regions.cloud is not None:
        message.has_cloud, message.cloud = True, packed("B", regions.cloud.view(np.uint8))
    if regions.viewpoint:
        message.viewpoint = [_to_viewpoint(regions.viewpoint)]
        message.points = packed("f", regions.points)


def read_geometry(message: msg.InternalFeatures, regions: Regions) -> Regions:
    """The regions from `from_features`, with what `write_geometry` has added to their message."""
    rows = row_reader(message)
    if message.has_masks:
        shapes = rows("mask_shapes", 2).astype(int)
        ends, cells = np.cumsum(shapes.prod(axis=1)), np.unpackbits(np.asarray(message.masks)) > 0
        if ends.max(initial=0) > len(cells):
            raise DataError("its masks are cut short")
        parts = zip(np.split(cells, ends), shapes, strict=False)
        regions = replace(regions, masks=[part.reshape(shape) for part, shape in parts])
    if message.has_cloud:
        cloud = from_bytes(message.cloud, CLOUD_POINT)
        regions = replace(regions, cloud=cloud[cloud["row"] < len(regions)])
    for viewpoint in message.viewpoint:
        regions = replace(regions, viewpoint=_from_viewpoint(viewpoint), points=_points(message))
    return regions


def to_observations(seen: Observations) -> msg.InternalObservations:
    return msg.InternalObservations(
        viewpoint=_to_viewpoint(seen.viewpoint),
        track_ids=packed("I", seen.track_ids),
        points=packed("f", seen.points),
        embeddings=packed("f", seen.embeddings),
        objectness=packed("f", seen.objectness),
        is_whole=packed("B", seen.is_whole),
        is_clear=packed("B", seen.is_clear),
        known_ids=packed("i", seen.known_ids),
        thumbnails=to_jpegs(seen.thumbnails),
    )


def from_observations(evidence: msg.InternalEvidence, width: int) -> Observations | None:
    """The observations in a frame's evidence, if it has any. `width` is an embedding's."""
    if not evidence.observations:
        return None
    rows = row_reader(message := evidence.observations[0])
    seen = Observations(
        camera=(evidence.robot, evidence.camera),
        stamp=from_time(evidence.header.stamp),
        viewpoint=_from_viewpoint(message.viewpoint),
        track_ids=np.asarray(message.track_ids),
        points=_points(message),
        embeddings=rows("embeddings", width),
        objectness=rows("objectness", 1)[:, 0],
        is_whole=rows("is_whole", 1)[:, 0] > 0,
        is_clear=rows("is_clear", 1)[:, 0] > 0,
        known_ids=rows("known_ids", 1)[:, 0],
        thumbnails=[picture.data.tobytes() for picture in message.thumbnails],
    )
    is_finite = np.isfinite(seen.points).all() and np.isfinite(seen.objectness).all()
    if not (is_finite and usable(seen.embeddings).all()):
        raise DataError("an object in it has no valid points or embedding")
    return seen


def from_bytes(data: Any, row_type: np.dtype) -> Array:
    """The rows in a uint8[] field."""
    if len(data) % row_type.itemsize:
        raise DataError(f"{len(data)} bytes are not rows of {row_type.itemsize}")
    return np.frombuffer(data, row_type)


def _points(message: Any) -> Array:
    return row_reader(message)("points", 3 * SAMPLE_POINTS).reshape(-1, SAMPLE_POINTS, 3)


def _to_viewpoint(viewpoint: Viewpoint) -> msg.InternalViewpoint:
    depth = viewpoint.depth
    return msg.InternalViewpoint(
        map_frame=viewpoint.map_frame,
        map_id=viewpoint.map_id,
        pose=viewpoint.pose.ravel(),
        intrinsics=np.r_[depth.focal, depth.principal],
        distortion=depth.lens.coefficients,
        is_fisheye=depth.lens.is_fisheye,
        origin=np.array(depth.lens.origin),
        depth_width=depth.metres.shape[1],
        depth=packed("H", to_millimetres(depth.metres)),
    )


def _from_viewpoint(message: msg.InternalViewpoint) -> Viewpoint:
    pose, intrinsics, width = (
        np.array(message.pose),
        np.array(message.intrinsics),
        message.depth_width,
    )
    lens = Lens(tuple(message.distortion), message.is_fisheye, tuple(message.origin))
    numbers = np.r_[pose, intrinsics, lens.coefficients, lens.origin]
    is_finite = np.isfinite(numbers).all() and (intrinsics[:2] > 0).all()
    if (
        not (is_finite and message.map_frame and width and message.depth)
        or len(message.depth) % width
        or len(lens.coefficients) not in (0, 4 if lens.is_fisheye else 8)
    ):
        raise DataError("its viewpoint is not valid")
    metres = from_millimetres(np.asarray(message.depth).reshape(-1, width))
    depth = DepthImage(metres, intrinsics[:2], intrinsics[2:], lens)
    return Viewpoint(message.map_frame, message.map_id, pose.reshape(4, 4), depth)
