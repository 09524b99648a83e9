"""Renders a seeded patrol of a room with YCB's objects, as a ROS 2 bag with exact ground truth.

    python -m benchmarks.rooms.simulate YCB OUT --room cluttered --objects report --seed 0

OUT gets `bag/`, `masks/N.png` (each pixel is an object's id, or 0) and `truth.json`. It needs
MuJoCo and, without a GPU, OSMesa (Debian's libosmesa6).
"""

import argparse
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.rooms import layout, scene
from benchmarks.rooms.bags import FOCAL, HEIGHT, WIDTH, RgbdFrame, write_bag

_CENTRE = np.array([WIDTH, HEIGHT]) / 2
_WHOLE = 0.8  # The share of an object's full box that its visible box must cover
_HIDDEN_GROUP = 5  # MuJoCo does not draw this group of geoms.


def simulate(
    ycb: Path, out: Path, room: str, objects: str, seed: int, rate: float = layout.RATE
) -> None:
    """Writes one patrol at `rate` Hz. `truth.json` comes last, so it marks a complete one."""
    style, rng = layout.STYLES[room], np.random.default_rng(seed)
    meshes = {kind: scene.Mesh.load(ycb / kind) for kind in layout.OBJECT_SETS[objects]}
    laps = layout.place_objects(style, {kind: m.radius for kind, m in meshes.items()}, rng)
    truth: dict[str, list] = {"laps": [], "frames": []}
    (out / "masks").mkdir(parents=True)

    def frames() -> Iterator[RgbdFrame]:
        for lap, placements in enumerate(laps):
            points = {each.object_id: _in_map(each, meshes) for each in placements}
            truth["laps"].append([_describe(each, points[each.object_id]) for each in placements])
            positions, rotations = layout.camera_path(style, lap, rng, rate)
            model = scene.build(style, placements, meshes, lap, seed)
            for step, (colour, metres, mask) in enumerate(_render(*model, positions, rotations)):
                index, position, rotation = len(truth["frames"]), positions[step], rotations[step]
                cv2.imwrite(str(out / "masks" / f"{index:03}.png"), mask)
                boxes = _boxes(mask, points, position, rotation)
                truth["frames"].append({"lap": lap, "boxes": boxes})
                turn = (rotation.inv() * rotations[max(step - 1, 0)]).as_rotvec()
                blur = FOCAL * np.array([turn[1], -turn[0]]) * rate * style.exposure
                jpeg = _expose(colour, blur, style.noise, rng)
                depth = np.round(metres * 1000).astype(np.uint16)
                yield RgbdFrame(index / rate, jpeg, depth, position, rotation.as_quat())

    write_bag(out / "bag", frames())
    (out / "truth.json").write_text(json.dumps(truth))


def _render(
    xml: str, files: dict[str, bytes], positions: np.ndarray, rotations: Rotation
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yields an RGB image, depth in metres and each pixel's object id, for each pose."""
    os.environ.setdefault("MUJOCO_GL", "osmesa")
    import mujoco

    model = mujoco.MjModel.from_xml_string(xml, files)
    data = mujoco.MjData(model)
    ids = np.append(model.geom_user[:, 0], 0).astype(np.uint8)  # The background's geom is −1.
    is_mesh = model.geom_type == mujoco.mjtGeom.mjGEOM_MESH
    with mujoco.Renderer(model, HEIGHT, WIDTH) as renderer:
        for position, rotation in zip(positions, rotations, strict=True):
            opengl = rotation * Rotation.from_euler("x", np.pi)
            model.cam_pos[0], model.cam_quat[0] = position, np.roll(opengl.as_quat(), 1)
            mujoco.mj_forward(model, data)
            # Software rendering is slow, and MuJoCo would draw the objects outside the view too.
            x, _, z = rotation.inv().apply(data.geom_xpos - position).T
            outside = np.abs(x) > z * WIDTH / 2 / FOCAL + 0.3
            model.geom_group[:] = _HIDDEN_GROUP * (is_mesh & outside)
            renderer.update_scene(data, "camera")
            colour = renderer.render()
            renderer.enable_depth_rendering()
            metres = renderer.render()
            renderer.enable_segmentation_rendering()
            geoms = renderer.render()[..., 0]
            renderer.disable_segmentation_rendering()
            yield colour, metres, ids[geoms]


def _expose(colour: np.ndarray, blur: np.ndarray, noise: float, rng: np.random.Generator) -> bytes:
    """Encodes a JPEG after lens blur, a motion `blur` of (x, y) pixels, and sensor noise."""
    reach = int(np.abs(blur).max() / 2) + 2
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    x, y = np.round(np.linspace(-0.5, 0.5, 64)[:, None] * blur + reach).astype(int).T
    np.add.at(kernel, (y, x), 1 / 64)
    pixels = cv2.filter2D(colour, cv2.CV_32F, cv2.GaussianBlur(kernel, (3, 3), 0.6))
    pixels += noise * rng.standard_normal(pixels.shape, np.float32)
    bgr = np.clip(pixels[..., ::-1], 0, 255).astype(np.uint8)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def _in_map(placement: layout.Placement, meshes: Mapping[str, scene.Mesh]) -> np.ndarray:
    """Returns a placed object's (n, 3) vertices in the map frame."""
    turned = Rotation.from_euler("z", placement.yaw).apply(meshes[placement.kind].vertices)
    return turned + np.array([placement.x, placement.y, placement.z])


def _describe(placement: layout.Placement, points: np.ndarray) -> dict:
    """Returns an object's entry in `truth.json`: its id, kind, centre and extent."""
    low, high = points.min(axis=0), points.max(axis=0)
    return {
        "object_id": placement.object_id,
        "kind": placement.kind,
        "centre": ((low + high) / 2).round(4).tolist(),
        "extent": (high - low).round(4).tolist(),
    }


def _boxes(
    mask: np.ndarray, points: Mapping[int, np.ndarray], position: np.ndarray, rotation: Rotation
) -> Sequence[dict]:
    """Returns the visible box of each object and piece of furniture, and whether it is whole."""
    found = []
    for object_id in np.unique(mask[mask > 0]).tolist():
        box, whole = cv2.boundingRect((mask == object_id).astype(np.uint8)), False
        if object_id in points:
            seen = rotation.inv().apply(points[object_id] - position)
            pixels = FOCAL * seen[:, :2] / seen[:, 2:] + _CENTRE
            low, high = pixels.min(axis=0), pixels.max(axis=0)
            in_frame = (low >= 0).all() and (high <= 2 * _CENTRE).all()
            whole = bool(in_frame and box[2] * box[3] >= _WHOLE * (high - low).prod())
        found.append({"object_id": object_id, "box": box, "whole": whole})
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ycb", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--room", choices=layout.STYLES, default="tidy")
    parser.add_argument("--objects", choices=layout.OBJECT_SETS, default="report")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=float, default=layout.RATE)
    simulate(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
