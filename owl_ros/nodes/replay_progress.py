"""Tracks, for the replay node, whether the agent is ready and which frames it has processed."""

from collections import OrderedDict, deque

from owl_ros.evaluation.protocol import SCORED
from owl_ros.learning import Kind
from owl_ros.msg import ClassInfo, ClassList, InternalStatus, LabelArray
from owl_ros.nodes.conversions import from_time

_MAX_IN_FLIGHT = 1000  # Frames whose labels may still come


class ReplayProgress:
    """The agent's progress, as its label, status and class list messages show it.

    The `awaits_…` methods name what is still missing, or return "". Stamps are in nanoseconds. The
    class has no lock of its own: the replay node holds one around every change.

    Args:
        needs_manager: Whether to wait for the manager too, besides the extractor and the
            classifier.

    Attributes:
        sent, labelled: How many frames have been published, and how many of them have got labels.
        known_ids: The active known classes' ids by name, or None before the first class list.
        predictions: The true class name and the predicted class id of the last `SCORED` frames that
            have a true class and were labelled as a whole.
        restarts: How many times a node has restarted. Each time, a frame may have been lost.
    """

    def __init__(self, needs_manager: bool) -> None:
        self.sent = self.labelled = 0
        self.known_ids: dict[str, int] | None = None
        self.predictions: deque[tuple[str, int]] = deque(maxlen=SCORED)
        self._needs_manager = needs_manager
        self._statuses: dict[str, InternalStatus] = {}
        self._unlabelled: OrderedDict[tuple[str, int], str] = OrderedDict()  # True class by frame
        self._last_sent = ("", 0)  # A frame is identified by its camera and stamp.
        self._last_key_frame = self._last_sent  # The frame that the last labels were computed on
        self._learned: dict[str, int] = {}  # By camera, the manager's last stamp
        self._local_maps: dict[str, int] = {}  # By camera, the one that answered that frame
        self.restarts = 0

    def on_sent(self, camera: str, stamp: int, truth: str) -> None:
        """Records a published frame. `truth` is its true class name, or "" if it has none."""
        self.sent += 1
        self._last_sent = (camera, stamp)
        if self._learned.get(camera) == stamp:  # Another frame, though its stamp is the same.
            del self._learned[camera]
        self._unlabelled[self._last_sent] = truth
        if len(self._unlabelled) > _MAX_IN_FLIGHT:
            self._unlabelled.popitem(last=False)

    def on_labels(self, message: LabelArray) -> None:
        truth = self._unlabelled.pop((message.camera, from_time(message.header.stamp)), None)
        if truth is not None:
            self.labelled += 1
            self._last_key_frame = message.camera, from_time(message.computed_at)
        if truth and [label.objectness for label in message.labels] == [1]:  # A whole frame
            self.predictions.append((truth, message.labels[0].class_id))

    def on_status(self, message: InternalStatus) -> None:
        self.restarts += self._statuses.get(message.node, message).instance != message.instance
        self._statuses[message.node] = message
        if message.camera:
            self._learned[message.camera] = from_time(message.stamp)
            self._local_maps[message.camera] = message.local_map

    def on_manager_status(self, message: InternalStatus) -> None:
        """Records a status from the manager's namespace, ignoring any other nodes in there."""
        if message.node == "manager":
            self.on_status(message)

    def on_classes(self, message: ClassList) -> None:
        in_use = (info for info in message.classes if info.status == ClassInfo.ACTIVE)
        self.known_ids = {info.name: info.class_id for info in in_use if info.kind == Kind.KNOWN}

    def awaits_start(self) -> str:
        """What is missing before the agent can take the first frame."""
        nodes = ["extractor", "classifier", *(["manager"] if self._needs_manager else [])]
        for node in nodes:
            if not self._statuses.get(node, InternalStatus()).ready:
                return f"the {node}"
        if self._needs_manager and self.known_ids is None:
            return "the manager's classes"
        return self._awaits_model()

    def awaits_last_frame(self) -> str:
        """What is missing before the last frame is labelled, learned from and in the model."""
        if self._last_sent in self._unlabelled:
            return "the last frame's labels"
        if self._needs_manager and self.sent and self._last_key_frame not in self._learned.items():
            return "the manager to learn from the last frame"
        sent = self._needs_manager and self._local_maps.get(self._last_key_frame[0])
        if sent and self._statuses["classifier"].local_map < sent:
            return "the classifier to apply the manager's map"
        return self._awaits_model()

    def _awaits_model(self) -> str:
        if not self._needs_manager:
            return ""
        manager, classifier = self._statuses["manager"], self._statuses["classifier"]
        applied = classifier.state_uuid, classifier.model_version
        if applied != (manager.state_uuid, manager.model_version):
            return "the classifier to apply the manager's model"
        return ""
