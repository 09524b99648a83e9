"""`Perception`: labels pictures, learns from them and is taught, in the caller's own process."""

import logging
import os
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from numpy.typing import ArrayLike

from owl_ros.errors import DataError, RequestError, StateError
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.names import caseless
from owl_ros.learning.memory.records import Status
from owl_ros.perception import inputs
from owl_ros.perception.inputs import Picture
from owl_ros.perception.results import ClassInfo, Label, MappedObject
from owl_ros.perception.views import LabelViews
from owl_ros.pipeline.admin.requests import Preview, TeachRequest, ViewSource
from owl_ros.pipeline.admin.session_admin import SessionAdmin
from owl_ros.pipeline.map import search
from owl_ros.pipeline.map.geometry import FrameGeometry
from owl_ros.pipeline.map.listing import Query
from owl_ros.pipeline.offline import Pipeline, refuse_ros_settings
from owl_ros.sources.folder import RATE
from owl_ros.sources.frame import Frame
from owl_ros.storage import locations

ClassKey = int | str | Label | ClassInfo | MappedObject  # An id, a name, or what has a `class_id`
Examples = Picture | Label | Iterable[Picture] | Iterable[Label]

_warn = logging.getLogger("owl_ros").warning


class Perception:
    """The agent without ROS: it runs the nodes' pipeline, and keeps the same state file.

    Use it in a `with` block, or `close` it. Threads may share it, and then take turns. Whatever is
    refused raises an `OwlError` that names the cause. Warnings go to the logger `owl_ros`.

    Args:
        settings: The launch arguments, such as `mode`, `classes`, `profile` and `state`, with the
            same defaults. None is the default too. Without `state`, the memory starts empty and no
            file is written.
    """

    def __init__(self, **settings: Any) -> None:
        values = {name: value for name, value in settings.items() if value is not None}
        refuse_ros_settings(settings)
        if values.get("map_frame") or values.get("mask_source") == "depth":
            values.setdefault("depth_topic", "depth")  # To the other settings, this means depth.
        self._pipeline = pipeline = Pipeline(values, _warn, FrameGeometry)
        self._close = weakref.finalize(self, pipeline.close)  # At the latest when Python exits
        self._views = LabelViews(pipeline.settings.robot)
        self._admin = SessionAdmin(pipeline.session, pipeline.profile, self._views.picked)
        self._lock = threading.RLock()
        self._last_stamp, self._frames_since = 0, 0  # The last stamp that was given, in nanoseconds

    def label(
        self,
        picture: Picture,
        stamp: float | None = None,
        depth: ArrayLike | None = None,
        intrinsics: ArrayLike | None = None,
        pose: ArrayLike | None = None,
        learn: bool = True,
    ) -> list[Label]:
        """Labels a picture, and then learns from it.

        The pictures are the frames of one camera: objects are tracked from each to the next. The
        exception is a picture with `learn=False` and without a stamp or a pose. It is labelled by
        itself, whatever came before.

        Args:
            picture: (height, width, 3) uint8 RGB, a PIL image, or the path of a file.
            stamp: When it was taken, in seconds. The default is 1/30 s after the last frame.
            depth: (rows, columns) uint16 millimetres or float metres, aligned to the picture, at
                any resolution. 0 and NaN are no measurement.
            intrinsics: (fx, fy, cx, cy) or the 3×3 matrix K, in the picture's pixels.
            pose: (4, 4) from the camera's optical frame to `map_frame`, in metres.
            learn: If False, the classes and the map stay as they are.
        """
        with self._using() as pipeline:
            pixels = inputs.to_pixels(picture)
            metres = None if depth is None else inputs.to_depth(depth, intrinsics, pixels.shape)
            if pose is not None:
                pose = inputs.to_pose(pose)
                self._require_map("a pose")
            if not learn and stamp is None and pose is None:
                result = pipeline.label_photo(Frame(pixels, 0, 0, "", depth=metres))
                return self._views.labels(result, is_photo=True)
            nanoseconds = self._next_stamp(stamp)
            if learn and pipeline.session.fault:
                pipeline.session.save()  # It raises again, unless the disk has recovered.
            frame = Frame(pixels, nanoseconds, nanoseconds, "", depth=metres, pose=pose)
            return self._views.labels(pipeline.step(frame, learn), is_photo=False)

    # Teaching

    def teach(self, name: str, examples: Examples, add: bool = False) -> ClassInfo:
        """Creates a class with this name, or with `add` gives more examples to the one that has it.

        Args:
            examples: One or several pictures of one object each, or folders of them. Or else one
                or several labels from `label`, each of which stands for the views of its track.
        """
        with self._editing():
            result = self._admin.teach(TeachRequest(_text(name), self._source(examples), add))
            if result.warning:
                _warn(result.warning)
            return self._info(name)

    def preview(self, name: str, examples: Examples, add: bool = False) -> Preview:
        """What `teach` would do: what else would take the name, and what it is confused with."""
        with self._using():
            return self._admin.preview(TeachRequest(_text(name), self._source(examples), add))

    def rename(self, which: ClassKey, name: str) -> ClassInfo:
        """Names a discovered class. The learner then never merges, splits or retires it."""
        with self._editing():
            self._admin.rename(class_id := self._id(which), _text(name))
            return self._info(class_id)

    def merge(self, which: ClassKey | Iterable[ClassKey], into: ClassKey) -> ClassInfo:
        """Merges one or several discovered classes into another, which keeps its id."""
        with self._editing():
            several = (
                which if isinstance(which, Iterable) and not isinstance(which, str) else [which]
            )
            self._admin.merge(list(map(self._id, several)), class_id := self._id(into))
            return self._info(class_id)

    def ignore(self, which: ClassKey, on: bool = True) -> None:
        """Stops reporting, learning and mapping a discovered class, or starts again.

        For an unknown label, it creates an ignored class of the views of its track.
        """
        with self._editing():
            if on and isinstance(which, Label) and which.kind == "unknown":
                self._admin.ignore_views(self._source(which))
            else:
                self._admin.ignore(self._id(which), on)

    def forget(self, which: ClassKey) -> None:
        """Erases a discovered class for good. Neither this nor an earlier edit can be undone."""
        with self._editing():
            self._admin.forget(self._id(which))

    def undo(self) -> str:
        """Undoes the newest edit, and says what that was."""
        with self._editing():
            return self._admin.undo().message

    # The memory

    def classes(self, include_ended: bool = False) -> list[ClassInfo]:
        """The known and discovered classes by id. Ended ones were merged, retired or forgotten."""
        with self._using():
            records = (record for _, record in sorted(self._memory.classes.items()))
            return [ClassInfo.of(r) for r in records if include_ended or r.status is Status.ACTIVE]

    def objects(self, include_gone: bool = False) -> list[MappedObject]:
        """The objects of the map, by `object_id`."""
        with self._using():
            return sorted(self._search("", include_gone), key=lambda each: each.object_id)

    def find(self, text: str, include_gone: bool = False) -> list[MappedObject]:
        """The same objects, best match first, for a name or a short description in English.

        It first indexes each new object's picture, which takes 0.5 s of one core.
        """
        with self._using() as pipeline:
            if not _text(text).strip():
                raise DataError("the text to find is empty")
            if pipeline.session.namer:
                search.describe_all(self._memory, pipeline.session.namer)
            return self._search(text, include_gone)

    def save(self) -> None:
        """Writes the state file now. `close`, each edit and each new class do so by themselves."""
        with self._using() as pipeline:
            if not pipeline.state:
                raise StateError("there is no file to save to. Pass state= to Perception.")
            pipeline.session.save()

    def close(self) -> None:
        """Saves and releases the state file, and frees the networks. It may be called again."""
        with self._lock:
            if self._close.alive:
                del self._pipeline, self._admin
                self._close()

    def __enter__(self) -> "Perception":
        with self._using():
            return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _using(self) -> Iterator[Pipeline]:
        with self._lock:
            if not self._close.alive:
                raise RequestError("this Perception is closed. Make a new one.")
            try:
                yield self._pipeline
            except StateError:  # A failed save has rolled the memory back.
                self._pipeline.catch_up()
                raise

    @contextmanager
    def _editing(self) -> Iterator[None]:
        """Makes an edit govern the very next label, here and when the nodes start on this file."""
        with self._using() as pipeline:
            yield
            self._admin.events.clear()
            pipeline.catch_up()
            if pipeline.state:
                locations.model_cache(pipeline.state).unlink(missing_ok=True)

    @property
    def _memory(self) -> Memory:
        return self._pipeline.session.memory

    def _next_stamp(self, seconds: float | None) -> int:
        """The given stamp in nanoseconds. Without one, frames are stamped as a folder's are."""
        if seconds is not None:
            self._last_stamp, self._frames_since = inputs.to_stamp(seconds), 0
        self._frames_since += 1
        return self._last_stamp + round((self._frames_since - 1) * 10**9 / RATE)

    def _source(self, examples: Any) -> ViewSource:
        is_one = isinstance(examples, str | bytes | os.PathLike) or not isinstance(
            examples, Iterable
        )
        is_one = is_one or getattr(examples, "ndim", 4) != 4  # An array, unless it is a batch
        if not (items := [examples] if is_one else list(examples)):
            raise DataError("there are no examples to teach from")
        labels = [item for item in items if isinstance(item, Label)]
        if not labels:
            return ViewSource(inputs.to_photos(items))
        if len(labels) < len(items):
            raise DataError("give pictures or labels, not both. Teach the others with add=True.")
        self._views.pick(labels)
        return ViewSource()

    def _id(self, which: ClassKey) -> int:
        if isinstance(which, str):
            for record in self._memory.classes.values():
                if record.status is Status.ACTIVE and caseless(record.name) == caseless(which):
                    return record.class_id
            raise RequestError(f'there is no class called "{which}"')
        class_id = getattr(which, "class_id", which)
        if not isinstance(class_id, Integral):
            raise DataError(f"a class is given by its id, its name or a label, not by {which!r}")
        if class_id == -1:
            raise RequestError("what is unknown has no class. `teach` creates one from its label.")
        return int(class_id)

    def _info(self, which: ClassKey) -> ClassInfo:
        return ClassInfo.of(self._memory.classes[self._id(which)])

    def _require_map(self, what: str) -> None:
        if not self._pipeline.settings.map_frame:
            raise DataError(f"{what} needs an object map. Pass map_frame= to Perception.")

    def _search(self, text: str, include_gone: bool) -> list[MappedObject]:
        if not self._memory.map_key.frame:  # A state file may have a map from an earlier run.
            self._require_map("a list of objects")
        found = self._admin.find_objects(Query(text, include_gone=include_gone))
        pairs = zip(found.objects, found.scores, strict=True)
        return [MappedObject(**each.to_json(), score=round(score, 4)) for each, score in pairs]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise DataError(
            f"a name or a text must be a string, and is of the type {type(value).__name__}"
        )
    return value
