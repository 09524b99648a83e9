"""What replay knows of the agent: whether it is ready, and how far it has got with the frames."""

from collections import OrderedDict, deque

from owl_ros.evaluation.protocol import SCORED
from owl_ros.learning import Kind
from owl_ros.msg import ClassInfo, ClassList, InternalStatus, LabelArray
from owl_ros.nodes.conversions import from_time

_IN_FLIGHT = 1000  # Frames whose labels may still come


class ReplayProgress:
    """The `awaits_…` methods name what is still missing, or give an empty text."""

    def __init__(self, needs_manager: bool) -> None:
        self.sent = self.labelled = 0
        self.known_ids: dict[str, int] | None = None
        self.predictions: deque[tuple[str, int]] = deque(maxlen=SCORED)  # Truth, and class id
        self._needs_manager = needs_manager
        self._statuses: dict[str, InternalStatus] = {}
        self._unlabelled: OrderedDict[tuple[str, int], str] = OrderedDict()  # Truth by frame
        self._last = ("", 0)  # Camera and stamp
        self._computed = self._last  # The same of the key frame that its labels came from
        self._learned: dict[str, int] = {}  # By camera: the manager's last stamp
        self.restarts = 0  # Of the nodes, in which a frame may have been lost

    def on_sent(self, camera: str, stamp: int, truth: str) -> None:
        self.sent += 1
        self._last = (camera, stamp)
        if self._learned.get(camera) == stamp:  # Another frame, though its stamp is the same.
            del self._learned[camera]
        self._unlabelled[self._last] = truth
        if len(self._unlabelled) > _IN_FLIGHT:
            self._unlabelled.popitem(last=False)

    def on_labels(self, message: LabelArray) -> None:
        truth = self._unlabelled.pop((message.camera, from_time(message.header.stamp)), None)
        if truth is not None:
            self.labelled += 1
            self._computed = message.camera, from_time(message.computed_at)
        if truth and [label.objectness for label in message.labels] == [1]:  # A whole frame
            self.predictions.append((truth, message.labels[0].class_id))

    def on_status(self, message: InternalStatus) -> None:
        self.restarts += self._statuses.get(message.node, message).instance != message.instance
        self._statuses[message.node] = message
        if message.camera:
            self._learned[message.camera] = from_time(message.stamp)

    def on_manager_status(self, message: InternalStatus) -> None:
        """From another namespace, which may have nodes of its own besides."""
        if message.node == "manager":
            self.on_status(message)

    def on_classes(self, message: ClassList) -> None:
        self.known_ids = {
            c.name: c.class_id
            for c in message.classes
            if c.kind == Kind.KNOWN and c.status == ClassInfo.ACTIVE
        }

    def awaits_start(self) -> str:
        nodes = ["extractor", "classifier", *(["manager"] if self._needs_manager else [])]
        for node in nodes:
            if not self._statuses.get(node, InternalStatus()).ready:
                return f"the {node}"
        if self._needs_manager and self.known_ids is None:
            return "the manager's classes"
        return self._awaits_model()

    def awaits_last_frame(self) -> str:
        if self._last in self._unlabelled:
            return "the last frame's labels"
        if self._needs_manager and self.sent and self._computed not in self._learned.items():
            return "the manager to learn from the last frame"
        return self._awaits_model()

    def _awaits_model(self) -> str:
        if not self._needs_manager:
            return ""
        made, applied = self._statuses["manager"], self._statuses["classifier"]
        if (applied.state_uuid, applied.model_version) != (made.state_uuid, made.model_version):
            return "the classifier to apply the manager's model"
        return ""
