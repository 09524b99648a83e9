"""Keeps the recent TF tree, and gives the pose of one frame in another at an image's stamp.

Messages are duck-typed, so both rclpy's and rosbags' work. Stamps are in nanoseconds.
"""

import math
import struct
import sys
import threading
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import scipy  # It loads each of its packages at the first use.

from owl_ros.arrays import Array
from owl_ros.errors import TransformError
from owl_ros.vision.image.decoding import stamp_of

_MAX_LISTED = 20  # Frames that an error lists
_MAX_VALUE = 1e9  # Metres. A larger coordinate is as broken as an infinite one.
_STAMP = attrgetter("stamp")


@dataclass(frozen=True)
class Constants:
    """How far the samples of a link are trusted, and how many are kept. Set by hand.

    Attributes:
        hold: The seconds for which a sample stands in for a pose that cannot be interpolated.
        max_gap: The most seconds between two samples that are interpolated, and for which a
            localiser's correction is held. It allows for a localiser at 1 Hz.
        max_shift, max_turn: The metres and degrees by which a correction may have moved the camera
            lately, if it is to be held.
        max_disorder: The seconds by which a sample may be older than the link's newest. An older
            one means that time has gone back.
        history: The seconds of samples that a link keeps.
        max_samples: For one link.
        max_links: Beyond these, the dynamic link that has been silent for longest is dropped.
    """

    hold: float = 0.05
    max_gap: float = 1.5
    max_shift: float = 0.1
    max_turn: float = 3.0
    max_disorder: float = 2.0
    history: float = 30.0
    max_samples: int = 5000
    max_links: int = 500


C = Constants()


class MissingTransform(TransformError):
    """A transform has not arrived. It may only be late, so waiting can help."""


class _Sample(NamedTuple):
    """A frame's pose in its parent.

    Attributes:
        pose: x, y, z in metres and a quaternion x, y, z, w, packed as seven float64 to save memory.
    """

    stamp: int
    parent: str
    pose: bytes


