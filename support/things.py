"""A toy world: things are 4x4 colour patterns, which a real but tiny ONNX network tells apart."""

import io
import zlib

import numpy as np
import onnx
from PIL import Image

from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import LEARNERS
from owl_ros.pipeline.admin.requests import Photo
from owl_ros.storage.profile import Profile
from owl_ros.vision.runtime.backbone import Backbone

KNOWN = ("apple", "bolt", "cup", "door", "easel", "person")
NEW = ("gear", "hinge", "idler")
AWKWARD = ("<script>", "=1+1", "../x", "Küche 杯")  # Names that must stay text
WIDTH = 48
# Settings under which a few dozen frames are enough for a class
EAGER = {"learn_every": 10}
PAPER = {"cluster_at": 30, "min_clusters": 1, "min_cluster_size": 8, **EAGER}


def eager(learner):
    return {"learner": learner, **(EAGER if learner == "adaptive" else PAPER)}


# A picture of one flat grey divides 0 by 0, which is how tests get a NaN out of a network.
_GRAPH = """
<ir_version: 8, opset_import: ["": 17]>
blocks (float[n, 3, 16, 16] pixels) => (float[n, 48] embedding) {
    pooled = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (pixels)
    flat = Flatten (pooled)
    high = ReduceMax <axes = [1]> (flat)
    low = ReduceMin <axes = [1]> (flat)
    range = Sub (high, low)
    scaled = Mul (flat, range)
    embedding = Div (scaled, range)
}
"""


def picture(name, view=0, size=(32, 32)):
    """View 0 has no noise, so it is every view's nearest neighbour and FINCH keeps them whole."""
    pattern = np.random.default_rng(zlib.crc32(name.encode())).uniform(40, 215, (4, 4, 3))
    noise = np.random.default_rng([zlib.crc32(name.encode()), view]).normal(0, 14, pattern.shape)
    blocks = np.clip(pattern + noise * bool(view), 0, 255).astype(np.uint8)
    return np.array(Image.fromarray(blocks).resize(size, Image.NEAREST))


def embedding(name, view=0):
    """What the network gives for `picture`."""
    return (picture(name, view, (4, 4)).transpose(2, 0, 1).ravel() / 127.5 - 1).astype(np.float32)


def turning(name, turn, size=(32, 32)):
    """A thing on a turntable. At a `turn` of 1 it shows a side that is half like its front."""
    front, other = (picture(n, 0, size) - 127.5 for n in (name, f"behind the {name}"))
    angle = turn * np.pi / 3
    return np.clip(127.5 + np.cos(angle) * front + np.sin(angle) * other, 0, 255).astype(np.uint8)


def film(name, start, stop, frames=40):
    """The embeddings of a turn, with a little sensor noise."""
    planes = [turning(name, turn, (4, 4)) for turn in np.linspace(start, stop, frames)]
    rows = np.stack(planes).transpose(0, 3, 1, 2).reshape(frames, -1) / 127.5 - 1
    rng = np.random.default_rng(zlib.crc32(f"{name} {start} {stop}".encode()))
    return (rows + rng.normal(0, 0.02, rows.shape)).astype(np.float32)


def labelled(names, views):
    pairs = [(name, view) for view in views for name in names]
    return Labelled(np.array([embedding(*p) for p in pairs]), np.array([n for n, _ in pairs]))


def make_profile(folder, known=KNOWN, weights="blocks"):
    folder.mkdir(exist_ok=True)
    onnx.save(onnx.parser.parse_model(_GRAPH), folder / "blocks.onnx")
    backbone = Backbone(
        name=weights,
        weights_sha256=weights,
        size=16,
        mean=(0.5, 0.5, 0.5),
        std=(0.5, 0.5, 0.5),
        width=WIDTH,
        graph="blocks.onnx",
    )
    val = labelled([*known, "vase", "wheel", "yoke"], range(30, 60))
    examples = Examples(tuple(known), labelled(known, range(30)), val)
    fitting = Fitting(examples, 0)
    calibrations = {
        name: learner.calibrate(fitting, Variant()) for name, learner in LEARNERS.items()
    }
    Profile(folder, [backbone], examples, calibrations).save()
    return Profile.load(folder)


def write_stream(folder, names, views):
    """A flat folder that shows the names in turn. Gives each frame's name."""
    folder.mkdir(parents=True, exist_ok=True)
    frames = [(name, view) for view in views for name in names]
    for index, (name, view) in enumerate(frames):
        Image.fromarray(picture(name, view)).save(folder / f"{index}_{name}.png")
    return [name for name, _ in frames]


def write_classes(folder, names, views):
    for name in names:
        write_stream(folder / name, [name], views)
    return folder


def photos(name, count=5):
    files = [io.BytesIO() for _ in range(count)]
    for view, file in enumerate(files):
        Image.fromarray(picture(name, 700 + view)).save(file, "PNG")
    return [Photo(f"{name}{view}.png", file.getvalue()) for view, file in enumerate(files)]
