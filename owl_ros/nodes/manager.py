"""The manager node: evidence in; models, classes and objects out. It serves the operator too."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from rclpy.parameter import Parameter
from std_msgs.msg import Header

from owl_ros.errors import DataError, DiskError, OwlError
from owl_ros.learning.memory.objects import ObjectEvent
from owl_ros.learning.memory.records import ClassRecord, Event
from owl_ros.msg import ClassEvent, ClassList, InternalEvidence, InternalParcel
from owl_ros.nodes import conversions, topics
from owl_ros.nodes.background_namer import BackgroundNamer
from owl_ros.nodes.base import AgentNode, Health
from owl_ros.nodes.conversions import ClassLister
from owl_ros.nodes.map.internal import from_observations
from owl_ros.nodes.map.publisher import LIST_PERIOD, MapPublisher
from owl_ros.nodes.services import Services
from owl_ros.nodes.transport.evidence_receiver import (
    MAX_SENDERS,
    EvidenceReceiver,
    note_receipt,
    read_frame,
)
from owl_ros.nodes.transport.models import ModelSender
from owl_ros.nodes.transport.requests import RequestServer
from owl_ros.nodes.transport.view_requests import ViewRequester
from owl_ros.nodes.twins import TwinWatch
from owl_ros.nodes.worker import BACKGROUND, HEAVY, Job
from owl_ros.pipeline.admin.session_admin import SessionAdmin
from owl_ros.pipeline.profiles import profile_for
from owl_ros.pipeline.session import LearningSession
from owl_ros.pipeline.upgrade import resolved
from owl_ros.settings import ManagerSettings
from owl_ros.storage import locations

_REFRESH_PERIOD = 10.0  # Seconds between refined models, and class lists with only new counts
_FILE_PERIOD = 2.0  # Seconds between checks that the state file is still there
_PAUSED = "learning is paused. `owl classes resume` lets it go on."


class ManagerNode(AgentNode[ManagerSettings]):
    """Learns from the classifiers' evidence, and keeps the memory in the state file.

    Once the node is active, only the worker's thread changes the memory: it learns, runs the
    operator's requests, and publishes the results. The executor's thread queues parcels and
    requests for it, sends receipts, and reads counts for the diagnostics.
    """

    name = "manager"

    def __init__(self) -> None:
        super().__init__()
        self._server = RequestServer(self)

    def configure(self) -> None:
        namespace = self.get_namespace()
        effective = resolved(self.settings, namespace, self.get_logger().warning)
        self._profile = profile_for(effective)
        default = locations.state_file(namespace, self._profile.fingerprint)
        path = Path(effective.state or default).expanduser()
        self._namer: BackgroundNamer | None = None  # Only while the node is active
        name_class = None if self.settings.lock_step else self._name_class
        arguments = self._profile, self.settings, path, namespace
        self._file_warning = ""
        session = LearningSession(
            *arguments, survives_disk_errors=True, name_class=name_class, warn=self._warn_of_file
        )
        self._session = self.resources.enter_context(closing(session))
        if session.namer:
            session.namer.threads = 1  # It then runs on its caller's thread, with that priority.
        if session.memory.paused:
            self.set_parameters([Parameter("learning", value=False)])
            self.get_logger().warning(_PAUSED)
        self._frames = 0
        self._last_frame: dict[str, object] = {}
        self._logged_fault = self._capacity_warning = ""
        self._model_sender = ModelSender(self, self._profile)
        self._class_lister = ClassLister()
        self._classes = self.publisher(ClassList, topics.CLASSES, topics.latched())
        self._events = self.publisher(ClassEvent, topics.CLASS_EVENTS, 100)
        self._map = MapPublisher(self, self._profile, session)
        self.get_logger().info(
            f"{session.snapshot.learner} with {len(session.snapshot.known_names)} known and "
            f"{len(session.memory.discovered())} discovered classes, kept in {path}"
        )

    def activate(self) -> None:
        self._evidence = EvidenceReceiver(self, self._profile, self._session.memory.receipts)
        self.resources.callback(self._server.withdraw)  # After the worker has ended
        # It has room for a parcel of each sender, and for "refresh", "model", "map" and "file".
        self._worker = self.worker(MAX_SENDERS + 4, HEAVY)
        self._twin = TwinWatch(self, lambda: self._worker.submit_urgent(self._publish_again))
        if namer := self._session.namer:
            publish = partial(self._survive_disk_error, self._publish_refinement)
            threads = self._worker, self.worker(1, BACKGROUND)
            self._namer = BackgroundNamer(self._session, namer, *threads, publish)
            self.resources.callback(setattr, self, "_namer", None)
        self._view_requester = ViewRequester(self, self._profile)
        self._admin = SessionAdmin(self._session, self._profile, self._view_requester.views)
        Services(self, self._server, self._session, self._admin, self._map, self._submit_request)
        self.subscribe(InternalParcel, topics.EVIDENCE, self._on_parcel, MAX_SENDERS)
        self.every(_REFRESH_PERIOD, lambda: self._worker.submit(self._refresh, key="refresh"))
        self.every(0.2, self._send_pending)
        check_file = partial(self._survive_disk_error, self._session.check_file)
        self.every(_FILE_PERIOD, lambda: self._worker.submit(check_file, key="file"))
        self.every(LIST_PERIOD / 4, lambda: self._worker.submit(self._refresh_map, key="map"))
        self._survive_disk_error(self._session.save)
        self._publish_model()
        self._report()

    @property
    def open_requests(self) -> int:
        return self._server.open

    def check_settings(self, settings: ManagerSettings) -> None:
        self._session.check(settings)

    def apply_settings(self) -> None:
        old, self._session.settings = self._session.settings, self.settings
        jobs = [self._session.use_configured_map] * (old.map_id != self.settings.map_id)
        jobs += [self._session.apply_never_learn] * (old.never_learn != self.settings.never_learn)
        for job in jobs:
            if self.is_active:
                self._worker.submit_urgent(partial(self._survive_disk_error, job))
            else:
                self._survive_disk_error(job)

    def health(self) -> Health:
        residuals = len(self._session.memory.residuals)
        warnings = [*self._evidence.warnings(), self._map.warning, self._capacity_warning]
        warnings += [self._file_warning, self._twin.warning]
        return Health(
            f"{self._discovered} discovered classes; {residuals} residuals wait"
            + ("" if self.settings.learning else "; learning is off"),
            {
                "state": self._session.path,
                "state_uuid": self._snapshot.state_uuid,
                "model_version": self._snapshot.version,
                "discovered_classes": self._discovered,
                "residuals": residuals,
                "objects": self._map.present,
                "learning": self.settings.learning,
                "frames": self._frames,
                "robots": ", ".join(self._evidence.robots()),
                "robots_waiting": len(self._worker),
                "evidence_dropped": self._evidence.dropped,
                "evidence_bytes": self._evidence.bytes_received,
                "model_bytes": self._model_sender.bytes_sent,
            },
            warning=" ".join(filter(None, warnings)),
            error=self._fault,
        )

    @property
    def _fault(self) -> str:
        """Why learning has stopped, while the state file cannot be written. Otherwise ""."""
        return self._session.fault and f"learning has stopped: {self._session.fault}"

    def _warn_of_file(self, text: str) -> None:
        self.get_logger().warning(text)
        self._file_warning = text

    def _name_class(self, record: ClassRecord, known: Sequence[str]) -> str:
        namer = self._namer
        return namer.name_class(record, known) if namer else ""

    def _on_parcel(self, parcel: InternalParcel) -> None:
        """Checks a parcel of evidence on the executor's thread, and queues it for the worker."""
        self._evidence.admit(parcel)
        # A resent parcel may replace the sender's queued one, since it holds the same frames.
        self._worker.submit(lambda: self._learn_parcel(parcel), key=parcel.sender)

    def _learn_parcel(self, parcel: InternalParcel) -> None:
        """Learns from each new frame in a parcel, and reports the progress. On the worker."""
        last_stamps = {}
        self._local_maps: dict[str, int] = {}  # By camera, the number of the one that it is sent
        for number, data in self._evidence.unpack(parcel):
            try:
                frame = read_frame(data)
                note_receipt(self._session.memory.receipts, parcel.sender, number)
                self._survive_disk_error(partial(self._learn_frame, frame))
                if self._fault:
                    self._evidence.count_dropped(parcel.sender)
                last_stamps[frame.camera] = frame.header.stamp
                self._frames += 1
            except DataError as error:
                self.warn(f"ignored evidence from {parcel.robot}: {error}")
        if self.settings.lock_step:
            self._evidence.acknowledge()
        for camera, stamp in last_stamps.items():
            local_map = self._local_maps.get(camera, 0)
            self._last_frame = {"camera": camera, "stamp": stamp, "local_map": local_map}
            self._report()

    def _learn_frame(self, frame: InternalEvidence) -> None:
        evidence = conversions.from_evidence(frame, self._profile)
        self._view_requester.note_camera(frame)
        self._resume_if_enabled()
        seen = from_observations(frame, self._profile.width)
        events = self._session.learn_from(evidence, frame.robot, seen)
        if class_events := [event for event in events if isinstance(event, Event)]:
            self._publish_change(class_events, frame.header)
        elif self.settings.lock_step:
            self._publish_refinement()
        if seen:
            changes = [event for event in events if isinstance(event, ObjectEvent)]
            number = self._map.on_frame(seen.camera, frame.header.stamp, changes)
            self._local_maps[frame.camera] = number

    def _resume_if_enabled(self) -> None:
        """Ends a saved pause once the `learning` parameter has been set to true.

        A saved pause does nothing but start that parameter as false after a restart.
        """
        if self._session.memory.paused and self.settings.learning and not self._fault:
            self._session.pause(False)

    def _submit_request(
        self, request: Callable[[], list[Event]], done: Callable[[str], None]
    ) -> None:
        """Queues an operator's request for the worker, ahead of the evidence.

        Args:
            request: Makes the change, and returns its events.
            done: Called on the worker's thread with the error text, or with "" once the change is
                published.
        """

        def job() -> None:
            try:
                before = self._session.snapshot
                if (events := request()) or self._session.snapshot is not before:
                    self._publish_change(events, Header(stamp=self.get_clock().now().to_msg()))
                    self._map.resend_local_maps()
                    self._report()
                done("")
            except OwlError as error:
                done(str(error))
            self._log_fault_change()

        self._worker.submit_urgent(job)

    def _survive_disk_error(self, job: Job) -> None:
        """Runs a job that may save. If the disk fails, it logs that and the node keeps running."""
        with suppress(DiskError):  # The session has rolled back to what was published.
            job()
        self._log_fault_change()

    def _log_fault_change(self) -> None:
        if (fault := self._fault) and not self._logged_fault:
            self.get_logger().error(fault)
        elif self._logged_fault and not fault:
            self.get_logger().info("the state file can be written again, and learning goes on")
        self._logged_fault = fault

    def _publish_change(self, events: list[Event], header: Header) -> None:
        """Publishes the model and class list, then the events, so an event's class is listed."""
        self._publish_model()
        for event in events:
            if event.change.is_published:
                self._events.publish(conversions.to_class_event(event, header, self._snapshot))
            self.get_logger().info(str(event))

    def _publish_model(self) -> None:
        self._snapshot = self._session.snapshot
        self._discovered = len(self._session.memory.discovered())
        if (warning := self._session.warning) and warning != self._capacity_warning:
            self.get_logger().warning(warning)
        self._capacity_warning = warning
        self._model_sender.publish(self._snapshot)
        self._publish_classes()

    def _publish_again(self) -> None:
        """Sends a whole model, to classifiers that have taken another manager's."""
        self._model_sender.forget_base()
        self._publish_model()

    def _send_pending(self) -> None:
        """Sends receipts, and queues a model that is waiting for bandwidth. On the executor."""
        self._evidence.acknowledge()
        if self._model_sender.pending:
            self._worker.submit(self._model_sender.flush, key="model")

    def _publish_classes(self) -> None:
        self._published_classes = dict(self._session.memory.classes)
        header = Header(stamp=self.get_clock().now().to_msg())
        self._classes.publish(self._class_lister.message(self._session.memory, header))

    def _publish_refinement(self) -> None:
        """Saves and publishes the model, if it has changed without a class event."""
        if self._session.snapshot is not self._snapshot and not self._fault:
            self._session.save()
            self._publish_model()

    def _refresh_map(self) -> None:
        self._map.publish_list()
        if namer := self._namer:
            namer.poll()

    def _refresh(self) -> None:
        """Retries a failed disk, and publishes changes that made no event. On the worker."""
        self._admin.photos.release()
        if self._fault:
            self._session.recover()
        self._survive_disk_error(self._resume_if_enabled)
        self._survive_disk_error(self._publish_refinement)
        if self._session.memory.classes != self._published_classes:
            self._publish_classes()
        self._report()

    def _report(self) -> None:
        model = {"state_uuid": self._snapshot.state_uuid, "model_version": self._snapshot.version}
        self.report(ready=True, frames=self._frames, **model, **self._last_frame)