@dataclass
class _Link:
    """The history of one frame's pose.

    Attributes:
        samples: By stamp, and never empty once it is in the buffer. A static link has one.
        updated: The number of the last message that had a sample.
        restart: The number and the stamp of the last message that took time back.
    """

    child: str
    is_static: bool
    samples: list[_Sample] = field(default_factory=list)
    updated: int = 0
    restart: tuple[int, int] = (0, 0)

    def add(self, sample: _Sample, number: int) -> None:
        samples, self.updated = self.samples, number
        if self.is_static:
            samples.clear()
        elif samples and samples[-1].stamp - sample.stamp > C.max_disorder * 1e9:
            samples.clear()
            self.restart = number, sample.stamp
        if not samples or sample.stamp > samples[-1].stamp:
            samples.append(sample)
        else:
            index = bisect_left(samples, sample.stamp, key=_STAMP)
            samples[index : index + (samples[index].stamp == sample.stamp)] = [sample]
        oldest = samples[-1].stamp - round(C.history * 1e9)
        while samples[0].stamp < oldest or len(samples) > C.max_samples:
            del samples[0]

    def at(self, stamp: int) -> _Sample:
        """The last sample up to `stamp`, or else the first of all."""
        return self.samples[max(bisect_right(self.samples, stamp, key=_STAMP) - 1, 0)]

    def name(self, sample: _Sample) -> str:
        return f"the transform {sample.parent} -> {self.child}"

    def pose(self, stamp: int, hold: bool, odometry: Array | None) -> Array:
        """The (4, 4) pose in the parent.

        Args:
            hold: Whether the newest sample may stand in for a later one.
            odometry: The (4, 4) pose of the chain's end in this frame, if a dynamic link leads to
                it. Only then can this link be a localiser's correction.
        """
        index = bisect_right(self.samples, stamp, key=_STAMP)
        before = self.samples[max(index - 1, 0)]
        after = self.samples[min(index, len(self.samples) - 1)]
        if self.is_static or before.stamp == stamp:
            return self._matrix(before)
        if 0 < after.stamp - before.stamp <= C.max_gap * 1e9:
            if before.parent != after.parent:
                return self._matrix(before)
            fraction = (stamp - before.stamp) / (after.stamp - before.stamp)
            return _interpolate(self._matrix(before), self._matrix(after), fraction)

        age = (stamp - before.stamp) / 1e9
        is_near, is_newest = abs(age) <= C.max_gap, index == len(self.samples)
        if hold or not is_newest:
            if abs(age) <= C.hold:
                return self._matrix(before)
            if is_near and age > 0 and self._is_steady(before, stamp, odometry):
                return self._matrix(before)
        error = MissingTransform if is_near and before is after else TransformError
        advice = "Check its publisher, and that it shares the camera's clock (use_sim_time)."
        if age < 0:
            raise error(f"{self.name(before)} begins {-age:.2f} s after the image. {advice}")
        raise error(f"{self.name(before)} is stale: {age:.2f} s older than the image. {advice}")

    def _is_steady(self, last: _Sample, stamp: int, odometry: Array | None) -> bool:
        """Whether it is a correction that barely moved for as long as `last` would be held."""
        if odometry is None:
            return False
        earlier = self.at(last.stamp - (stamp - last.stamp))
        change = _inverse(self._matrix(earlier) @ odometry) @ self._matrix(last) @ odometry
        turn = math.degrees(
            scipy.spatial.transform.Rotation.from_matrix(change[:3, :3]).magnitude()
        )
        return math.hypot(*change[:3, 3]) <= C.max_shift and turn <= C.max_turn

    def _matrix(self, sample: _Sample) -> Array:
        values = np.frombuffer(sample.pose).copy()
        if not (np.abs(values) < _MAX_VALUE).all():
            raise TransformError(f"{self.name(sample)} is NaN or infinite. Check its publisher.")
        if math.hypot(*values[3:]) < 1e-6:
            raise TransformError(
                f"{self.name(sample)} has a zero quaternion. For no rotation, set its w to 1."
            )
        return _rigid(
            scipy.spatial.transform.Rotation.from_quat(values[3:]).as_matrix(), values[:3]
        )


