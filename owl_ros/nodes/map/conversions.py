"""Converts between the public messages of masks, points and the map, and the pipeline's values."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Vector3
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from owl_ros import msg
from owl_ros.arrays import Array
from owl_ros.learning import Kind
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.objects import MapKey, ObjectEvent
from owl_ros.mapping.observations import Camera
from owl_ros.nodes.conversions import from_time, packed, to_jpegs, to_time
from owl_ros.pipeline.map.listing import Found, ObjectInfo, TrackName, Vector

# PCL and RViz read the four bytes of `rgb`, which are blue, green, red and alpha, as one FLOAT32.
_POINT = np.dtype([("xyz", "<f4", 3), ("bgra", "u1", 4), ("track_id", "<u4"), ("class_id", "<i4")])
_POINT_FIELDS = dict.fromkeys(["x", "y", "z", "rgb"], PointField.FLOAT32)
_POINT_FIELDS |= {"track_id": PointField.UINT32, "class_id": PointField.INT32}
# The fields that an ObjectInfo and a MappedObject message have in the same form
_OBJECT_FIELDS = ["object_id", "class_id", "name", "suggested_name", "confidence", "sightings"]


def to_mask_image(indices: Array, header: Header) -> Image:
    """A mono8 image message of (height, width) indices."""
    height, width = indices.shape
    data = packed("B", indices)
    return Image(header=header, height=height, width=width, encoding="mono8", step=width, data=data)


def to_point_cloud(cloud: Array, track_ids: Array, class_ids: Array, header: Header) -> PointCloud2:
    """An unordered cloud of (m,) `CLOUD_POINT`s. The ids are (n,), for each region."""
    points = np.empty(len(cloud), _POINT)
    points["xyz"], points["bgra"][:, :3], points["bgra"][:, 3] = cloud["xyz"], cloud["bgr"], 255
    points["track_id"], points["class_id"] = track_ids[cloud["row"]], class_ids[cloud["row"]]
    return PointCloud2(
        header=header,
        height=1,
        width=len(points),
        fields=[
            PointField(name=name, offset=4 * position, datatype=datatype, count=1)
            for position, (name, datatype) in enumerate(_POINT_FIELDS.items())
        ],
        point_step=_POINT.itemsize,
        row_step=points.nbytes,
        data=packed("B", points.view(np.uint8)),
        is_dense=True,
    )


def to_object(info: ObjectInfo) -> msg.MappedObject:
    return msg.MappedObject(
        **{name: getattr(info, name) for name in _OBJECT_FIELDS},
        status=msg.MappedObject.GONE if info.is_gone else msg.MappedObject.PRESENT,
        kind=int(Kind.of(info.class_id)),
        position=_to_xyz(Point, info.position),
        extent=_to_xyz(Vector3, info.extent),
        seen_from=_to_xyz(Point, info.seen_from),
        first_seen=to_time(info.first_seen),
        last_seen=to_time(info.last_seen),
        tracks=[msg.ObjectTrack(**track._asdict()) for track in info.tracks],
    )


def from_object(message: msg.MappedObject) -> ObjectInfo:
    return ObjectInfo(
        **{name: getattr(message, name) for name in _OBJECT_FIELDS},
        is_gone=message.status == message.GONE,
        position=_from_xyz(message.position),
        extent=_from_xyz(message.extent),
        seen_from=_from_xyz(message.seen_from),
        first_seen=from_time(message.first_seen),
        last_seen=from_time(message.last_seen),
        tracks=tuple(TrackName(t.robot, t.camera, t.track_id) for t in message.tracks),
    )


def to_object_event(
    event: ObjectEvent, info: ObjectInfo, memory: Memory, camera: Camera, stamp: Any
) -> msg.ObjectEvent:
    """The public message for an event. `info` is of its entry, and `stamp` the frame's Time."""
    frame, map_id = event.entry.map_key
    return msg.ObjectEvent(
        header=Header(stamp=stamp, frame_id=frame),
        state_uuid=memory.uuid,
        map_id=map_id,
        sequence=event.sequence,
        type=int(event.change),
        object=to_object(info),
        previous_position=_to_xyz(Point, event.previous_centre.tolist()),
        replaced_id=event.replaced_id,
        robot=camera[0],
        camera=camera[1],
        picture=to_jpegs([event.entry.picture])[0],
    )


def write_found(response: Any, found: Found) -> None:
    """Fills in a response of `find_objects`."""
    response.header.frame_id, response.map_id = found.map_key
    response.state_uuid, response.objects = found.state_uuid, list(map(to_object, found.objects))
    response.scores, response.pictures = packed("f", found.scores), to_jpegs(found.pictures)


def read_found(response: Any) -> Found:
    """The result in a response of `find_objects`."""
    key = MapKey(response.header.frame_id, response.map_id)
    pictures = [picture.data.tobytes() for picture in response.pictures]
    objects = list(map(from_object, response.objects))
    return Found(response.state_uuid, key, objects, list(response.scores), pictures)


def _to_xyz(message_type: type, values: Vector) -> Any:
    return message_type(x=values[0], y=values[1], z=values[2])


def _from_xyz(message: Any) -> Vector:
    return message.x, message.y, message.z
