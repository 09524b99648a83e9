"""The tracker of frames mode, which groups consecutive frames that show the same thing."""

from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.vision.image.alignment import align


@dataclass(frozen=True)
class Constants:
    """The limits of a track. Set by hand.

    Attributes:
        max_frame_interval: The nanoseconds between two frames above which a track ends. It is long,
            since key frames may be far apart. Up to it, the frames' content decides.
        picture_side: The side, in pixels, of the squares at which frames are compared.
        max_pan: The total shift that ends a track, as a fraction of the frame's side. What was in
            the middle of the frame has then left it.
        min_cosine_to_mean: The cosine that a frame needs to its track's mean embedding. It stops a
            slow change of subject.
    """

    max_frame_interval: int = 15 * 10**9
    picture_side: int = 32
    max_pan: float = 0.5
    min_cosine_to_mean: float = 0.6


C = Constants()


@dataclass(frozen=True)
class FrameSignature:
    """What the tracker compares of a frame.

    Attributes:
        stamp: In nanoseconds.
        embedding: (d,) of unit length.
        picture: (picture_side, picture_side, 3) float32 RGB.
    """

    stamp: int
    embedding: Array
    picture: Array

    @classmethod
    def of(cls, stamp: int, embedding: Array, miniature: Array) -> "FrameSignature":
        picture = cv2.resize(miniature, (C.picture_side,) * 2, interpolation=cv2.INTER_AREA)
        return cls(stamp, unit(embedding), picture)


@dataclass(eq=False)
class _Track:
    """A run of frames. `pan` is its total shift in x and y, in fractions of the frame's sides."""

    track_id: int
    last: FrameSignature
    embedding_sum: Array
    pan: Array

    def try_extend(self, signature: FrameSignature, similarity: float) -> bool:
        """Adds the frame if it continues this track, and returns whether it does."""
        if not 0 <= signature.stamp - self.last.stamp <= C.max_frame_interval:
            return False
        if not signature.embedding @ unit(self.embedding_sum) > C.min_cosine_to_mean:
            return False
        shift, correlation = align(self.last.picture, signature.picture)
        pan = self.pan + shift
        score = min((signature.embedding @ self.last.embedding + correlation) / 2, 1)
        if score <= similarity or abs(pan).max() >= C.max_pan:
            return False
        self.last, self.pan = signature, pan
        self.embedding_sum = self.embedding_sum + signature.embedding
        return True


class FrameTracker:
    """Gives each frame a track id, for any number of cameras.

    A track ends at a cut, after a pan, or when the stamps jump ahead or go back. It resumes after a
    moment of darkness or blur. Two things of one kind can have nearly the same embedding, so the
    pictures must agree too.
    """

    def __init__(self) -> None:
        self._ids = count()
        # By camera: the track of the last clear frame, then that of the last frame
        self._tracks: dict[str, list[_Track]] = {}

    def update(self, camera: str, signature: FrameSignature, clear: bool, similarity: float) -> int:
        """Takes a camera's next key frame, and returns its track id.

        Args:
            clear: Whether the frame is sharp and well exposed.
            similarity: The `track_similarity` setting. To continue a track, the mean of the
                embeddings' cosine and the pictures' correlation must exceed it.
        """
        candidates = self._tracks.get(camera, [])
        track = next((t for t in candidates if t.try_extend(signature, similarity)), None)
        if track is None:
            track_id = next(self._ids) % (2**32 - 1) + 1  # A uint32, and never 0
            track = _Track(track_id, signature, signature.embedding, np.zeros(2))
        self._tracks[camera] = [track] if clear else list(dict.fromkeys([*candidates[:1], track]))
        return track.track_id
