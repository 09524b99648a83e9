"""The names and QoS of the topics and services that more than one node has to agree on."""

from collections.abc import Sequence

from rclpy.qos import DurabilityPolicy, QoSProfile

PROTOCOL = 3  # The version of the messages under internal/

# Topics, relative to the agent's namespace
FEATURES = "internal/features"
EVIDENCE = "internal/evidence"
RECEIPTS = "internal/receipts"
MODEL = "internal/model"
MODEL_BASE = "internal/model_base"
QUERIES = "internal/queries"
STATUS = "internal/status"
WANTED = "internal/wanted"
VIEWS = "internal/views"
LOCAL_MAP = "internal/local_map"
FRAMES = "internal/frames"
FOUND = "internal/found"
LABELS = "labels"
ANNOTATED = "annotated"
MASKS = "masks"
POINTS = "points"
MARKERS = "markers"
OBJECTS = "objects"
OBJECT_EVENTS = "object_events"
OBJECT_MARKERS = "object_markers"
CLASSES = "classes"
CLASS_EVENTS = "class_events"

# Services
RENAME = "rename_class"
MERGE = "merge_classes"
FORGET = "forget_class"
TEACH = "teach_class"
IGNORE = "ignore_class"
UNDO = "undo"
SET_CLASSES = "set_classes"
EXPORT = "export_classes"
IMPORT = "import_classes"
FIND_OBJECTS = "find_objects"
CLEAR_OBJECTS = "clear_objects"
ENABLE = "enable"
ENABLE_LEARNING = "enable_learning"
ADMIN = "internal/admin"

# Queued messages per camera. A key frame must not be pushed out by the frames after it.
FEATURES_DEPTH = 10
MAX_REQUESTS = 1000  # That may wait for the manager. More are refused.


def latched(depth: int = 1) -> QoSProfile:
    """A reliable, transient-local QoS: a late subscriber still gets the last `depth` messages."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def by_camera(topic: str, cameras: Sequence[str]) -> dict[str, str]:
    """Maps each camera's resolved image topic to its own topic, such as its `annotated`."""
    if len(cameras) == 1:
        return {cameras[0]: topic}
    return {camera: topic + camera.removesuffix("/compressed") for camera in cameras}


def requests() -> QoSProfile:
    """The QoS of a service. With the default depth of 10, most of a burst would be lost."""
    return QoSProfile(depth=2 * MAX_REQUESTS)
