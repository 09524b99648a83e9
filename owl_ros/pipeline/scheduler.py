"""Answers each camera's frames: with the network's result where it can, else with a carried one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from owl_ros.arrays import Array
from owl_ros.vision.extractor import Extractor, Outputs
from owl_ros.vision.frames.extractor import FrameExtractor
from owl_ros.vision.keyframes.propagation import Keyframe, KeyframePropagator
from owl_ros.vision.regions import Regions

# Seconds between key frames, in frames and in objects mode, unless a setting says otherwise
_STEPPED_GAPS = (0.1, 0.5)  # In a changing scene, where the network's speed must not decide
_STILL_GAPS = (1.5, 10.0)  # A track of whole frames ends after 2 s.
_MOST_PASSES = 3  # For which a changing scene gets a carried result, and one for each other camera


@dataclass(eq=False)
class Shot:
    """A decoded frame."""

    camera: str
    stamp: int
    pixels: Array
    header: Any = None
    urgent: bool = False  # The network is too slow for it to wait for.
    pass_seconds: float = math.inf  # The network's time lately, at its best
    inputs: Sequence[Array] = ()  # If they have been prepared ahead
    answered: bool = field(default=False, init=False)
    key: Keyframe | None = field(default=None, init=False)
    regions: Regions | None = field(default=None, init=False)  # If they have been found ahead


Answer = Callable[[Shot, Regions, bool], None]  # The last is whether the frame has had its labels.


class KeyframeScheduler:
    """It has no threads and no clock. `start` begins a pass of the network, and `finish` ends it.

    A camera's frames are answered in order. One that can be neither run nor carried is skipped
    when the next arrives. A key frame that was answered with a carried result is given to `answer`
    again, as late, when its own is there: only that is evidence.
    """

    def __init__(
        self,
        extractor: Extractor,
        stepped: bool,
        start: Callable[[Sequence[Shot]], None],
        answer: Answer,
    ) -> None:
        """It is `stepped` if every frame waits for the one before, as in lock step."""
        self.skipped = 0
        self._extractor, self._stepped = extractor, stepped
        self._start, self._answer = start, answer
        self._finds_objects = not isinstance(extractor, FrameExtractor)
        self._propagators: dict[str, KeyframePropagator] = {}
        self._newest: dict[str, Shot] = {}
        self._queue: dict[str, None] = {}  # The cameras that want the network, in turn
        self._running: list[Shot] = []

    @property
    def carries(self) -> bool:
        chosen = self._extractor.settings.key_frames
        return not self._stepped if chosen == "auto" else chosen == "true"

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def offer(self, shot: Shot) -> None:
        camera = shot.camera
        if (last := self._newest.get(camera)) and not (last.answered or last.key):
            self.skipped += 1
        self._newest[camera] = shot
        if camera not in self._propagators:
            self._propagators[camera] = KeyframePropagator(self._finds_objects)
        if self.carries:
            self._propagators[camera].see(shot.pixels, shot.stamp)
        if not self.carries or self._propagators[camera].wants_key(*self._gaps()):
            self._queue[camera] = None
        else:
            self._queue.pop(camera, None)
        self._dispatch()
        self._carry(shot)

    def find_regions(self, shot: Shot, outputs: Outputs) -> Regions:
        """A running shot's regions. The network's thread may call this before `finish`."""
        assert shot.key
        if shot.regions is None:
            warp = shot.key.since_last if self.carries else None
            arguments = (shot.pixels, outputs, shot.stamp, shot.camera, warp)
            shot.regions = self._extractor.regions(*arguments)
        return shot.regions

    def finish(self, outputs: Sequence[Outputs] | None) -> None:
        """With None if the pass failed."""
        shots, self._running = self._running, []
        # For an answered frame, the next one is the better key frame: it is fresher.
        if any(not self._newest[camera].answered for camera in self._queue):
            self._dispatch()
        try:
            for shot, own in zip(shots, outputs or (), strict=False):
                self._land(shot, own)
        finally:
            for shot in shots:
                if shot.key and shot.key.regions is None:
                    self._propagators[shot.camera].forget()
        for shot in shots:
            self._carry(self._newest[shot.camera])

    def forget(self) -> None:
        """After a change of settings or queries, which must govern the next frame."""
        for propagator in self._propagators.values():
            propagator.forget()

    def _land(self, shot: Shot, outputs: Outputs) -> None:
        assert shot.key
        regions = self.find_regions(shot, outputs)
        self._propagators[shot.camera].land(shot.key, regions)
        late, shot.answered = shot.answered, True
        self._answer(shot, regions, late)

    def _dispatch(self) -> None:
        if self._running or not self._queue:
            return
        for camera in list(self._queue)[: self._extractor.sessions[0].batch]:
            del self._queue[camera]
            self._running.append(shot := self._newest[camera])
            shot.key = self._propagators[camera].start()
        self._start(self._running)

    def _carry(self, shot: Shot) -> None:
        ahead = [s for s in self._running if s.camera == shot.camera and s is not shot]
        awaits_own = (shot.key or shot.camera in self._queue) and (self._stepped or not shot.urgent)
        if shot.answered or awaits_own or not self.carries or not all(s.answered for s in ahead):
            return
        propagator = self._propagators[shot.camera]
        if self._running and propagator.staleness() > self._stalest(shot):
            return  # The network is overdue. Its result, or the next frame, is about to come.
        if (regions := propagator.carry()) is not None:
            shot.answered = True
            self._answer(shot, regions, False)
        elif not shot.key and not ahead:  # The result that it counted on has been forgotten.
            self._queue[shot.camera] = None
            self._dispatch()

    def _stalest(self, shot: Shot) -> float:
        turns = math.ceil(len(self._propagators) / self._extractor.sessions[0].batch)
        return (_MOST_PASSES + turns - 1) * shot.pass_seconds + self._gaps()[0]

    def _gaps(self) -> tuple[float, float]:
        settings, mode = self._extractor.settings, self._finds_objects
        least = settings.key_interval or (_STEPPED_GAPS[mode] if self._stepped else 0.0)
        return least, settings.still_interval or _STILL_GAPS[mode]
