"""A toy world for objects mode: props are rectangles, each of its own colour.

Two real but tiny ONNX networks stand in for OWL-ViT's. Each word is one axis of their space.
"""

from dataclasses import replace

import numpy as np
import onnx
from onnx.numpy_helper import from_array
from PIL import Image
from sensor_msgs.msg import CameraInfo
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from owl_ros.arrays import unit
from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.nodes.conversions import to_time
from owl_ros.sources import Frame
from owl_ros.storage.built_in import RECIPES
from owl_ros.storage.profile import Profile
from owl_ros.vision.objects.detectors.owlvit.confidence import FEATURES, Confidence, Perceptron
from owl_ros.vision.objects.detectors.owlvit.detector import OwlVitSpec
from owl_ros.vision.objects.embedders.colour import ColourEmbedder
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.text import words
from owl_ros.vision.text.encoder import TextEncoder, TextFiles

CLASSES = ("cup", "table", "car")
PROPS = {  # Each one's colour, and what the network takes it for
    "person": ((255, 0, 0), {"person": 1}),
    "cup": ((0, 255, 0), {"cup": 1}),
    "gear": ((0, 0, 255), {"gear": 1, "cog": 0.2}),
    "table": ((255, 255, 0), {"table": 1}),
    "leg": ((255, 0, 255), {"table": 1, "leg": 1, "tripod": 1.4}),
    "floor": ((0, 255, 255), {"floor": 1, "dresser": 1.02}),
    "coat": ((0, 0, 0), {"coat": 1}),
    "truck": ((255, 255, 255), {"truck": 1.1, "car": 1}),
    "taxi": ((255, 128, 0), {"taxi": 1.1, "car": 1}),
    "key": ((0, 128, 255), {"key": 1}),
}
_SIZE = 576  # Round places in frames of 640×480 and 1280×720 fall on whole pixels.
_FILLERS = ["[PAD]", "a", "photo", "of"]
_TOKENS = {word for name in words.ALL_WORDS for word in name.lower().split()} | {"[UNK]", "cog"}
_TOKENS = [*_FILLERS, *sorted(_TOKENS - set(_FILLERS))]

_TEXT = """
<ir_version: 8, opset_import: ["": 17]>
text (int64[n, length] tokens) => (float[n, width] embedding) {
    rows = Gather (table, tokens)
    along = Constant <value = int64[1] {1}> ()
    embedding = ReduceSum <keepdims = 0> (rows, along)
}
"""
_IMAGE = """
<ir_version: 8, opset_import: ["": 17]>
image (float[1, 3, side, side] pixels) => (
    float[1, k, 4] boxes, float[1, k, width] embedding, float[1, k] shift, float[1, k] scale
) {
    nearness = Conv (pixels, colours, offsets)
    squares = ReduceSumSquare <axes = [1]> (pixels)
    is_prop = Greater (nearness, squares)
    mask = Cast <to = 1> (is_prop)
    xs = ReduceMax <axes = [2]> (mask)
    ys_ = ReduceMax <axes = [3]> (mask)
    ys = Transpose <perm = [0, 1, 3, 2]> (ys_)
    both = Concat <axis = 2> (xs, ys)
    rising = Mul (both, up)
    falling = Mul (both, down)
    last = ReduceMax <axes = [3], keepdims = 0> (rising)
    rest = ReduceMax <axes = [3], keepdims = 0> (falling)
    ends = Concat <axis = 2> (last, rest)
    mixed = MatMul (ends, mixing)
    boxes = Add (mixed, origin)
    embedding = Identity (points)
    shift = Identity (shifts)
    scale = Identity (scales)
}
"""
_EMBEDDER = """
<ir_version: 8, opset_import: ["": 17]>
crops (float[n, 3, 16, 16] pixels) => (float[n, 10] embedding) {
    nearness = Conv (pixels, colours, offsets)
    squares = ReduceSumSquare <axes = [1]> (pixels)
    is_prop = Greater (nearness, squares)
    mask = Cast <to = 1> (is_prop)
    shares = ReduceMean <axes = [2, 3], keepdims = 0> (mask)
    floor = Constant <value = float {0.001}> ()
    embedding = Add (shares, floor)
}
"""


def _save(text, path, **constants):
    model = onnx.parser.parse_model(text)
    model.graph.initializer.extend(from_array(np.float32(v), n) for n, v in constants.items())
    onnx.save(model, path)


