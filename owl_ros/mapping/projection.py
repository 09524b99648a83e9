"""Projects mapped objects into a frame, and checks with its depth that they still stand there."""

import numpy as np

from owl_ros.arrays import Array
from owl_ros.mapping.constants import C
from owl_ros.mapping.visibility import compare_depth, to_optical
from owl_ros.vision.image.boxes import around
from owl_ros.vision.regions import Viewpoint


def project_boxes(landmarks: Array, viewpoint: Viewpoint, offset: Array) -> Array:
    """The (n, 4) boxes of n landmarks, in fractions of the frame's sides, and not clipped to it.

    An object is taken for the upright cylinder in its 3D box, whose corners are mostly empty.
    `offset` is what the camera's points need to fit the map.
    """
    centres = to_optical(landmarks["centre"] - offset, viewpoint)
    z = np.maximum(centres[:, 2:], 1e-3)
    # For each image axis, the direction in the map along which its coordinate grows: (n, 2, 3)
    axes = viewpoint.pose[:3, :3].T
    gradients = axes[:2] - (centres[:, :2] / z)[..., None] * axes[2]
    spans = gradients * landmarks["extent"][:, None]
    sizes = np.linalg.norm(spans[..., :2], axis=2) + np.abs(spans[..., 2])
    return around(viewpoint.depth.project(centres), sizes / z * viewpoint.depth.focal)


def is_standing(landmarks: Array, viewpoint: Viewpoint, offset: Array) -> Array:
    """For which of n landmarks the depth shows a surface where theirs was."""
    points = landmarks["centre"][:, None] + landmarks["surface"] - offset
    is_visible, is_through = compare_depth(points, landmarks["extent"], viewpoint)
    return (is_visible & ~is_through).mean(axis=1) >= C.min_standing
