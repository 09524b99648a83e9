"""The built-in profiles' recipes: pinned weights, and constants calibrated beforehand."""

from importlib.resources import files

from pydantic import BaseModel, TypeAdapter

from owl_ros.learning.learners import Calibration
from owl_ros.storage.profile import Constants


class Recipe(BaseModel):
    model: str  # On the Hugging Face hub
    revision: str
    size: int
    min_objectness: float = 0.0  # Of a detector
    learners: dict[str, Constants]  # docs/benchmarks.md says how these are chosen.

    def calibrations(self) -> dict[str, Calibration]:
        return {name: c.calibration({}) for name, c in self.learners.items()}


RECIPES = TypeAdapter(dict[str, Recipe]).validate_json(
    files("owl_ros.storage").joinpath("built_in.json").read_bytes()
)
