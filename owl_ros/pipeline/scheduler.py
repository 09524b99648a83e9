"""Decides which frames the networks run on, and which get a propagated result."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from owl_ros.vision.extractor import CameraFrame, Extractor
from owl_ros.vision.keyframes.keyframe import Keyframe
from owl_ros.vision.keyframes.propagation import KeyframePropagator
from owl_ros.vision.regions import Regions


@dataclass(frozen=True)
class Constants:
    """Set by hand. Each pair is for frames mode and for objects mode, in seconds.

    Attributes:
        lock_step_intervals: The default `key_interval` in lock step. Each frame then waits for the
            one before, and the choice of key frames must not depend on the network's speed.
        still_intervals: The default `still_interval`.
        max_passes: While a pass runs in a changing scene, a result is propagated for this many
            pass times, plus `key_interval`. Each further batch of cameras adds one.
        hurried_distance: A key frame is hurried if the network is what limits the key frames, and
            since the last one the scene has been cut, or has moved by this fraction of the frame.
    """

    lock_step_intervals: tuple[float, float] = (0.1, 0.5)
    still_intervals: tuple[float, float] = (1.5, 10.0)
    max_passes: int = 3
    hurried_distance: float = 0.08


C = Constants()


class Pass(NamedTuple):
    """Tells the caller to run `Extractor.extract` on these key frames, and then to `finish`."""

    frames: list[CameraFrame]


class Result(NamedTuple):
    """Tells the caller to publish these regions.

    A result `is_late` if its frame has had propagated labels already. It is then only evidence.
    """

    frame: CameraFrame
    regions: Regions
    is_late: bool


@dataclass(eq=False)
class _Entry:
    """A frame, with the arguments of `add` and how far it has got."""

    frame: CameraFrame
    is_urgent: bool
    pass_seconds: float
    is_published: bool = False
    keyframe: Keyframe | None = None


class KeyframeScheduler:
    """A state machine without threads or a clock, which turns events into actions.

    The events are `add`, for a new frame, and `finish`, for the end of a pass. Each yields what the
    caller must do, most urgent first. One pass runs at a time, and the cameras take turns. Each
    camera's results come in the order of its frames. Only `step` runs the extractor.

    Args:
        measure: Adds what depth gives to each result. It gets a key frame's before that is
            propagated, so the masks that it adds move with their boxes.

    Attributes:
        skipped: How many frames a newer one replaced before they were published or run.
    """

    def __init__(
        self,
        extractor: Extractor,
        lock_step: bool,
        measure: Callable[[CameraFrame, Regions], Regions] = lambda _, regions: regions,
    ) -> None:
        self.skipped, self._measure = 0, measure
        self._extractor, self._lock_step = extractor, lock_step
        self._batch = extractor.sessions[0].batch
        self._propagators: dict[str, KeyframePropagator] = {}  # By camera
        self._newest: dict[str, _Entry] = {}  # By camera
        self._queue: dict[str, None] = {}  # The cameras that wait for the network, in order
        self._running: list[_Entry] = []

    @property
    def propagates(self) -> bool:
        """Whether frames between key frames get results. If not, every frame is a key frame."""
        setting = self._extractor.settings.key_frames
        return not self._lock_step if setting == "auto" else setting == "true"

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def add(
        self, frame: CameraFrame, is_urgent: bool = False, pass_seconds: float = math.inf
    ) -> Iterator[Pass | Result]:
        """Takes a camera's newest frame.

        Args:
            is_urgent: The network is slower than this camera, so even a key frame should get a
                propagated result at once.
            pass_seconds: The time of a recent pass, by which a result's age is judged.
        """
        camera = frame.camera
        if (last := self._newest.get(camera)) and not (last.is_published or last.keyframe):
            self.skipped += 1
        self._newest[camera] = entry = _Entry(frame, is_urgent, pass_seconds)
        if camera not in self._propagators:
            self._propagators[camera] = KeyframePropagator(self._extractor.finds_objects)
        if self.propagates:
            self._propagators[camera].add_frame(frame.pixels, frame.stamp)
        if not self.propagates or self._propagators[camera].needs_keyframe(*self._intervals()):
            self._queue[camera] = None
        else:
            self._queue.pop(camera, None)
        yield from self._start_pass()
        yield from self._propagate(entry)

    def finish(self, results: Iterable[Regions]) -> Iterator[Pass | Result]:
        """Takes one `Regions` for each frame of the running pass, or no items if it failed."""
        entries, self._running = self._running, []
        # Start a pass only if a queued frame still has no labels. Else wait for a fresher frame.
        if any(not self._newest[camera].is_published for camera in self._queue):
            yield from self._start_pass()
        try:
            for entry, result in zip(entries, results, strict=False):
                assert entry.keyframe
                regions = self._measure(entry.frame, result)
                self._propagators[entry.frame.camera].set_result(entry.keyframe, regions)
                is_late, entry.is_published = entry.is_published, True
                yield Result(entry.frame, regions, is_late)
        finally:
            for entry in entries:
                if entry.keyframe and entry.keyframe.regions is None:
                    self._propagators[entry.frame.camera].reset()
        for entry in entries:
            yield from self._propagate(self._newest[entry.frame.camera])

    def reset(self) -> None:
        """Stops propagating earlier results, after a change of settings or queries."""
        for propagator in self._propagators.values():
            propagator.reset()

    def step(self, frame: CameraFrame) -> Regions:
        """For a caller without threads: adds a frame, runs any pass, and gives its regions."""
        [action] = self.add(frame)
        if isinstance(action, Pass):
            [action] = self.finish(self._extractor.extract(action.frames))
        assert isinstance(action, Result)
        return action.regions

    def _start_pass(self) -> Iterator[Pass]:
        if self._running or not self._queue:
            return
        frames = []
        for camera in list(self._queue)[: self._batch]:
            del self._queue[camera]
            self._running.append(entry := self._newest[camera])
            entry.keyframe = keyframe = self._propagators[camera].start()
            motion = keyframe.motion if self.propagates else None
            is_behind = entry.is_urgent and self.propagates and not self._intervals()[0]
            is_hurried = is_behind and (not motion or motion.distance > C.hurried_distance)
            frames.append(replace(entry.frame, motion=motion, is_hurried=is_hurried))
        yield Pass(frames)

    def _propagate(self, entry: _Entry) -> Iterator[Pass | Result]:
        """Gives the frame an earlier result, unless it should wait for its own or a fresher one."""
        camera, propagator = entry.frame.camera, self._propagators[entry.frame.camera]
        before = [e for e in self._running if e.frame.camera == camera and e is not entry]
        is_key = entry.keyframe is not None or camera in self._queue  # Running, or about to
        waits_for_own = is_key and (self._lock_step or not entry.is_urgent)
        is_in_order = all(e.is_published for e in before)  # No older frame still needs labels.
        if entry.is_published or waits_for_own or not (self.propagates and is_in_order):
            return
        passes = C.max_passes + math.ceil(len(self._propagators) / self._batch) - 1
        max_age = passes * entry.pass_seconds + self._intervals()[0]
        if self._running and propagator.staleness() > max_age:
            return  # The network is overdue. Its result, or the next frame, is about to come.
        if (regions := propagator.propagate()) is not None:
            entry.is_published = True
            yield Result(entry.frame, self._measure(entry.frame, regions), False)
        elif not entry.keyframe and not before:  # The result that it relied on has been reset.
            self._queue[camera] = None
            yield from self._start_pass()

    def _intervals(self) -> tuple[float, float]:
        """The seconds between key frames in a changing scene, and in a still one."""
        settings, mode = self._extractor.settings, self._extractor.finds_objects
        changing = settings.key_interval or (
            C.lock_step_intervals[mode] if self._lock_step else 0.0
        )
        return changing, settings.still_interval or C.still_intervals[mode]