class TransformBuffer:
    """The links of a TF tree, each with its recent history. Any thread may add or look up.

    It departs from tf2 in three ways. It does not interpolate across a long gap. A broken sample
    spoils the poses around it, where tf2 skips it. And it holds a sample briefly, or for longer if
    it is a steady correction above live odometry, as map -> odom is.
    """

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}  # By child, the one that was updated last at the end
        self._messages = 0
        self._lock = threading.Lock()

    def add_message(self, message: Any, is_static: bool) -> None:
        """Stores a TFMessage. Like tf2, it ignores a transform that does not name two frames."""
        with self._lock:
            self._messages += 1
            for stamped in message.transforms:
                parent = sys.intern(stamped.header.frame_id.lstrip("/"))
                child = stamped.child_frame_id.lstrip("/")
                if parent and child and parent != child:
                    t, q = stamped.transform.translation, stamped.transform.rotation
                    pose = struct.pack("7d", t.x, t.y, t.z, q.x, q.y, q.z, q.w)
                    sample = _Sample(stamp_of(stamped), parent, pose)
                    self._link(child, is_static).add(sample, self._messages)

    def lookup(self, target: str, source: str, stamp: int, hold: bool = True) -> Array:
        """The (4, 4) float64 matrix that takes points of `source` to `target` at `stamp`.

        Args:
            source: The image's frame.
            hold: Whether a link's newest sample may stand in for a later one. Without that, newer
                samples do not change the result.

        Raises:
            MissingTransform: A transform has not arrived, and may be on its way.
            TransformError: The tree is broken or stale at this stamp.
        """
        target, source = target.lstrip("/"), source.lstrip("/")
        if not source:
            raise TransformError("the image has no frame_id. Set one in the camera's driver.")
        with self._lock:
            up, down = self._ancestors(source, stamp), self._ancestors(target, stamp)
            common = next((frame for frame in up if frame in down), None)
            if common is None:
                raise MissingTransform(self._why_unconnected(down, up))
            rising = [self._links[frame] for frame in up[: up.index(common)]]
            falling = [self._links[frame] for frame in down[: down.index(common)]]
            _check_restarts(rising + falling)
            return _inverse(_compose(falling, stamp, hold)) @ _compose(rising, stamp, hold)

    def _link(self, child: str, is_static: bool) -> _Link:
        """The link to add a sample to. One that changes between static and dynamic starts anew."""
        link = self._links.pop(child, None)
        if link is None or link.is_static != is_static:
            link = _Link(child, is_static)
        if len(self._links) >= C.max_links:
            del self._links[min(self._links.values(), key=attrgetter("is_static")).child]
        self._links[child] = link
        return link

    def _ancestors(self, frame: str, stamp: int) -> list[str]:
        """The frames from `frame` up to its root."""
        frames = [frame]
        while link := self._links.get(frames[-1]):
            if (parent := link.at(stamp).parent) in frames:
                loop = " -> ".join([parent, *reversed(frames[frames.index(parent) :])])
                raise TransformError(f"TF has a loop: {loop}. Stop publishing one of these links.")
            frames.append(parent)
        return frames

    def _why_unconnected(self, target: list[str], source: list[str]) -> str:
        """Explains why two frames, each given with its ancestors, have none in common."""
        if not self._links:
            return (
                "no transform has come on /tf or /tf_static. "
                "Start the localiser, or record both topics in the bag."
            )
        frames = {*self._links, *(link.samples[-1].parent for link in self._links.values())}
        silence = all(link.is_static for link in self._links.values())
        note = " Nothing has come on /tf." if silence else ""
        for (frame, *ancestors), advice in (
            (target, "Start the localiser, or set map_frame to"),
            (source, "Publish the camera's pose in"),
        ):
            if not ancestors and frame not in frames:
                listing = ", ".join(sorted(frames)[:_MAX_LISTED])
                more = f" and {len(frames) - _MAX_LISTED} more" * (len(frames) > _MAX_LISTED)
                return f"TF has no frame {frame!r}.{note} {advice} one of: {listing}{more}"
        return (
            f"{target[0]!r} and {source[0]!r} are in unconnected TF trees, with the roots "
            f"{target[-1]!r} and {source[-1]!r}.{note} Publish the transform that joins them."
        )


def _check_restarts(links: list[_Link]) -> None:
    """Refuses a link whose samples are all from before another's time went back."""
    number, stamp = max((link.restart for link in links), default=(0, 0))
    for link in links:
        is_ahead = not link.is_static and link.samples[-1].stamp - stamp > C.max_disorder * 1e9
        if is_ahead and link.updated < number:
            raise MissingTransform(
                f"{link.name(link.samples[-1])} has not come since time went back. "
                "Restart its publisher."
            )


def _compose(links: list[_Link], stamp: int, hold: bool) -> Array:
    """The (4, 4) pose of the first link's frame in the last link's parent."""
    pose, has_odometry = np.eye(4), False
    for link in links:
        pose = link.pose(stamp, hold, pose if has_odometry else None) @ pose
        has_odometry |= not link.is_static
    return pose


def _interpolate(first: Array, second: Array, fraction: float) -> Array:
    """The (4, 4) pose between two: along a straight line, and turning the shorter way (slerp)."""
    turn = scipy.spatial.transform.Rotation.from_matrix(
        first[:3, :3].T @ second[:3, :3]
    ).as_rotvec()
    rotation = (
        first[:3, :3] @ scipy.spatial.transform.Rotation.from_rotvec(fraction * turn).as_matrix()
    )
    return _rigid(rotation, first[:3, 3] + fraction * (second[:3, 3] - first[:3, 3]))


def _inverse(pose: Array) -> Array:
    return _rigid(pose[:3, :3].T, -pose[:3, :3].T @ pose[:3, 3])


def _rigid(rotation: Array, translation: Array) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, translation
    return pose