def make_profile(folder):
    folder.mkdir(exist_ok=True)
    files = TextFiles(most_tokens=8)
    tokenizer = Tokenizer(models.WordLevel({t: i for i, t in enumerate(_TOKENS)}, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / files.tokenizer))
    _save(_TEXT, folder / files.graph, table=np.diag([t not in _FILLERS for t in _TOKENS]))
    text = TextEncoder(folder, files)
    text.embed(words.ALL_WORDS)
    text.save()

    colours = np.array([colour for colour, _ in PROPS.values()]) / 255
    points = unit(np.array([[mix.get(t, 0.0) for t in _TOKENS] for _, mix in PROPS.values()]))
    ramp = np.arange(1, _SIZE + 1) / _SIZE
    _save(
        _IMAGE,
        folder / "image.onnx",
        colours=2 * colours[:, :, None, None],
        offsets=0.002 - np.square(colours).sum(axis=1),
        up=ramp,
        down=ramp[::-1],
        mixing=[[0.5, 0, 1, 0], [0, 0.5, 0, 1], [-0.5, 0, 1, 0], [0, -0.5, 0, 1]],
        origin=[0.5, 0.5, -1, -1],
        points=points[None],
        shifts=0.03 - points.max(axis=1)[None],
        scales=np.full((1, len(PROPS)), 30),
    )
    backbone = Backbone(
        name="props",
        weights_sha256="props",
        size=_SIZE,
        mean=(0, 0, 0),
        std=(1, 1, 1),
        width=len(_TOKENS),
        graph="image.onnx",
    )
    none = Labelled(np.zeros((0, backbone.width), np.float32), np.zeros(0, str))
    recipe = RECIPES["objects-v1"]
    detector = OwlVitSpec(text=files, min_objectness=recipe.min_objectness)
    examples = Examples(CLASSES, none, none)
    Profile(folder, [backbone], examples, recipe.calibrations(), len(CLASSES), detector).save()
    return Profile.load(folder)


def make_calibrated_profile(folder):
    """As objects-v2 is made: an embedder of crops, here of their colours, and calibrated scores."""
    plain = make_profile(folder)
    colours = np.array([colour for colour, _ in PROPS.values()]) / 255
    offsets = 0.02 - np.square(colours).sum(axis=1)
    _save(_EMBEDDER, folder / "crops.onnx", colours=2 * colours[:, :, None, None], offsets=offsets)
    about = {"name": "colours", "weights_sha256": "colours", "mean": (0, 0, 0), "std": (1, 1, 1)}
    embedder = ColourEmbedder(
        **about, size=16, width=len(PROPS), graph="crops.onnx", colour_weight=1
    )
    # The odds are ten times the raw score, so the props' 0.7 is a probability of 0.88.
    by_score = Perceptron(hidden=[[1, *[0] * (len(FEATURES) - 1), 5]], output=[1, np.log(10) - 5])
    confidence = Confidence(known=by_score, unknown=by_score, min_score=0.4)
    detector = plain.detector.model_copy(update={"embedder": embedder, "confidence": confidence})
    none = Labelled(np.zeros((0, embedder.width), np.float32), np.zeros(0, str))
    learners = {name: c.calibration({}) for name, c in RECIPES["objects"].learners.items()}
    examples = Examples(CLASSES, none, none)
    replace(plain, examples=examples, calibrations=learners, detector=detector).save()
    return Profile.load(folder)


def scene(size=(640, 480), **boxes):
    """Each prop at its x, y, width and height on a mottled grey wall. Later ones are in front."""
    wall = Image.fromarray(np.random.default_rng(0).integers(40, 215, (12, 16), np.uint8))
    pixels = np.array(wall.resize(size, Image.NEAREST).convert("RGB"))
    for name, (x, y, width, height) in boxes.items():
        pixels[y : y + height, x : x + width] = PROPS[name][0]
    return pixels


def frames(scenes, seconds=0.3):
    return [Frame(p, round(i * seconds * 1e9), 0, str(i)) for i, p in enumerate(scenes)]


def depth(metres, stamp, encoding="16UC1", size=(640, 480), frame_id="cam"):
    values = np.broadcast_to(metres, size[::-1])
    rows = np.uint16(1000 * values) if encoding == "16UC1" else np.float32(values)
    message = ImageMessage(width=size[0], height=size[1], encoding=encoding, step=rows[0].nbytes)
    message.header = Header(stamp=to_time(stamp), frame_id=frame_id)
    message.data.frombytes(rows.tobytes())
    return message


def calibration(k=(500, 0, 320, 0, 500, 240, 0, 0, 1), size=(640, 480), p=(0,) * 12, **fields):
    k, p = [*map(float, k)], [*map(float, p)]
    return CameraInfo(width=size[0], height=size[1], k=k, p=p, **fields)
