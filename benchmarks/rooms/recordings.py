"""Provides the bags that the room benchmarks use, and caches each when it is first needed."""

import csv
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.rooms import bags
from benchmarks.rooms.layout import RATE
from benchmarks.rooms.simulate import simulate
from owl_ros.sources import open_source

PATROL_CLASSES = ("person", "chair")  # Neither is in the room, so every object is new.
SEEDS = {"tuning": range(100, 102), "report": range(5)}
TOPICS = (f"image_topic:={bags.COLOUR}", f"depth_topic:={bags.DEPTH}")


@dataclass(frozen=True)
class Recordings:
    """The patrols and walks. `data` holds the folders ycb, kitchen and desk."""

    data: Path
    cache: Path

    def patrol(self, room: str, objects: str, seed: int, rate: float = RATE) -> tuple[Path, dict]:
        """Returns a patrol's bag and its ground truth, and simulates it if it is not cached."""
        folder = self.cache / "patrols" / f"{room}-{objects}-{seed}-{rate:g}hz"
        if not folder.exists():
            simulate(self.data / "ycb", folder, room, objects, seed, rate)
        return folder / "bag", json.loads((folder / "truth.json").read_text())

    def walk(self, name: str) -> Path:
        """Returns a walk's bag, with the recording's own stamps, depth and poses."""
        if not (bag := self.cache / name).exists():
            bags.write_bag(bag, self.walk_frames(name))
        return bag

    def walk_frames(self, name: str) -> Iterator[bags.RgbdFrame]:
        """Reads a walk's frames from its folder in `data`."""
        folder = self.data / name
        for row in _rows(folder / "poses.csv"):
            jpeg = (folder / "colour" / f"{row['frame']}.jpg").read_bytes()
            depth = cv2.imread(str(folder / "depth" / f"{row['frame']}.png"), cv2.IMREAD_UNCHANGED)
            position = np.array([row[axis] for axis in "xyz"], float)
            orientation = np.array([row[f"q{axis}"] for axis in "xyzw"], float)
            yield bags.RgbdFrame(float(row["seconds"]), jpeg, depth, position, orientation)

    def inventory(self, name: str) -> dict[str, np.ndarray]:
        """Returns the model-labelled map positions of some of a walk's objects, in metres."""
        own = Path(__file__).with_name(f"{name}_things.csv")
        rows = _rows(own if own.exists() else self.data / name / "things.csv")
        return {row["name"]: np.array([row[axis] for axis in "xyz"], float) for row in rows}


def pictures(bag: Path) -> Iterator[np.ndarray]:
    """Yields the pixels of each colour frame in a bag."""
    return (frame.pixels for frame in open_source(bag, print, [bags.COLOUR], ()))


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))
