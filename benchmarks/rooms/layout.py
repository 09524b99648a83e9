"""Generates seeded layouts of the patrol's rooms: furniture, objects and the camera's two laps.

Lengths are in metres and angles in radians, in a map with z up and the room's centre at 0.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

# YCB's models, split so that each half has siblings (cups, bricks, balls) and tools.
OBJECT_SETS = {
    "tuning": [
        "a_colored_wood_blocks", "adjustable_wrench", "apple", "b_cups", "b_lego_duplo",
        "banana", "baseball", "bowl", "e_cups", "flat_screwdriver", "foam_brick", "gelatin_box",
        "golf_ball", "h_cups", "large_marker", "padlock", "pear", "plum", "spatula",
        "tomato_soup_can",
    ],
    "report": [
        "b_toy_airplane", "bleach_cleanser", "c_cups", "c_lego_duplo", "f_lego_duplo", "g_cups",
        "large_clamp", "lemon", "mug", "peach", "phillips_screwdriver", "racquetball",
        "scissors", "skillet_lid", "sponge", "strawberry", "sugar_box", "tennis_ball",
        "tuna_fish_can", "wood_block",
    ],
}  # fmt: skip
RATE, LAP_FRAMES = 4.0, 120  # Hz; frames in each of the two laps
FIRST_FURNITURE_ID = 200  # In the masks, tables and shelves count from here.
MOVED, REMOVED, ARRIVED = 3, 2, 2  # Objects that change between the laps
WALL = 2.45  # From the centre to each wall
TABLE_HEIGHT, TABLE_DISTANCE = 0.72, 1.75
TABLE_HALF = (0.35, 0.75)  # Half a table's depth and width
SHELF_HEIGHTS, SHELF_DISTANCE, SHELF_HALF = (0.45, 0.8, 1.15), 2.0, (0.15, 0.36)


@dataclass(frozen=True)
class Style:
    """The parameters that make a room tidy or cluttered."""

    kinds: int  # On the first lap
    objects: int
    gap: float  # The least distance between two objects' bounding circles
    spread: float  # The share of a table's width that is used
    shelves: bool
    textured: bool
    shake: float  # Standard deviation of the camera's angles about its path
    exposure: float  # Seconds, over which motion blurs a frame
    noise: float  # Standard deviation of the sensor's noise, in grey levels


STYLES = {
    "tidy": Style(16, 20, 0.08, 0.9, False, False, 0.004, 0.0, 1.0),
    "cluttered": Style(18, 44, 0.0, 0.6, True, True, 0.03, 0.04, 3.0),
}


@dataclass(frozen=True)
class Placement:
    """One physical object, standing on a table or a shelf."""

    object_id: int  # From 1. It is the object's value in the masks.
    kind: str
    x: float
    y: float
    z: float  # Of the surface under it
    yaw: float


def table_angles() -> np.ndarray:
    return np.arange(4) * np.pi / 2


def shelf_angles(style: Style) -> np.ndarray:
    return table_angles() + np.pi / 4 if style.shelves else np.zeros(0)


def place_objects(
    style: Style, radii: Mapping[str, float], rng: np.random.Generator
) -> list[list[Placement]]:
    """Returns the objects of each lap. `radii` has each available kind's bounding radius."""
    kinds = rng.permutation(sorted(radii)).tolist()
    present, arriving = kinds[: style.kinds], kinds[style.kinds : style.kinds + ARRIVED]
    twins = np.resize(rng.permutation(present), style.objects - style.kinds).tolist()

    def add(others: list[Placement], object_id: int, kind: str) -> Placement:
        while True:
            new = Placement(object_id, kind, *_spot(style, rng), rng.uniform(0, 2 * np.pi))
            if all(
                np.hypot(new.x - other.x, new.y - other.y)
                >= radii[kind] + radii[other.kind] + style.gap
                for other in others
                if other.z == new.z
            ):
                return new

    first: list[Placement] = []
    for number, kind in enumerate(sorted(present + twins, key=lambda k: -radii[k]), 1):
        first.append(add(first, number, kind))
    shuffled = [first[row] for row in rng.permutation(len(first))]
    moved, second = shuffled[:MOVED], shuffled[MOVED + REMOVED :]
    new = [replace(first[0], object_id=len(first) + i, kind=k) for i, k in enumerate(arriving, 1)]
    for each in moved + new:  # Not into a place that has just been vacated
        second.append(add(first + second, each.object_id, each.kind))
    return [first, second]


def _spot(style: Style, rng: np.random.Generator) -> tuple[float, float, float]:
    """Draws a random (x, y, z) on a table or a shelf."""
    if style.shelves and rng.random() < 0.3:
        angle, z = rng.choice(shelf_angles(style)), rng.choice(SHELF_HEIGHTS[:2])
        out, along = SHELF_DISTANCE - 0.04, rng.uniform(-1, 1) * (SHELF_HALF[1] - 0.12)
    else:
        angle, z = rng.choice(table_angles()), TABLE_HEIGHT
        out = TABLE_DISTANCE + rng.uniform(-0.25, 0.15)
        along = rng.uniform(-1, 1) * style.spread * TABLE_HALF[1]
    x, y, _ = Rotation.from_euler("z", angle).apply([out, along, 0])
    return float(x), float(y), float(z)


def camera_path(
    style: Style, lap: int, rng: np.random.Generator, rate: float = RATE
) -> tuple[np.ndarray, Rotation]:
    """Returns the optical frame's (n, 3) positions and n orientations for one lap, at `rate` Hz.

    The camera drives a circle about 1 m from the objects, and looks outwards and a little ahead.
    The second lap runs backwards, so the two laps see each object from different sides.
    """
    direction = 1 - 2 * lap
    angles = direction * np.linspace(0, 2 * np.pi, LAP_FRAMES, endpoint=False) - np.pi / 4
    radius = 0.85 + 0.05 * np.sin(3 * angles + rng.uniform(0, 2 * np.pi))
    height = np.full(LAP_FRAMES, 1.2 + 0.05 * lap)
    positions = np.c_[radius * np.cos(angles), radius * np.sin(angles), height]
    from_an_end = np.minimum(np.arange(LAP_FRAMES)[::-1], np.arange(LAP_FRAMES))
    turn = direction * 0.25 * from_an_end.clip(0, 5) / 5
    gaze = np.c_[angles + turn, np.full(LAP_FRAMES, 0.48), np.zeros(LAP_FRAMES)]
    gaze += rng.normal(0, style.shake, gaze.shape)
    optical = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
    rotations, steps = Rotation.from_euler("ZYX", gaze) * optical, np.arange(LAP_FRAMES)
    if rate == RATE:
        return positions, rotations
    times = np.minimum(np.arange(0, LAP_FRAMES, RATE / rate), steps[-1])
    between = np.column_stack([np.interp(times, steps, axis) for axis in positions.T])
    return between, Slerp(steps, rotations)(times)
