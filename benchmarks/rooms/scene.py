"""Builds a patrol's room as a MuJoCo model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.rooms import layout
from benchmarks.rooms.bags import FOCAL, HEIGHT, WIDTH

_LIGHTS = (  # For each lap: position, diffuse colour, ambient colour
    ("0.6 0.4 2.6", "0.55 0.55 0.55", "0.45 0.45 0.45"),
    ("-0.8 -0.5 2.4", "0.55 0.48 0.38", "0.36 0.34 0.31"),
)


@dataclass(frozen=True, eq=False)
class Mesh:
    """A scanned object."""

    folder: Path
    vertices: np.ndarray  # (n, 3) metres, moved so that it stands centred on the origin
    offset: np.ndarray  # (3,) by which they were moved

    @classmethod
    def load(cls, folder: Path) -> "Mesh":
        lines = (folder / "textured.obj").read_text().splitlines()
        vertices = np.array([line.split()[1:4] for line in lines if line.startswith("v ")], float)
        low, high = vertices.min(axis=0), vertices.max(axis=0)
        offset = -np.array([*(low + high)[:2] / 2, low[2]])
        return cls(folder, vertices + offset, offset)

    @property
    def radius(self) -> float:
        """The radius of the object's bounding circle seen from above, in metres."""
        return float(np.hypot(*self.vertices[:, :2].T).max())


def build(
    style: layout.Style,
    placements: Sequence[layout.Placement],
    meshes: Mapping[str, Mesh],
    lap: int,
    seed: int,
) -> tuple[str, dict[str, bytes]]:
    """Returns the room's MJCF text and files. A geom's `user` is its id in the masks, or 0."""
    rng = np.random.default_rng(seed)  # The same for both laps
    files, assets, bodies = {}, [], []

    def material(name: str, image: np.ndarray, kind: str) -> None:
        files[f"{name}.png"] = cv2.imencode(".png", image)[1].tobytes()
        assets.append(f'<texture name="{name}" type="{kind}" file="{name}.png"/>')
        assets.append(f'<material name="{name}" texture="{name}" specular="0.1"/>')

    def box(look: str, angle: float, at: tuple, half: tuple, mask_id: int = 0) -> None:
        bodies.append(
            f'<body euler="0 0 {angle}"><geom type="box" material="{look}" user="{mask_id}" '
            f'pos="{_text(at)}" size="{_text(half)}"/></body>'
        )

    material("floor", _surface(style, rng), "cube")
    box("floor", 0, (0, 0, -0.05), (layout.WALL, layout.WALL, 0.05))
    for number, angle in enumerate(layout.table_angles()):
        wall, table, mask_id = f"wall{number}", f"table{number}", layout.FIRST_FURNITURE_ID + number
        material(wall, _surface(style, rng), "cube")
        material(table, _surface(style, rng), "cube")
        box(wall, angle, (layout.WALL + 0.05, 0, 1.3), (0.05, layout.WALL, 1.3))
        (depth, width), top, out = layout.TABLE_HALF, layout.TABLE_HEIGHT, layout.TABLE_DISTANCE
        box(table, angle, (out, 0, top - 0.02), (depth, width, 0.02), mask_id)
        for x, y in np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) * (depth - 0.05, width - 0.05):
            box(table, angle, (out + x, y, top / 2 - 0.02), (0.025, 0.025, top / 2 - 0.02), mask_id)
    for number, angle in enumerate(layout.shelf_angles(style)):
        shelf, mask_id = f"shelf{number}", layout.FIRST_FURNITURE_ID + 4 + number
        material(shelf, _surface(style, rng), "cube")
        (depth, width), out = layout.SHELF_HALF, layout.SHELF_DISTANCE
        half = layout.SHELF_HEIGHTS[-1] / 2
        for z in layout.SHELF_HEIGHTS:
            box(shelf, angle, (out, 0, z - 0.01), (depth, width, 0.01), mask_id)
        for side in (-width, width):
            box(shelf, angle, (out, side, half), (depth, 0.01, half), mask_id)
        box(shelf, angle, (out + depth, 0, half), (0.01, width, half), mask_id)

    for kind in {each.kind for each in placements}:
        texture = cv2.imread(str(meshes[kind].folder / "texture.jpg"))
        material(kind, texture, "2d")
        files[f"{kind}.obj"] = (meshes[kind].folder / "textured.obj").read_bytes()
        assets.append(f'<mesh name="{kind}" file="{kind}.obj" inertia="shell"/>')
    bodies += [
        f'<body pos="{each.x} {each.y} {each.z}" euler="0 0 {each.yaw}">'
        f'<geom type="mesh" mesh="{each.kind}" material="{each.kind}" user="{each.object_id}" '
        f'pos="{_text(meshes[each.kind].offset)}"/></body>'
        for each in placements
    ]
    position, diffuse, ambient = _LIGHTS[lap]
    fovy = np.degrees(2 * np.arctan(HEIGHT / 2 / FOCAL))
    xml = f"""<mujoco><compiler angle="radian"/><size nuser_geom="1"/>
      <default><geom contype="0" conaffinity="0"/></default>
      <visual><global offwidth="{WIDTH}" offheight="{HEIGHT}"/><map znear="0.02"/>
        <quality offsamples="0" shadowsize="2048"/>
        <headlight ambient="{ambient}" diffuse="0.2 0.2 0.2" specular="0 0 0"/></visual>
      <asset>{"".join(assets)}</asset>
      <worldbody><camera name="camera" fovy="{fovy}"/>
        <light pos="{position}" diffuse="{diffuse}" cutoff="80" exponent="0" castshadow="false"/>
        {"".join(bodies)}</worldbody></mujoco>"""
    return xml, files


def _surface(style: layout.Style, rng: np.random.Generator, side: int = 512) -> np.ndarray:
    """Draws a (side, side, 3) texture: plain, wood grain, tiles, stripes or mottled stone."""
    light = rng.uniform(130, 220) + rng.uniform(-25, 25, 3)
    dark = light * rng.uniform(0.35, 0.7) + rng.uniform(-20, 20, 3)

    def noise(rows: int, columns: int) -> np.ndarray:
        return cv2.resize(rng.random((rows, columns)), (side, side), interpolation=cv2.INTER_CUBIC)

    y, x = np.mgrid[:side, :side] * rng.integers(10, 24) / side
    patterns = [
        0.6 * noise(90, 5) + 0.4 * noise(250, 20),
        0.7 * ((x.astype(int) + y.astype(int)) % 2) + 0.3 * noise(60, 60),
        0.6 * (np.sin(4 * np.pi * x) > 0) + 0.4 * noise(120, 120),
        0.4 * noise(12, 12) + 0.3 * noise(50, 50) + 0.3 * noise(200, 200),
    ]
    share = patterns[rng.integers(4)] if style.textured else 0.1 * noise(30, 30)
    return np.clip(light + share[..., None] * (dark - light), 0, 255).astype(np.uint8)


def _text(numbers: Sequence[float]) -> str:
    return " ".join(map(str, numbers))
