"""Converts between ROS messages and the pipeline's values.

A `to_` function makes a message, and gives every field a plain Python type instead of NumPy's. A
`from_` function reads one. Those for features and evidence raise DataError for a malformed one.
"""

import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from owl_ros import msg
from owl_ros.arrays import Array, usable
from owl_ros.errors import DataError
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.memory import records
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import ClassRecord, Event, Evidence, Sighting
from owl_ros.learning.model import Snapshot
from owl_ros.nodes.topics import PROTOCOL
from owl_ros.pipeline.labeller import Labeller
from owl_ros.storage.profile import Profile
from owl_ros.vision.regions import Queries, Regions

MAX_REGIONS = 1000  # In one message
# The fields that a ClassRecord and a ClassInfo message have in the same form
_CLASS_FIELDS = ["class_id", "name", "suggested_name", "merged_into", "named", "taught"]
_CLASS_FIELDS += ["robot", "sightings"]


def to_time(nanoseconds: int) -> Time:
    return Time(sec=nanoseconds // 10**9, nanosec=nanoseconds % 10**9)


def from_time(time: Time) -> int:
    return time.sec * 10**9 + time.nanosec


def to_image(pixels: Array, header: Header) -> Image:
    """An rgb8 image message of (height, width, 3) pixels."""
    height, width = pixels.shape[:2]
    data = packed("B", pixels)
    return Image(
        header=header, height=height, width=width, encoding="rgb8", step=3 * width, data=data
    )


def to_features(
    regions: Regions, header: Header, robot: str, picture: bytes, profile: Profile
) -> msg.InternalFeatures:
    """The extractor's message for one frame. `picture` is the frame as a JPEG, or empty."""
    return msg.InternalFeatures(
        protocol=PROTOCOL,
        fingerprint=profile.fingerprint,
        header=header,
        computed_at=to_time(regions.computed_at),
        robot=robot,
        camera=regions.camera,
        image_width=regions.image_size[0],
        image_height=regions.image_size[1],
        queries=to_queries(regions.queries),
        track_ids=packed("I", regions.track_ids),
        boxes=packed("f", regions.boxes),
        places=packed("f", regions.positions),
        objectness=packed("f", regions.objectness),
        clear=packed("B", regions.is_clear),
        is_private=packed("B", regions.is_private),
        is_weak=packed("B", regions.is_weak),
        embeddings=packed("f", regions.embeddings),
        known_scores=packed("f", [] if regions.known_scores is None else regions.known_scores),
        suggested_names=list(regions.suggested_names),
        thumbnails=to_jpegs(regions.thumbnails),
        whole_frame=array.array("B", regions.whole_frame),
        picture=array.array("B", picture),
    )


def from_features(message: msg.InternalFeatures, profile: Profile) -> Regions:
    """The regions in an extractor's message, once its sender and its sizes are checked."""
    check_sender(message, profile)
    rows = row_reader(message)
    head_classes = len(message.queries.classes) or profile.head_classes
    if len(message.suggested_names) != len(message.track_ids):
        raise DataError("it does not have one suggested name for each region")
    return Regions(
        camera=message.camera,
        stamp=from_time(message.header.stamp),
        computed_at=from_time(message.computed_at),
        image_size=(message.image_width, message.image_height),
        queries=from_queries(message.queries),
        boxes=rows("boxes", 4),
        positions=rows("places", 6),
        objectness=rows("objectness", 1)[:, 0],
        is_clear=rows("clear", 1)[:, 0] > 0,
        is_private=rows("is_private", 1)[:, 0] > 0,
        is_weak=rows("is_weak", 1)[:, 0] > 0,
        track_ids=np.asarray(message.track_ids),
        embeddings=rows("embeddings", profile.width),
        known_scores=rows("known_scores", head_classes) if head_classes else None,
        suggested_names=message.suggested_names,
        thumbnails=[picture.data.tobytes() for picture in message.thumbnails],
        whole_frame=message.whole_frame.tobytes(),
    )


def to_queries(queries: Queries) -> msg.InternalQueries:
    return msg.InternalQueries(**vars(queries))


def from_queries(message: msg.InternalQueries) -> Queries:
    names = tuple(message.classes), tuple(message.never_learn)
    return Queries(*names, message.threshold, message.min_score)


def to_label_array(
    source: msg.InternalFeatures, regions: Regions, verdicts: Verdicts, labeller: Labeller
) -> msg.LabelArray:
    """The public labels of these regions. The frame's header and size come from `source`."""
    model, labels = labeller.model_for(regions), []
    suggested = labeller.suggested_names(regions, verdicts)
    for row, class_id in enumerate(verdicts.class_id.tolist()):
        x, y, width, height = regions.boxes[row].tolist()
        label = msg.Label(
            kind=int(Kind.of(class_id)),
            class_id=class_id,
            name=model.name(class_id),
            suggested_name=suggested[row],
            score=float(verdicts.score[row]),
            novelty=float(verdicts.novelty[row]),
            objectness=float(regions.objectness[row]),
            track_id=int(regions.track_ids[row]),
            computed_at=source.computed_at,
            box=msg.Box(x=x, y=y, width=width, height=height),
            has_position=bool(np.isfinite(regions.positions[row]).all()),
        )
        if label.has_position:
            at, size = label.position, label.extent
            at.x, at.y, at.z, size.x, size.y, size.z = regions.positions[row].tolist()
        labels.append(label)
    return msg.LabelArray(
        header=source.header,
        robot=source.robot,
        camera=source.camera,
        image_width=source.image_width,
        image_height=source.image_height,
        computed_at=source.computed_at,
        state_uuid=model.snapshot.state_uuid,
        model_version=model.snapshot.version,
        labels=labels,
    )


def to_evidence(evidence: Evidence, source: msg.InternalFeatures) -> msg.InternalEvidence:
    """The message for the manager. The header, robot and camera come from `source`."""
    sightings, frame = evidence.sightings, evidence.frame
    return msg.InternalEvidence(
        protocol=PROTOCOL,
        fingerprint=source.fingerprint,
        header=source.header,
        robot=source.robot,
        camera=source.camera,
        labelled=evidence.labelled,
        track_ids=packed("I", [sighting.track_id for sighting in sightings]),
        embeddings=packed("f", [sighting.embedding for sighting in sightings]),
        thumbnails=to_jpegs([sighting.thumbnail for sighting in sightings]),
        whole_frame=array.array("B", frame.jpeg if frame else b""),
        boxes=packed("f", frame.boxes if frame else []),
    )


def from_evidence(message: msg.InternalEvidence, profile: Profile) -> Evidence:
    """The evidence in a classifier's message, once its sender and its sizes are checked.

    A sighting with an unusable embedding is dropped, and the kept frame with it.
    """
    check_sender(message, profile)
    rows = row_reader(message)
    embeddings, stamp = rows("embeddings", profile.width), from_time(message.header.stamp)
    jpegs = [picture.data.tobytes() for picture in message.thumbnails]
    source = message.robot, message.camera
    sightings = [
        Sighting(embeddings[row], stamp, message.track_ids[row], *source, jpegs[row])
        for row in np.flatnonzero(usable(embeddings))
    ]
    frame = None
    if message.whole_frame and 0 < len(sightings) == len(embeddings):
        frame = records.KeptFrame(message.whole_frame.tobytes(), rows("boxes", 4), embeddings)
    return Evidence(message.labelled, sightings, frame)


class ClassLister:
    """Builds the `classes` message, and converts only the records that have changed.

    Converting thousands each time would hold up the learning.
    """

    def __init__(self) -> None:
        self._infos: dict[int, tuple[ClassRecord, msg.ClassInfo]] = {}

    def message(self, memory: Memory, header: Header) -> msg.ClassList:
        def info(record: ClassRecord) -> tuple[ClassRecord, msg.ClassInfo]:
            old = self._infos.get(record.class_id)
            return old if old and old[0] is record else (record, _to_class_info(record))

        self._infos = {i: info(memory.classes[i]) for i in sorted(memory.classes)}
        message = msg.ClassList(header=header, state_uuid=memory.uuid, model_version=memory.version)
        message.sequence = memory.sequence
        message.classes.extend(info for _, info in self._infos.values())
        return message


def from_class_list(message: msg.ClassList) -> list[ClassRecord]:
    """The listed classes as records, without exemplars."""
    return [
        ClassRecord(
            **{name: getattr(info, name) for name in _CLASS_FIELDS},
            status=records.Status(info.status),
            first_seen=from_time(info.first_seen),
            last_seen=from_time(info.last_seen),
        )
        for info in message.classes
    ]


def to_class_event(event: Event, header: Header, snapshot: Snapshot) -> msg.ClassEvent:
    """The public message for an event. `snapshot` is the model that has the change."""
    record = event.record
    return msg.ClassEvent(
        header=header,
        state_uuid=snapshot.state_uuid,
        sequence=event.sequence,
        model_version=snapshot.version,
        type=int(event.change),
        class_id=record.class_id,
        name=record.name,
        previous_name=event.previous_name,
        suggested_name=record.suggested_name,
        other_ids=list(event.others),
        sightings=record.sightings,
        robot=record.robot,
        camera=record.exemplars[0].camera if record.exemplars else "",
        thumbnails=to_jpegs(record.thumbnails),
    )


def from_class_event(message: msg.ClassEvent) -> Event:
    """The event, with just enough of its class's record to describe it in words."""
    record = ClassRecord(message.class_id, message.name, sightings=message.sightings)
    return Event(message.sequence, records.Change(message.type), record, tuple(message.other_ids))


def _to_class_info(record: ClassRecord) -> msg.ClassInfo:
    return msg.ClassInfo(
        **{name: getattr(record, name) for name in _CLASS_FIELDS},
        kind=int(record.kind),
        status=int(record.status),
        first_seen=to_time(record.first_seen),
        last_seen=to_time(record.last_seen),
        thumbnails=to_jpegs(record.thumbnails[:1]),  # A thousand classes must fit one message.
    )


def to_jpegs(pictures: Sequence[bytes]) -> list[CompressedImage]:
    return [CompressedImage(format="jpeg", data=array.array("B", data)) for data in pictures]


def packed(code: str, values: Any) -> array.array:
    """The values as a flat array.array of this type code.

    rclpy takes an array.array as it is. Anything else it checks element by element.
    """
    return array.array(code, np.asarray(values, code).tobytes())


def check_sender(message: Any, profile: Profile) -> None:
    """Raises DataError if an internal message is of another protocol or another fingerprint."""
    sender = getattr(message, "robot", "the manager")
    if message.protocol != PROTOCOL:
        raise DataError(
            f"{sender} speaks protocol {message.protocol}, and this node {PROTOCOL}. "
            "Run one version of owl_ros everywhere."
        )
    if message.fingerprint != profile.fingerprint:
        raise DataError(
            f"{sender} has the fingerprint {message.fingerprint}, and this node "
            f"{profile.fingerprint} ({profile.space}). Give every node the same profile."
        )


def row_reader(message: Any) -> Callable[[str, int], Array]:
    """Checks a message's region count, and returns a reader of its flat arrays.

    The reader takes a field's name and width, and gives (regions, width) or raises DataError.
    """
    if (count := len(message.track_ids)) > MAX_REGIONS:
        raise DataError(f"it has {count} regions, and the limit is {MAX_REGIONS}")
    if len(message.thumbnails) != count:
        raise DataError(f"it has {len(message.thumbnails)} thumbnails for {count} regions")

    def rows(name: str, width: int) -> Array:
        values = np.asarray(getattr(message, name))
        if len(values) != count * width:
            raise DataError(f"{name} has {len(values)} numbers, not {count} x {width}")
        return values.reshape(count, width)

    return rows
