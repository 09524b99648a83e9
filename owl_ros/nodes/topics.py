"""The names and QoS of the topics and services that more than one node has to agree on."""

from collections.abc import Sequence

from rclpy.qos import DurabilityPolicy, QoSProfile

PROTOCOL = 2  # The version of the messages under internal/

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
LABELS = "labels"
MARKERS = "markers"
CLASSES = "classes"
CLASS_EVENTS = "class_events"

# Services
RENAME = "rename_class"
MERGE = "merge_classes"
FORGET = "forget_class"
TEACH = "teach_class"
SET_CLASSES = "set_classes"
EXPORT = "export_classes"
IMPORT = "import_classes"
ENABLE = "enable"
ENABLE_LEARNING = "enable_learning"
PICTURES = "internal/pictures"

# Queued messages per camera. A key frame must not be pushed out by the frames after it.
FEATURES_DEPTH = 10


def latched(depth: int = 1) -> QoSProfile:
    """A reliable, transient-local QoS: a late subscriber still gets the last `depth` messages."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def annotated(cameras: Sequence[str]) -> dict[str, str]:
    """Maps each camera's resolved image topic to the topic of its annotated images."""
    if len(cameras) == 1:
        return {cameras[0]: "annotated"}
    return {camera: f"annotated{camera.removesuffix('/compressed')}" for camera in cameras}
