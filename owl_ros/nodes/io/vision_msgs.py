"""Republishes the labels as vision_msgs, for tools that know nothing of owl_ros."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from owl_ros.msg import Label, LabelArray
from owl_ros.nodes import topics
from owl_ros.nodes.base import AgentNode

_RESERVED_ID = 65535  # VisionClass has a uint16, and keeps its last value for "unlabelled".


def open_vision_msgs_topics(node: AgentNode) -> "VisionMsgsTopics | None":
    """Creates the publishers, or returns None if the optional vision_msgs is not installed."""
    if find_spec("vision_msgs") is None:
        node.get_logger().info("vision_msgs is not installed, so its topics are left out")
        return None
    return VisionMsgsTopics(node)


class VisionMsgsTopics:
    """Publishes `detections`, `detections_3d`, `classification` and `label_info`.

    A hypothesis's `class_id` is the label's class id as text, "-1" for unknown. `label_info` has
    the names. A detection's `id` is the track id.
    """

    def __init__(self, node: AgentNode) -> None:
        from vision_msgs import msg

        self._msg = msg
        self._outputs = [
            (node.publisher(msg.Detection2DArray, "detections", 10), self._detections),
            (node.publisher(msg.Detection3DArray, "detections_3d", 10), self._detections_3d),
            (node.publisher(msg.Classification, "classification", 10), self._classification),
        ]
        self._label_info = node.publisher(msg.LabelInfo, "label_info", topics.latched())

    def publish(self, labels: LabelArray) -> None:
        """Converts and publishes one frame's labels, on those topics that have a subscriber."""
        for publisher, convert in self._outputs:
            if publisher.get_subscription_count():
                publisher.publish(convert(labels))

    def publish_label_info(self, names: Mapping[int, str], threshold: float) -> None:
        """Publishes `label_info`: the threshold, and the names of the classes whose ids fit it."""
        classes = [
            self._msg.VisionClass(class_id=class_id, class_name=name)
            for class_id, name in sorted(names.items())
            if class_id < _RESERVED_ID
        ]
        self._label_info.publish(self._msg.LabelInfo(class_map=classes, threshold=threshold))

    def _classification(self, labels: LabelArray) -> Any:
        results = [self._hypothesis(label) for label in labels.labels]
        return self._msg.Classification(header=labels.header, results=results)

    def _detections(self, labels: LabelArray) -> Any:
        array = self._msg.Detection2DArray(header=labels.header)
        for label in labels.labels:
            detection, box = self._detection(self._msg.Detection2D, labels, label), label.box
            detection.bbox.center.position.x = box.x + box.width / 2
            detection.bbox.center.position.y = box.y + box.height / 2
            detection.bbox.size_x, detection.bbox.size_y = box.width, box.height
            array.detections.append(detection)
        return array

    def _detections_3d(self, labels: LabelArray) -> Any:
        array = self._msg.Detection3DArray(header=labels.header)
        for label in (label for label in labels.labels if label.has_position):
            detection = self._detection(self._msg.Detection3D, labels, label)
            detection.bbox.center.position, detection.bbox.size = label.position, label.extent
            array.detections.append(detection)
        return array

    def _detection(self, message_type: type, labels: LabelArray, label: Label) -> Any:
        result = self._msg.ObjectHypothesisWithPose(hypothesis=self._hypothesis(label))
        result.pose.pose.position = label.position
        return message_type(header=labels.header, results=[result], id=str(label.track_id))

    def _hypothesis(self, label: Label) -> Any:
        return self._msg.ObjectHypothesis(class_id=str(label.class_id), score=label.score)
