"""The manager node: evidence in; models, classes and events out. It also serves the operator."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from rclpy.parameter import Parameter
from std_msgs.msg import Header

from owl_ros.errors import DataError, DiskError, OwlError
from owl_ros.learning.memory.records import Event
from owl_ros.msg import ClassEvent, ClassList, InternalEvidence, InternalParcel
from owl_ros.nodes import conversions, topics
from owl_ros.nodes.base import AgentNode, Health
from owl_ros.nodes.conversions import ClassLister
from owl_ros.nodes.services import Services
from owl_ros.nodes.transport.evidence_receiver import MAX_SENDERS, EvidenceReceiver, read_frame
from owl_ros.nodes.transport.models import ModelSender
from owl_ros.nodes.transport.view_requests import ViewRequester
from owl_ros.nodes.worker import Job
from owl_ros.pipeline.profiles import profile_for
from owl_ros.pipeline.session import LearningSession
from owl_ros.pipeline.upgrade import resolved
from owl_ros.settings import ManagerSettings
from owl_ros.storage import locations

_REFRESH = 10.0  # Seconds between refined models, and between class lists with only new counts
_PAUSED = "learning is paused. `owl classes resume` lets it go on."


class ManagerNode(AgentNode[ManagerSettings]):
    """While it is active, only the worker's thread touches the memory."""

    name = "manager"

    def configure(self) -> None:
        chosen = resolved(self.settings, self.get_namespace(), self.get_logger().warning)
        self._profile = profile_for(chosen)
        default = locations.state_file(self.get_namespace(), self._profile.fingerprint)
        self._state = Path(chosen.state or default).expanduser()
        session = LearningSession(
            self._profile, self.settings, self._state, self.get_namespace(), True
        )
        self._session = self.resources.enter_context(closing(session))
        if session.memory.paused:
            self.set_parameters([Parameter("learning", value=False)])
            self.get_logger().warning(_PAUSED)
        self._frames = 0
        self._last_frame: dict[str, object] = {}
        self._told = ""  # The last fault in the log
        self._model = ModelSender(self, self._profile)
        self._class_list = ClassLister()
        self._classes = self.publisher(ClassList, topics.CLASSES, topics.latched())
        self._events = self.publisher(ClassEvent, topics.CLASS_EVENTS, 100)
        self.get_logger().info(
            f"{session.snapshot.learner} with {len(session.snapshot.known_names)} known and "
            f"{len(session.memory.discovered())} discovered classes, kept in {self._state}"
        )

    def activate(self) -> None:
        self._evidence = EvidenceReceiver(self, self._profile)
        self._worker = self.worker(MAX_SENDERS + 2)
        self._cameras = ViewRequester(self, self._profile)
        Services(self, self._profile, self._session, self._cameras, self._operate)
        self.subscribe(InternalParcel, topics.EVIDENCE, self._on_parcel, MAX_SENDERS)
        self.every(_REFRESH, lambda: self._worker.submit(self._refresh, key="refresh"))
        self.every(0.2, self._send_what_waits)
        self._guard(self._session.save)
        self._publish_model()
        self._report()

    def check_settings(self, settings: ManagerSettings) -> None:
        self._session.check(settings)

    def apply_settings(self) -> None:
        self._session.settings = self.settings

    def health(self) -> Health:
        residuals = len(self._session.memory.residuals)
        return Health(
            f"{self._discovered} discovered classes; {residuals} residuals wait"
            + ("" if self.settings.learning else "; learning is off"),
            {
                "state": self._state,
                "state_uuid": self._snapshot.state_uuid,
                "model_version": self._snapshot.version,
                "discovered_classes": self._discovered,
                "residuals": residuals,
                "learning": self.settings.learning,
                "frames": self._frames,
                "robots": ", ".join(self._evidence.robots()),
                "robots_waiting": len(self._worker),
                "evidence_bytes": self._evidence.bytes_received,
                "model_bytes": self._model.bytes_sent,
            },
            warning=" ".join(self._evidence.complaints()),
            error=self._fault,
        )

    @property
    def _fault(self) -> str:
        return self._session.fault and f"learning has stopped: {self._session.fault}"

    def _on_parcel(self, parcel: InternalParcel) -> None:
        self._evidence.admit(parcel)
        # One that is sent again has all that the waiting one has.
        self._worker.submit(lambda: self._unpack(parcel), key=parcel.sender)

    def _unpack(self, parcel: InternalParcel) -> None:
        last = {}
        for data in self._evidence.unpack(parcel):
            try:
                frame = read_frame(data)
                self._guard(partial(self._learn, frame))
                last[frame.camera] = frame.header.stamp
                self._frames += 1
            except DataError as error:
                self.warn(f"ignored evidence from {parcel.robot}: {error}")
        if self.settings.lock_step:
            self._evidence.acknowledge()
        for camera, stamp in last.items():
            self._last_frame = {"camera": camera, "stamp": stamp}
            self._report()

    def _learn(self, frame: InternalEvidence) -> None:
        evidence = conversions.from_evidence(frame, self._profile)
        self._cameras.heard(frame)
        self._follow_learning()
        if events := self._session.learn_from(evidence, frame.robot):
            self._announce(events, frame.header)
        elif self.settings.lock_step:
            self._publish_refinement()

    def _follow_learning(self) -> None:
        """A pause only holds the parameter off across restarts. Setting that ends the pause."""
        if self._session.memory.paused and self.settings.learning and not self._fault:
            self._session.pause(False)

    def _operate(self, request: Callable[[], list[Event]], done: Callable[[str], None]) -> None:
        """Runs an operator's request ahead of the evidence. `done` gets why it failed, or ""."""

        def commit() -> None:
            before = self._session.snapshot
            if (events := request()) or self._session.snapshot is not before:
                self._announce(events, Header(stamp=self.get_clock().now().to_msg()))
                self._report()

        def job() -> None:
            try:
                commit()
                done("")
            except OwlError as error:
                done(str(error))
            self._tell()

        self._worker.submit_urgent(job)

    def _guard(self, job: Job) -> None:
        with suppress(DiskError):  # The keeper has gone back to what was published.
            job()
        self._tell()

    def _tell(self) -> None:
        if (fault := self._fault) and not self._told:
            self.get_logger().error(fault)
        elif self._told and not fault:
            self.get_logger().info("the state file can be written again, and learning goes on")
        self._told = fault

    def _announce(self, events: list[Event], header: Header) -> None:
        """The events come last, so that whoever hears one finds the class in `classes`."""
        self._publish_model()
        for event in events:
            self._events.publish(conversions.to_class_event(event, header, self._snapshot))
            self.get_logger().info(str(event))

    def _publish_model(self) -> None:
        self._snapshot = self._session.snapshot
        self._discovered = len(self._session.memory.discovered())
        self._model.publish(self._snapshot)
        self._publish_classes()

    def _send_what_waits(self) -> None:
        self._evidence.acknowledge()
        if self._model.waiting:
            self._worker.submit(self._model.flush, key="model")

    def _publish_classes(self) -> None:
        self._listed = dict(self._session.memory.classes)
        header = Header(stamp=self.get_clock().now().to_msg())
        self._classes.publish(self._class_list.message(self._session.memory, header))

    def _publish_refinement(self) -> None:
        if self._session.snapshot is not self._snapshot and not self._fault:
            self._session.save()
            self._publish_model()

    def _refresh(self) -> None:
        if self._fault:
            self._session.recover()
        self._guard(self._follow_learning)
        self._guard(self._publish_refinement)
        if self._session.memory.classes != self._listed:
            self._publish_classes()
        self._report()

    def _report(self) -> None:
        self.report(
            ready=True,
            state_uuid=self._snapshot.state_uuid,
            model_version=self._snapshot.version,
            frames=self._frames,
            **self._last_frame,
        )
