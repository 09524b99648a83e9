"""`ClassAdmin`, the interface for an operator's requests, with their arguments and results."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import Change, Event
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.pipeline.map.listing import Found, Query


@dataclass(frozen=True)
class Photo:
    """An encoded picture, such as a JPEG. Error messages refer to it by `name`."""

    name: str
    data: bytes


@dataclass(frozen=True)
class ViewSource:
    """The views that a request is about: a capture, else photos, else those of a camera.

    Attributes:
        track_id, robot, camera: The track to take them from. 0 is the camera's current view.
        capture: The `token` of a `Capture`.
    """

    photos: Sequence[Photo] = ()
    track_id: int = 0
    robot: str = ""
    camera: str = ""
    capture: int = 0


@dataclass(frozen=True)
class Capture:
    """Views that the agent holds, so that a later request is about exactly these.

    Attributes:
        token: Names them in a `ViewSource`. It is below 2**53. The last 32 captures are held.
        count: How many views there are.
        pictures: JPEGs of some of them, the newest first. There are none with thumbnails off.
    """

    token: int
    count: int
    pictures: Sequence[bytes]


@dataclass(frozen=True)
class TeachRequest:
    """A request to teach a name.

    Attributes:
        add: Add the views to the class of that name, known or discovered. Otherwise one is created.
        merge: Discovered classes to merge into it, in the same step.
    """

    name: str
    source: ViewSource
    add: bool = False
    merge: Sequence[int] = ()


@dataclass(frozen=True)
class Affected:
    """Stored pictures that would take a name that is taught.

    Attributes:
        class_id, name: Their class now. −1 stands for the sightings that wait for a class.
        taken, total: How many of its examples would take the name, and how many it has.
        pictures: JPEGs of some that would.
        other_pictures: JPEGs of some that would not, which a merge would include.
        is_same: Whether so many would that it is probably the same thing, and worth merging.
    """

    class_id: int
    name: str
    taken: int
    total: int
    pictures: Sequence[bytes] = ()
    other_pictures: Sequence[bytes] = ()
    is_same: bool = False


@dataclass(frozen=True)
class Preview:
    """What a teach request would do.

    Attributes:
        affected: What else would take the name, the most affected first.
        nearest_id, nearest_name: The named or known class that is most like it, or −1 and "".
        accuracy: From 0 to 1, how well held-out examples of the two are told apart. It is None
            if they have too few examples to tell.
        verdict: A sentence on whether it can be told from that class.
        is_warning: Whether it cannot.
    """

    affected: Sequence[Affected] = ()
    nearest_id: int = UNKNOWN_ID
    nearest_name: str = ""
    accuracy: float | None = None
    verdict: str = ""
    is_warning: bool = False


@dataclass(frozen=True)
class Example:
    """One stored view of a class.

    Attributes:
        example_id: Unique within the class, and below 2**53.
        role: A person gave it (`taught`), the learner added it (`learned`), or a person said that
            it is not of this class (`rejected`).
        picture: A JPEG, or empty.
    """

    example_id: int
    role: Literal["taught", "learned", "rejected"]
    picture: bytes


@dataclass(frozen=True)
class Examples:
    """The `count` of a class's examples, and some or all of them. The taught ones come first."""

    count: int
    examples: Sequence[Example]


@dataclass(frozen=True)
class Overview:
    """What an operator has set that the `classes` topic does not carry.

    Attributes:
        ignored: The ids of the ignored classes.
        undo: What each action that can be undone did, the newest first.
        class_list: The names of the known classes in use.
        is_list_editable: Whether the profile finds classes by name.
        is_list_saved: Whether `class_list` is the one that the state file has.
        names: Those that are taken: `class_list`, and the names that people have given.
        state: A running agent's state file, on its manager's machine.
    """

    ignored: Sequence[int] = ()
    undo: Sequence[str] = ()
    class_list: Sequence[str] = ()
    is_list_editable: bool = False
    is_list_saved: bool = False
    names: Sequence[str] = ()
    state: str = ""

    @classmethod
    def of(cls, memory: Memory, is_list_editable: bool) -> "Overview":
        undo, names = [step.text for step in reversed(memory.history)], memory.known_names()
        is_saved = set(memory.class_list) == set(names)
        taken = [*names, *(record.name for record in memory.discovered() if record.named)]
        return cls(memory.ignored_ids(), undo, names, is_list_editable, is_saved, taken)


@dataclass(frozen=True)
class AdminResult:
    """The outcome of a request whose change has been saved.

    Attributes:
        message: What was done, for the operator.
        class_ids: The classes that were taught or imported.
        model_version: The version of the model that has the change.
        warning: What the operator should know of it, or "". `message` says it too.
    """

    message: str
    class_ids: Sequence[int] = ()
    model_version: int = 0
    warning: str = ""

    @classmethod
    def of(cls, events: Sequence[Event], memory: Memory) -> "AdminResult":
        class_ids = [
            e.record.class_id for e in events if e.change in (Change.TAUGHT, Change.IMPORTED)
        ]
        return cls("; ".join(map(str, events)), class_ids, memory.version)


class ClassAdmin(Protocol):
    """An operator's requests, to a running agent or to a state file.

    A refused request raises an OwlError, and changes nothing.
    """

    def overview(self) -> Overview: ...

    def examples(self, class_id: int, limit: int = 0) -> Examples:
        """A class's examples, or for −1 the sightings that wait for a class. 0 is no limit."""

    def capture(self, source: ViewSource) -> Capture: ...

    def preview(self, teaching: TeachRequest) -> Preview:
        """What `teach` would do. It changes nothing."""

    def teach(self, teaching: TeachRequest) -> AdminResult: ...

    def reject(self, class_id: int, source: ViewSource) -> AdminResult:
        """Says that these views are not of this class, which may be a known one."""

    def remove_example(self, class_id: int, example_id: int) -> AdminResult: ...

    def ignore(self, class_id: int, on: bool = True) -> AdminResult:
        """Stops reporting, learning and mapping a discovered class, or starts again."""

    def ignore_views(self, source: ViewSource) -> AdminResult:
        """Creates an ignored class of these views, whatever they are labelled now."""

    def rename(self, class_id: int, name: str) -> AdminResult: ...

    def merge(self, class_ids: Sequence[int], into: int) -> AdminResult: ...

    def forget(self, class_id: int) -> AdminResult:
        """Erases a class for good. Nothing that came before can be undone afterwards."""

    def undo(self, expected: str = "") -> AdminResult:
        """Undoes the newest action. It is refused if that is not `expected`, from `overview`."""

    def set_class_list(self, names: Sequence[str]) -> AdminResult:
        """Sets the known classes, and saves the list. No names restore the profile's own."""

    def export(self, class_ids: Sequence[int]) -> bytes: ...

    def export_coco(self, class_ids: Sequence[int]) -> bytes: ...

    def import_classes(self, data: bytes) -> AdminResult: ...

    def find_objects(self, query: Query) -> Found: ...

    def clear_objects(self) -> AdminResult: ...

    def enable(self, on: bool) -> AdminResult:
        """Pauses or resumes all work."""

    def enable_learning(self, on: bool) -> AdminResult: ...
