"""Makes video clips from COIL's turntable photos, and runs them through the agent's pipeline."""

import argparse
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import LEARNERS
from owl_ros.pipeline.labeller import Labeller
from owl_ros.pipeline.scheduler import KeyframeScheduler, Pass
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ClassifierSettings, ExtractorSettings, ManagerSettings
from owl_ros.storage.profile import Profile
from owl_ros.training.datasets import place_backbones
from owl_ros.vision.extractor import CameraFrame
from owl_ros.vision.frames.extractor import FrameExtractor
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.runtime.backbone import Backbone

RATE = 30  # Frames a second
TURN = 50  # Degrees a second
ANGLES = range(0, 360, 5)
SPLITS = {"tune": range(1, 31), "report": range(31, 51)}

Clip = tuple[str, Iterable[np.ndarray]]  # A name for the cache, and the frames
_read = cache(read_picture)


def read_arguments(description: str) -> argparse.Namespace:
    """Parses the command line of a benchmark that runs several seeds on one split."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("coil", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--split", choices=SPLITS, default="report")
    parser.add_argument("--seeds", type=int, default=5)
    return parser.parse_args()


def expose(pixels: np.ndarray, gain, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Multiplies the pixels by `gain`, and adds Gaussian noise of `noise` grey levels."""
    grain = rng.standard_normal(pixels.shape, np.float32) * noise
    return np.clip(pixels * gain + grain, 0, 255).astype(np.uint8)


def draw(split: str, seed: int) -> tuple[list[int], list[int]]:
    """Draws ten known objects and ten new ones from a split."""
    objects = np.random.default_rng(seed).permutation(SPLITS[split]).tolist()
    return sorted(objects[:10]), objects[10:20]


class Coil:
    """The COIL data set, with a network that embeds it.

    `root` holds objNN/ANGLE.jpg. The network and the embeddings are cached in `cache_folder`.
    """

    def __init__(self, root: Path, cache_folder: Path, base: Profile | None = None) -> None:
        self._root, self._cache = root, cache_folder
        listing, adapter = cache_folder / "backbones.json", TypeAdapter(list[Backbone])
        if not listing.exists():
            cache_folder.mkdir(parents=True, exist_ok=True)
            listing.write_bytes(adapter.dump_json(place_backbones([], 126, base, cache_folder)))
        self._backbones = adapter.validate_json(listing.read_bytes())
        self._network = self._extractor({})

    def photo(self, thing: int, angle: int) -> np.ndarray:
        return _read(self._root / f"obj{thing:02}/{angle:03}.jpg")

    def photos(self, thing: int) -> Clip:
        """Returns a clip of all 72 photos of an object, unaltered."""
        return f"obj{thing:02}-photos", [self.photo(thing, angle) for angle in ANGLES]

    def visit(self, thing: int, number: int) -> Clip:
        """Returns a clip of an object turning for 2 to 4 s, while brightness and colour drift.

        It shows the photos at 5°, 15°, 25° and so on. `profile` fits on those in between.
        """
        rng = np.random.default_rng([thing, number])
        count = round(rng.uniform(2, 4) * RATE)
        angles = rng.uniform(0, 360) + rng.choice([-1, 1]) * np.arange(count) * TURN / RATE
        light = rng.uniform(0.6, 1.3, (2, 1)) * rng.uniform(0.9, 1.1, (2, 3))
        noise = rng.uniform(2, 8)
        return f"obj{thing:02}-visit{number}", (
            expose(self.photo(thing, int(angle % 360) // 10 * 10 + 5), gain, noise, rng)
            for angle, gain in zip(angles, np.linspace(*light, count), strict=True)
        )

    def embed(self, clip: Clip) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields each frame with a row: its embedding, then the scores of any head."""
        name, frames = clip
        if (file := self._cache / f"{name}.npy").exists():
            yield from zip(frames, np.load(file), strict=True)
            return
        rows = []
        for pixels in frames:
            rows.append(np.hstack([a[0] for a in self._network.embed(pixels) if a is not None]))
            yield pixels, rows[-1]
        np.save(file, rows)

    def rows(self, clip: Clip) -> np.ndarray:
        """Returns the rows that `embed` yields for a clip, as one array."""
        return np.array([row for _, row in self.embed(clip)])

    def profile(self, known: list[int], learner: str = "adaptive") -> Profile:
        """Fits a profile as `owl fit` does, on the unaltered photos at 0°, 10°, 20° and so on."""
        x = np.vstack([self.rows(self.photos(thing))[::2] for thing in known])
        train = Labelled(x, np.repeat([f"obj{thing:02}" for thing in known], len(x) // len(known)))
        examples = Examples.prepare(train, Labelled(x[:0], train.y[:0]), np.random.default_rng(0))
        calibration = LEARNERS[learner].calibrate(Fitting(examples, 0), Variant())
        return Profile(self._cache, self._backbones, examples, {learner: calibration})

    def play(
        self, clips: Iterable[Clip], profile: Profile, every: int = 1, learning=True, **values
    ):
        """Labels and learns from every `every`-th frame of the clips, as `owl label` does.

        Returns each frame's clip number, each frame's class id, and the final memory. `values` are
        extractor settings.
        """
        extractor = self._extractor(values)
        scheduler = KeyframeScheduler(extractor, lock_step=True)
        labeller = Labeller(profile, ClassifierSettings.parse({"never_learn": ""}), print)
        session, labels = LearningSession(profile, ManagerSettings(learning=learning), None), []
        frames = ((n, *pair) for n, clip in enumerate(clips) for pair in self.embed(clip))
        for index, (number, pixels, row) in enumerate(frames):
            if index % every:
                continue
            embedding, scores = np.split(row[None], [profile.width], axis=1)
            outputs = {"embedding": embedding, **({"scores": scores} if scores.size else {})}
            [action] = scheduler.add(frame := CameraFrame(pixels, index * 10**9 // RATE, "camera"))
            if isinstance(action, Pass):  # The cached row stands in for the network.
                [action] = scheduler.finish([extractor.regions(frame, [outputs])])
            regions = action.regions
            verdicts = labeller.label(regions)
            labels.append((number, verdicts.class_id[0]))
            if evidence := labeller.evidence(regions, verdicts):
                session.learn_from(evidence)
            if session.snapshot is not labeller.model.snapshot:
                labeller.apply(session.snapshot)
        return *np.array(labels).T, session.memory

    def _extractor(self, values: dict) -> FrameExtractor:
        settings = ExtractorSettings.parse({"thumbnails": False, **values})
        return FrameExtractor(self._cache, self._backbones, settings, self._cache)
