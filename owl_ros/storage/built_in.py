"""The built-in profiles' recipes: pinned weights, and constants calibrated beforehand."""

import fcntl
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import cast

import numpy as np
from pydantic import BaseModel, TypeAdapter

from owl_ros.arrays import Arrays
from owl_ros.learning.learners import Calibration
from owl_ros.storage.profile import LearnerEntry
from owl_ros.vision.objects.detectors.owlvit.confidence import Confidence
from owl_ros.vision.objects.detectors.owlvit.detector import Preset

_PACKAGE = files("owl_ros.storage")

# `objects` is the newest, except for a memory that needs an older one: see pipeline/upgrade.py.
OBJECTS, OBJECTS_V1, OBJECTS_V2 = "objects", "objects-v1", "objects-v2"
OBJECTS_SIGLIP = "objects-siglip"  # objects-v2, with the namer's network as its embedder
MASKS = "masks"  # Not a profile of its own, but an add-on to any for objects mode


class Weights(BaseModel):
    """A pretrained model on the Hugging Face hub, pinned to one revision."""

    model: str
    revision: str


class EmbedderRecipe(Weights):
    """The network that embeds objects' crops.

    Attributes:
        size: Its input's side in pixels.
        colour_weight: The norm of the colour histogram that is appended to the embedding. With 0,
            there is none.
        whitening: The name of an .npz file in this package, with the learners' whitening.
    """

    size: int
    colour_weight: float = 0.0
    whitening: str


class SegmenterRecipe(Weights):
    """The network that makes instance masks of boxes.

    Attributes:
        folder: Its folder's name under $ROS_HOME/owl_ros/profiles.
        size: Its input's side in pixels, a multiple of 32.
    """

    folder: str
    size: int


class PresetRecipe(BaseModel):
    """A `Preset`, with the name of a JSON file in this package in place of its `Confidence`."""

    size: int
    short_side: int
    calibration: str


class Recipe(Weights):
    """How one built-in profile is built. docs/benchmarks/ says how its constants are chosen.

    Attributes:
        folder: Its folder's name under $ROS_HOME/owl_ros/profiles.
        fingerprint: The built profile's, so that its state files can be found before it is built.
        size: The side of the network's input in pixels.
        min_objectness: The raw score that a box of no known class needs by default.
        calibration: The name of a JSON file in this package, with a detector's `Confidence`.
        presets: The detector's smaller inputs, by `quality`. With them, it also gets an int8 graph.
        namer: The network that suggests names from pictures.
        learners: The constants of each learner that it supports.
    """

    folder: str
    fingerprint: str
    size: int
    min_objectness: float = 0.0
    calibration: str = ""
    presets: dict[str, PresetRecipe] = {}
    embedder: EmbedderRecipe | None = None
    namer: Weights | None = None
    learners: dict[str, LearnerEntry]

    @property
    def is_detector(self) -> bool:
        """Whether its network is OWL-ViT, for objects mode, and not a classifier of frames."""
        return self.min_objectness > 0

    def confidence(self) -> Confidence | None:
        """What turns the detector's raw scores into probabilities, if it is calibrated."""
        return _confidence(self.calibration) if self.calibration else None

    def calibrated_presets(self) -> dict[str, Preset]:
        return {
            name: Preset(
                size=p.size, short_side=p.short_side, confidence=_confidence(p.calibration)
            )
            for name, p in self.presets.items()
        }

    def calibrations(self) -> dict[str, Calibration]:
        """Each learner's calibration, by name, with the embedder's whitening as its arrays."""
        arrays: Arrays = {}
        if self.embedder:
            with _PACKAGE.joinpath(self.embedder.whitening).open("rb") as file:
                arrays = {name: a.astype(np.float32) for name, a in np.load(file).items()}
        return {name: c.calibration(arrays) for name, c in self.learners.items()}


def _confidence(name: str) -> Confidence:
    return Confidence.model_validate_json(_PACKAGE.joinpath(name).read_bytes())


RECIPES = TypeAdapter(dict[str, Recipe]).validate_json(
    _PACKAGE.joinpath("built_in.json").read_bytes()
)
RECIPES[OBJECTS] = RECIPES[OBJECTS_V2]
SIGLIP = cast(Weights, RECIPES[OBJECTS_SIGLIP].embedder)  # What `--backbone siglip` means
SEGMENTER = SegmenterRecipe(
    model="facebook/sam2.1-hiera-tiny",
    revision="de431c4043854a71d8101e17995dfe596bf101a5",
    folder=MASKS,
    size=512,  # On the tuning patrols, 640 adds only 0.003 to the masks' IoU.
)


def build_once(folder: Path, build: Callable[[Path], None]) -> None:
    """Calls `build` with the folder, unless that exists or another process makes it meanwhile."""
    if folder.exists():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f".{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Nodes that start together build it once.
        if not folder.exists():
            build(folder)
