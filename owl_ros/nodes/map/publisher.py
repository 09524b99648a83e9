"""The manager's topics of the object map: the list, the events, the markers and the local maps."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from owl_ros import msg
from owl_ros.learning.memory.objects import ObjectEvent
from owl_ros.mapping.observations import Camera
from owl_ros.nodes import topics
from owl_ros.nodes.map import conversions
from owl_ros.nodes.map.local_maps import LocalMapSender
from owl_ros.nodes.map.markers import to_markers
from owl_ros.pipeline.map.listing import ObjectInfo, TrackName
from owl_ros.pipeline.session import LearningSession
from owl_ros.storage.profile import Profile

LIST_PERIOD = 1.0  # The least seconds between two lists
_LOCAL_MAP_PERIOD = 0.25  # The least seconds between two for one camera, if nothing has happened
_CAMERA_TIMEOUT = 15.0  # Seconds without a key frame, after which a camera's tracks see nothing


class MapPublisher:
    """Publishes what a session has mapped. All methods run on the manager's worker thread.

    Attributes:
        present: How many objects of the last list were not gone.
        warning: For the diagnostics, or "".
    """

    def __init__(self, node: Any, profile: Profile, session: LearningSession) -> None:
        self.present, self.warning = 0, ""
        self._node, self._session = node, session
        self._list = node.publisher(msg.ObjectList, topics.OBJECTS, topics.latched())
        self._events = node.publisher(msg.ObjectEvent, topics.OBJECT_EVENTS, 1000)
        self._markers = node.publisher(MarkerArray, topics.OBJECT_MARKERS, topics.latched())
        self._local_maps = LocalMapSender(node, profile)
        self._sent_at: dict[Camera, float] = {}  # When each camera last got a local map
        self._listed_at = -LIST_PERIOD
        # By object id, what its message was made from. Converting thousands takes seconds.
        self._cache: dict[int, tuple[tuple, msg.MappedObject]] = {}
        self._published: object = None
        self._has_markers = False  # Whether they are of the last list

    def on_frame(self, camera: Camera, stamp: Any, events: Sequence[ObjectEvent]) -> int:
        """Publishes the events of a key frame that was mapped, and answers its camera.

        Returns:
            The number of the local map that it has sent, or 0.
        """
        memory = self._session.memory
        for event in events:
            tracks = self._session.mapper.tracks([camera]).get(event.entry.object_id, ())
            info = ObjectInfo.of(event.entry, memory, tracks)
            self._events.publish(conversions.to_object_event(event, info, memory, camera, stamp))
            self._node.get_logger().info(str(event))
        is_due = time.monotonic() > self._sent_at.get(camera, 0) + _LOCAL_MAP_PERIOD
        if is_due or events or self._node.settings.lock_step:
            self._sent_at[camera] = time.monotonic()
            return self._send_local_map(camera)
        return 0

    def resend_local_maps(self) -> None:
        """Tells the cameras of an operator's change. A still scene has few key frames."""
        for camera in self._cameras():
            self._send_local_map(camera)

    def tracks(self) -> Mapping[int, Sequence[TrackName]]:
        """By object id, the tracks that see it now."""
        return self._session.mapper.tracks(self._cameras())

    def publish_list(self) -> None:
        """Publishes the current map if it has changed, and its markers if they are wanted."""
        if time.monotonic() < self._listed_at + LIST_PERIOD:
            return
        memory, tracks, cache = self._session.memory, self.tracks(), {}
        entries = memory.reported_objects()
        names = {}
        for class_id in {entry.class_id for entry in entries.values()}:
            record = memory.classes.get(memory.resolve_id(class_id))
            names[class_id] = record and (record.class_id, record.name, record.suggested_name)
        for object_id, entry in sorted(entries.items()):
            source = entry, names[entry.class_id], tracks.get(object_id, ())
            if not (old := self._cache.get(object_id)) or old[0] != source:
                old = source, conversions.to_object(ObjectInfo.of(entry, memory, source[2]))
            cache[object_id] = old
        self._cache, objects = cache, [message for _, message in cache.values()]
        self.present = sum(not entry.is_gone for entry in entries.values())
        self.warning = self._map_warning()

        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=memory.map_key.frame)
        if (state := (memory.map_key, [source for source, _ in cache.values()])) != self._published:
            message = msg.ObjectList(header=header, state_uuid=memory.uuid)
            message.map_id, message.sequence = memory.map_key.map_id, memory.object_sequence
            message.objects.extend(objects)
            self._list.publish(message)
            self._published, self._listed_at, self._has_markers = state, time.monotonic(), False
        if header.frame_id and not self._has_markers and self._markers.get_subscription_count():
            self._markers.publish(to_markers(objects, header.frame_id))
            self._has_markers = True

    def _cameras(self) -> list[Camera]:
        since = time.monotonic() - _CAMERA_TIMEOUT
        self._sent_at = {camera: then for camera, then in self._sent_at.items() if then > since}
        return list(self._sent_at)

    def _send_local_map(self, camera: Camera) -> int:
        local_map = self._session.mapper.local_map(camera)
        return self._local_maps.send(camera, local_map) if local_map else 0

    def _map_warning(self) -> str:
        current, keys = self._session.memory.map_key, self._session.mapper.keys
        for camera in self._cameras():
            if (key := keys.get(camera, current)) != current:
                return (
                    f"{camera[0]} maps {key.frame} with map_id {key.map_id!r}, but `objects` has "
                    f"{current.frame} with {current.map_id!r}. Give all robots the same two."
                )
        return ""
