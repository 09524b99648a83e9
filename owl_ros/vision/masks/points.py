"""Each object's own 3D points, and the position and extent that follow from them."""

from dataclasses import replace

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import whole_pixels, window
from owl_ros.vision.image.depth import DepthImage
from owl_ros.vision.image.lens import Lens
from owl_ros.vision.masks import from_depth
from owl_ros.vision.masks.instances import resample
from owl_ros.vision.regions import SAMPLE_POINTS, Regions

# A point of an object, as it travels to the classifier. `row` is its region's index.
CLOUD_POINT = np.dtype([("xyz", "<f4", 3), ("bgr", "u1", 3), ("row", "u1")])
_MIN_POINTS = 16  # Of a mask's 48 × 48 cells, for a position
_OUTLIERS = 0.05  # The share of an object's depths at either end that its thickness leaves out
_CLOUD_SIDE = 128  # The most points along a side of one object's box
# Where the samples lie among an object's points, from 0 to 1. Even steps would hit few columns.
_SAMPLED = (
    np.arange(SAMPLE_POINTS) + np.random.default_rng(0).random(SAMPLE_POINTS)
) / SAMPLE_POINTS


def add_positions(regions: Regions, depth: DepthImage) -> Regions:
    """The regions with their masks, positions and sample points.

    Regions that have masks already, from a network or an earlier key frame, keep them.
    """
    boxes = whole_pixels(regions.boxes) / np.array(regions.image_size * 2, np.float32)
    masks = regions.masks or [from_depth.segment(depth, box) for box in boxes]
    positions = np.full((len(boxes), 6), np.nan)
    samples = np.full((len(boxes), SAMPLE_POINTS, 3), np.nan, np.float32)
    shape = (from_depth.C.cells,) * 2
    for row, (box, mask) in enumerate(zip(boxes, masks, strict=True)):
        grid, is_own = _own_points(depth, box, resample(mask, shape))
        if len(points := grid[is_own]) >= _MIN_POINTS:
            positions[row] = _position(points, box[2:] / depth.focal / shape, depth.lens)
            samples[row] = points[(_SAMPLED * len(points)).astype(int)]
    return replace(regions, masks=masks, positions=positions, points=samples)


def point_cloud(regions: Regions, depth: DepthImage, pixels: Array) -> Array:
    """The points of all regions with masks, as (m,) `CLOUD_POINT`s in the optical frame.

    There is one for each pixel of a mask that has depth. A large object's are thinned out.
    """
    parts = [np.zeros(0, CLOUD_POINT)]
    sides = np.array(regions.image_size * 2, np.float32)
    for row, (box, mask) in enumerate(zip(regions.boxes, regions.masks or (), strict=False)):
        rows, columns = window(box)
        step = int(box[2:].max() // _CLOUD_SIDE) + 1
        colours = pixels[rows, columns][::step, ::step]
        height, width = shape = colours.shape[:2]
        corner = np.array([columns.start, rows.start]) - (step - 1) / 2
        cells = np.r_[corner, width * step, height * step] / sides
        grid, is_own = _own_points(depth, cells, resample(mask, shape))
        parts.append(part := np.zeros(is_own.sum(), CLOUD_POINT))
        part["xyz"], part["bgr"], part["row"] = grid[is_own], colours[is_own, ::-1], row
    return np.concatenate(parts)


def _own_points(depth: DepthImage, box: Array, mask: Array) -> tuple[Array, Array]:
    """The (rows, columns, 3) points at a mask's cells, and which of them are the object's.

    A mask's edge may slip onto the background. So an object is taken to be no deeper than it is
    wide or high, on either side of its median depth.
    """
    grid = depth.grid(box, mask.shape)
    z = grid[..., 2]
    if not len(depths := z[mask & np.isfinite(z)]):
        return grid, np.zeros_like(mask)
    median = np.partition(depths, len(depths) // 2)[len(depths) // 2]
    return grid, mask & (np.abs(z - median) <= median * (box[2:] / depth.focal).max())


def _position(points: Array, cell: Array, lens: Lens) -> Array:
    """The x, y, z, width, height and thickness of (m, 3) points, in metres.

    z is their median depth, and x and y are the middle of their outline in the image, at that
    depth. `cell` is the (2,) distance between neighbouring points at a depth of one metre.
    """
    depths, trimmed = np.sort(points[:, 2]), int(_OUTLIERS * len(points))
    z, thickness = depths[len(depths) // 2], depths[-1 - trimmed] - depths[trimmed]
    rays = np.divide((points[:, :2] - lens.origin).T, points[:, 2], order="C")  # Quick to reduce
    low, high = (
        [reduce(axis) for axis in lens.distort(*rays)] for reduce in (np.nanmin, np.nanmax)
    )
    middle = np.array(lens.undistort(*np.add(low, high) / 2))
    return np.array(
        [*(middle * z + lens.origin), z, *((np.ptp(rays, axis=1) + cell) * z), thickness]
    )
