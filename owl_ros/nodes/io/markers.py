"""Converts the labels that have a 3D position to RViz markers."""

import unicodedata

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from owl_ros.msg import LabelArray
from owl_ros.pipeline.drawing import caption
from owl_ros.vision.image.pictures import COLOURS

_MIN_THICKNESS = 0.01  # Metres. RViz refuses a scale of zero.
_TEXT_HEIGHT = 0.025  # Metres per metre of distance, so captions look one size from the camera
_LIFETIME = 5  # Seconds, after which a camera that has stopped shows nothing


def marker_text(text: str) -> str:
    """The text in ASCII, which is all that RViz draws: without accents, and with ? for the rest."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return "".join(letters).encode("ascii", "replace").decode()


class Markers:
    """Makes a box and a caption for each track. Each camera has its own marker namespaces."""

    def __init__(self) -> None:
        self._shown: dict[str, set[tuple[str, int]]] = {}  # By camera: marker namespaces and ids

    def update(self, labels: LabelArray) -> MarkerArray:
        """The markers for one frame's labels, and a DELETE for the camera's vanished ones."""
        markers = []
        for label in (label for label in labels.labels if label.has_position):
            red, green, blue = (channel / 255 for channel in COLOURS[label.kind])
            at, size = label.position, label.extent
            common = {
                "header": labels.header,
                "id": label.track_id % 2**31,
                "lifetime": Duration(sec=_LIFETIME),
            }
            box = Marker(
                **common,
                ns=f"{labels.camera}/boxes",
                type=Marker.CUBE,
                pose=Pose(position=at),
                scale=Vector3(x=size.x, y=size.y, z=max(size.z, _MIN_THICKNESS)),
                color=ColorRGBA(r=red, g=green, b=blue, a=0.5),
            )
            height = _TEXT_HEIGHT * at.z
            text = Marker(
                **common,
                ns=f"{labels.camera}/names",
                type=Marker.TEXT_VIEW_FACING,
                pose=Pose(position=Point(x=at.x, y=at.y - size.y / 2 - height, z=at.z)),
                scale=Vector3(x=height / 3, z=height),  # x is the width of a space.
                color=ColorRGBA(r=red, g=green, b=blue, a=1.0),
                text=marker_text(caption(label.class_id, label.name, label.suggested_name)),
            )
            markers += [box, text]
        shown = {(marker.ns, marker.id) for marker in markers}
        for ns, number in self._shown.get(labels.camera, set()) - shown:
            markers.append(Marker(header=labels.header, ns=ns, id=number, action=Marker.DELETE))
        self._shown[labels.camera] = shown
        return MarkerArray(markers=markers)
