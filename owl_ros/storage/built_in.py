"""The built-in profiles' recipes: pinned weights, and constants calibrated beforehand."""

from importlib.resources import files

import numpy as np
from pydantic import BaseModel, TypeAdapter

from owl_ros.arrays import Arrays
from owl_ros.learning.learners import Calibration
from owl_ros.storage.profile import LearnerEntry
from owl_ros.vision.objects.detectors.owlvit.confidence import Confidence

_PACKAGE = files("owl_ros.storage")

# `objects` is the newest, except for a memory that needs an older one: see pipeline/upgrade.py.
OBJECTS, OBJECTS_V1, OBJECTS_V2 = "objects", "objects-v1", "objects-v2"


class Weights(BaseModel):
    model: str  # On the Hugging Face hub
    revision: str


class EmbedderRecipe(Weights):
    size: int
    colour_weight: float
    whitening: str  # A file in this package


class Recipe(Weights):
    """docs/benchmarks.md says how the constants are chosen."""

    folder: str  # Its name under $ROS_HOME
    fingerprint: str  # So that its state files can be found before it is built
    size: int
    min_objectness: float = 0.0  # Of a detector
    calibration: str = ""  # A file in this package, with a detector's `Confidence`
    embedder: EmbedderRecipe | None = None
    namer: Weights | None = None
    learners: dict[str, LearnerEntry]

    def confidence(self) -> Confidence | None:
        if not self.calibration:
            return None
        return Confidence.model_validate_json(_PACKAGE.joinpath(self.calibration).read_bytes())

    def calibrations(self) -> dict[str, Calibration]:
        arrays: Arrays = {}
        if self.embedder:
            with _PACKAGE.joinpath(self.embedder.whitening).open("rb") as file:
                arrays = {name: a.astype(np.float32) for name, a in np.load(file).items()}
        return {name: c.calibration(arrays) for name, c in self.learners.items()}


RECIPES = TypeAdapter(dict[str, Recipe]).validate_json(
    _PACKAGE.joinpath("built_in.json").read_bytes()
)
RECIPES[OBJECTS] = RECIPES[OBJECTS_V2]
