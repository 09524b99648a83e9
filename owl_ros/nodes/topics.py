"""The names and QoS of the topics and services that more than one node has to agree on."""

from collections.abc import Sequence

from rclpy.qos import DurabilityPolicy, QoSProfile

PROTOCOL = 2  # Of the messages under internal/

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

FEATURES_DEPTH = 10  # For each camera. A key frame must not be pushed out by the frames after it.


def latched(depth: int = 1) -> QoSProfile:
    """Reliable, and kept for a late joiner."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def annotated(cameras: Sequence[str]) -> dict[str, str]:
    """Each camera's overlay topic, by its resolved image topic."""
    if len(cameras) == 1:
        return {cameras[0]: "annotated"}
    return {camera: f"annotated{camera.removesuffix('/compressed')}" for camera in cameras}
