"""A toy room for the object map: the stage's props, 2 m in front of a camera that slides sideways.

The map has z up. The camera is at (x, 0, 1) and looks along y, at a wall 3 m away.
"""

from typing import NamedTuple

import numpy as np
from rosbags.typesys import Stores, get_typestore

from support import stage
from support.bags import TF_TYPE, link, tf_message, write_bag

SETTINGS = {"image_topic": "/image", "depth_topic": "/depth", "map_frame": "map"}
PERIOD = 0.25  # Seconds between frames
_STORE = get_typestore(Stores.ROS2_HUMBLE)
_FOCAL, _WALL = 500, 3.0
_OPTICAL = (-(0.5**0.5), 0, 0, 0.5**0.5)  # The optical frame's orientation in the map


class Prop(NamedTuple):
    """A square that faces the camera, with its centre at (x, y, z)."""

    x: float
    z: float = 1.0
    y: float = 2.0
    side: float = 0.3

    @property
    def centre(self):
        return self.x, self.y, self.z


class View(NamedTuple):
    """One frame. `error` is added to the x that TF reports. `props` has a Prop by name."""

    x: float
    props: dict
    error: float = 0.0


def pan(props, start=-0.2, stop=0.2, count=8, error=0.0):
    return [View(x, props, error) for x in np.linspace(start, stop, count)]


def render(view):
    """The view's RGB pixels, and its depth in millimetres. Nearer props hide further ones."""
    boxes, millimetres = {}, np.full((480, 640), 1000 * _WALL, np.uint16)
    for name, prop in sorted(view.props.items(), key=lambda pair: -pair[1].y):
        middle = np.array([prop.x - view.x, 1 - prop.z]) * _FOCAL / prop.y + [320, 240]
        half = prop.side * _FOCAL / prop.y / 2
        first, last = (
            np.clip(middle + d, 0, [640, 480]).round().astype(int) for d in (-half, half)
        )
        boxes[name] = (*first, *(last - first))
        millimetres[first[1] : last[1], first[0] : last[0]] = 1000 * prop.y
    return stage.scene(**boxes), millimetres


def pose(view, seconds):
    return link("map", "cam", seconds, (view.x + view.error, 0, 1), _OPTICAL)


def serialised(links):
    """A TFMessage of these links, as bytes that a publisher takes."""
    return bytes(_STORE.serialize_cdr(tf_message(*links, store=_STORE), TF_TYPE))


def write(path, views, start=1.0, tf=None):
    """Writes the views as a bag for `SETTINGS`. `tf` replaces the (topic, link) of their poses."""
    frames, poses = [], []
    for index, view in enumerate(views):
        seconds, (pixels, millimetres) = start + index * PERIOD, render(view)
        stamp = round(seconds * 10**9)
        frames += [("/depth", stamp, millimetres), ("/image", stamp, pixels)]
        poses.append(("/tf", pose(view, seconds)))
    return write_bag(path, "mcap", frames, k=stage.calibration().k, tf=poses if tf is None else tf)
