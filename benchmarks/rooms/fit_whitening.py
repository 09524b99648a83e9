"""Fits the whitening of a built-in embedder on real crops, and writes it into the package.

    python -m benchmarks.rooms.fit_whitening DATA [--profile objects]

Whitening shrinks the directions in which views of one object differ. The views are of COCO's train
objects, and of COIL's objects from all sides on pieces of COCO's pictures, each as a moving camera
might see it: small, blurred, in another light, and in a loose box.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from owl_ros import storage
from owl_ros.arrays import unit
from owl_ros.learning.learners.adaptive import whitening
from owl_ros.sources.boxed import Scene, read_scenes
from owl_ros.storage.built_in import OBJECTS, OBJECTS_SIGLIP, RECIPES
from owl_ros.training import embedder
from owl_ros.vision.image.boxes import window
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.runtime.session import Session

COCO_OBJECTS, COCO_VIEWS, COIL_VIEWS = 400, 3, 20
SHRINKAGE = 0.2


def camera_view(pixels: np.ndarray, box: tuple, rng: np.random.Generator) -> np.ndarray:
    """Crops the box at 28 to 110 pixels, with motion blur, a colour cast, noise and jitter."""
    scale = min(1, np.exp(rng.uniform(*np.log([28, 110]))) / np.sqrt(box[2] * box[3]))
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    angle, kernel = rng.uniform(0, np.pi), np.zeros((11, 11), np.float32)
    smear = np.linspace(-0.5, 0.5, 32) * rng.uniform(0, 9) * (rng.random() < 0.7)
    np.add.at(
        kernel,
        tuple(np.round(5 + np.outer([np.sin(angle), np.cos(angle)], smear)).astype(int)),
        1 / 32,
    )
    jittered = scale * (box + rng.normal(0, 0.04, 4) * np.tile(box[2:], 2))
    crop = cv2.filter2D(small, cv2.CV_32F, kernel)[window(jittered)][:, :: rng.choice([-1, 1])]
    gain = rng.uniform(0.65, 1.2) * (1 + rng.normal(0, 0.08) * np.array([1, 0, -1]))
    return np.clip(crop * gain + rng.normal(0, rng.uniform(0, 3), crop.shape), 0, 255).astype(
        np.uint8
    )


def on_background(photo: np.ndarray, scene: Scene, rng: np.random.Generator) -> tuple:
    """Pastes a tilted COIL object onto a piece of a COCO picture. Returns the image and box."""
    mask = cv2.morphologyEx(np.uint8(photo.max(axis=2) > 48), cv2.MORPH_CLOSE, np.ones((5, 5)))
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    mask = cv2.drawContours(mask * 0, [max(outlines, key=cv2.contourArea)], 0, 1, cv2.FILLED)
    tilt = cv2.getRotationMatrix2D((64, 64), rng.normal(0, 20), 1)
    tilt[:, 2] += 64
    photo, mask = (cv2.warpAffine(image, tilt, (256, 256)) for image in (photo, mask))
    picture, side = read_picture(scene.path), rng.integers(20, 100)
    y, x = rng.integers(np.maximum(np.subtract(picture.shape[:2], side), 1))
    piece = cv2.resize(
        picture[y : y + side, x : x + side], (256, 256), interpolation=cv2.INTER_CUBIC
    )
    return np.where(mask[..., None], photo, piece), cv2.boundingRect(mask)


def objects(data: Path, rng: np.random.Generator) -> Iterator[list[np.ndarray]]:
    """Yields a list of augmented crops for each object, from COCO and then from COIL."""
    scenes = read_scenes(data / "coco", "train", print)[1]
    boxes = [
        (scene.path, thing.box)
        for scene in scenes
        for thing in scene.things
        if thing.name != "person" and min(thing.box[2:]) > 32
    ]
    for row in rng.permutation(len(boxes))[:COCO_OBJECTS]:
        path, box = boxes[row]
        yield [camera_view(read_picture(path), box, rng) for _ in range(COCO_VIEWS)]
    for folder in sorted((data / "coil").iterdir()):
        photos = map(read_picture, rng.choice(sorted(folder.iterdir()), COIL_VIEWS, replace=False))
        yield [camera_view(*on_background(p, rng.choice(scenes), rng), rng) for p in photos]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--profile", choices=(OBJECTS, OBJECTS_SIGLIP), default=OBJECTS)
    options = parser.parse_args()
    recipe = RECIPES[options.profile].embedder
    with TemporaryDirectory() as folder:
        network = embedder.write(recipe, Path(folder))
        session = Session(
            Path(folder, network.graph), network.preprocess(np.zeros((8, 8, 3), "u1"))
        )
    classes = [
        unit(session.run(np.vstack(list(map(network.preprocess, views))))["embedding"])
        for views in objects(options.data, np.random.default_rng(0))
    ]
    arrays = whitening.fit(classes, SHRINKAGE)
    half = {name: array.astype(np.float16) for name, array in arrays.items()}
    np.savez_compressed(Path(storage.__file__).with_name(recipe.whitening), **half)


if __name__ == "__main__":
    main()
