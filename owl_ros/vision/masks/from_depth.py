"""Cuts an object out of its box by geometry: it is what stands out from the surfaces around it."""

from dataclasses import dataclass

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.depth import DepthImage


@dataclass(frozen=True)
class Constants:
    """Chosen on the tuning patrols and the walks of docs/benchmarks/rooms.md.

    The grid:
        cells: The samples along each side of a box. A mask has this resolution.
        rim: The samples beyond each side, which show the object's surroundings.
    Background planes, such as the table and the wall:
        planes: How many are fitted to the rim, one after the other.
        trials: The triples of points that are tried for each.
        min_share: The share of the rim that a plane must explain.
        fit_distance: In metres for each metre of depth, how near a plane its inliers are.
        spreads, min_distance: A point is on a plane within this many times the median distance of
            its inliers, plus this many metres. So the test follows the sensor's noise.
    Surfaces:
        step, slope: Neighbouring samples are connected if their depths differ by less than `step`
            times the depth, plus `slope` times the distance between samples.
        min_inside: The share of a further surface's samples that must be in the box.
        min_part: The share of the box that it must cover.
    Flat objects, such as a magazine:
        min_cover, min_relief: What stands out is only noise if it covers less of the box, or if its
            median distance to the planes is less than this many times that of the test above.
    """

    cells: int = 48
    rim: int = 10

    planes: int = 2
    trials: int = 48
    min_share: float = 0.15
    fit_distance: float = 0.006
    spreads: float = 4.0
    min_distance: float = 0.002

    step: float = 0.008
    slope: float = 3.0
    min_inside: float = 0.7
    min_part: float = 0.005
    min_cover: float = 0.08
    min_relief: float = 1.5


C = Constants()

_SIDE = C.cells + 2 * C.rim
_BOX = (slice(C.rim, -C.rim),) * 2
_IN_BOX = np.pad(np.ones((C.cells, C.cells), bool), C.rim)
_RIM_SAMPLES = ~_IN_BOX & (np.indices((_SIDE, _SIDE)) % 3 == 1).all(axis=0)
_TRIPLES = np.random.default_rng(0).random((C.trials, 3))
_RAMP = np.pad(np.hanning(C.cells + 2)[1:-1], C.rim)
_CENTRALITY = _IN_BOX * 0.25 + np.outer(_RAMP, _RAMP)


def segment(depth: DepthImage, box: Array) -> Array:
    """The (cells, cells) mask of the object in a (4,) box, in fractions of the frame's sides.

    Planes that continue outside the box are background. The rest falls into connected surfaces, of
    which the object has the most central one, and those near it that end inside the box. If
    nothing stands out, the mask is the most central surface of all, or without depth the box.
    """
    growth = box[2:] * C.rim / C.cells
    points = depth.grid(np.r_[box[:2] - growth, box[2:] + 2 * growth], (_SIDE, _SIDE))
    z, is_valid = points[..., 2], np.isfinite(points[..., 2])
    span = float((box[2:] / depth.focal).max())  # Metres at a depth of one metre
    relief = _relief(points)
    mask = _object_surfaces(z, is_valid & (relief > 1), span)[_BOX]
    if mask.mean() < C.min_cover or np.median(relief[_BOX][mask]) < C.min_relief:
        mask = _object_surfaces(z, is_valid, span)[_BOX]
    return mask if mask.mean() >= C.min_cover else np.ones_like(mask)


def _relief(points: Array) -> Array:
    """Each grid point's distance to the planes that RANSAC finds in the rim. Up to 1 is on one."""
    rim = points[_RIM_SAMPLES & np.isfinite(points[..., 2])]
    relief = np.full(points.shape[:2], np.inf)
    needed = max(C.min_share * len(rim), 8)
    for _ in range(C.planes):
        if len(rim) < needed:
            break
        a, b, c = rim[(_TRIPLES * len(rim)).astype(int).T]
        normals = np.cross(b - a, c - a)
        distances = np.abs(rim @ normals.T - (a * normals).sum(axis=1))
        fits = distances < C.fit_distance * rim[:, 2:] * np.linalg.norm(normals, axis=1)
        is_inlier = fits[:, fits.sum(axis=0).argmax()]
        if is_inlier.sum() < needed:
            break
        inliers, rim = rim[is_inlier], rim[~is_inlier]
        middle = inliers.mean(axis=0)
        normal = np.linalg.eigh((inliers - middle).T @ (inliers - middle))[1][:, 0]
        tolerance = C.spreads * np.median(np.abs((inliers - middle) @ normal)) + C.min_distance
        relief = np.fmin(relief, np.abs(points @ normal - middle @ normal) / tolerance)
    return relief


def _object_surfaces(z: Array, candidates: Array, span: float) -> Array:
    """The grid's mask of the object, among the candidates. `z` is each sample's depth."""
    if not candidates[_BOX].any():
        return candidates
    limit = z * (C.step + C.slope * span / C.cells)
    # An image with the samples at even positions, and the links between them at odd ones
    graph = np.zeros((2 * _SIDE - 1,) * 2, np.uint8)
    graph[::2, ::2] = candidates
    graph[1::2, ::2] = (np.abs(z[1:] - z[:-1]) < limit[1:]) & candidates[1:]
    graph[::2, 1::2] = (np.abs(z[:, 1:] - z[:, :-1]) < limit[:, 1:]) & candidates[:, 1:]
    count, labels = cv2.connectedComponents(graph, connectivity=4)
    surfaces = labels[::2, ::2]

    def total(weights: Array) -> Array:
        return np.bincount(surfaces[candidates], weights[candidates], count)

    sizes, in_box = np.maximum(total(candidates), 1), total(_IN_BOX)
    inside, depths = in_box / sizes, total(z * _IN_BOX) / np.maximum(in_box, 1)
    main = (total(_CENTRALITY) * inside).argmax()
    is_own = (inside >= C.min_inside) & (np.abs(depths - depths[main]) < span * depths[main] / 2)
    is_own &= in_box >= C.min_part * C.cells**2
    is_own[main] = True
    return is_own[surfaces] & candidates
