"""Converts the mapped objects to RViz markers."""

from collections.abc import Sequence

from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from owl_ros.msg import MappedObject
from owl_ros.nodes.io.markers import marker_text
from owl_ros.pipeline.drawing import caption
from owl_ros.vision.image.pictures import COLOURS

_MIN_SIDE = 0.01  # Metres. RViz refuses a scale of zero.
_TEXT_HEIGHT = 0.04  # Metres


def to_markers(objects: Sequence[MappedObject], frame: str) -> MarkerArray:
    """A box and a caption for each present object. They replace all earlier markers.

    They have no stamp, so RViz places them with its newest transform, however old they are.
    """
    header = Header(frame_id=frame)
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for each in (each for each in objects if each.status == MappedObject.PRESENT):
        red, green, blue = (channel / 255 for channel in COLOURS[each.kind])
        at, size = each.position, each.extent
        common = {"header": header, "id": each.object_id % 2**31, "frame_locked": True}
        box = Marker(
            **common,
            ns="boxes",
            type=Marker.CUBE,
            pose=Pose(position=at),
            scale=Vector3(**{axis: max(getattr(size, axis), _MIN_SIDE) for axis in "xyz"}),
            color=ColorRGBA(r=red, g=green, b=blue, a=0.5),
        )
        name = caption(each.class_id, each.name, each.suggested_name)
        text = Marker(
            **common,
            ns="names",
            type=Marker.TEXT_VIEW_FACING,
            pose=Pose(position=Point(x=at.x, y=at.y, z=at.z + size.z / 2 + _TEXT_HEIGHT)),
            scale=Vector3(x=_TEXT_HEIGHT / 3, z=_TEXT_HEIGHT),  # x is the width of a space.
            color=ColorRGBA(r=red, g=green, b=blue, a=1.0),
            text=marker_text(f"#{each.object_id} {name}"),
        )
        markers += [box, text]
    return MarkerArray(markers=markers)
