"""Makes instance masks of boxes with SAM 2 (Ravi et al., 2024), which needs no depth."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict

from owl_ros.arrays import Array, Arrays
from owl_ros.documents import read_json
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.image.boxes import clip, far_corner, window
from owl_ros.vision.runtime import reference
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.runtime.session import Session

MANIFEST, ENCODER, DECODER = "segmenter.json", "encoder.onnx", "decoder.onnx"
REFERENCE_MASKS = "reference_masks.npy"  # PyTorch's `logits > 0` for `REFERENCE_CORNERS`
FILES = (ENCODER, DECODER, reference.FILE, REFERENCE_MASKS)

# The cup and the spoon in the reference photo
REFERENCE_CORNERS = np.array([[0.28, 0.04, 0.69, 0.78], [0.54, 0.16, 0.71, 0.82]], np.float32)
_MIN_REFERENCE_IOU = 0.95
# A share of the box's highest logit, chosen on the tuning patrols. SAM's own threshold, 0, leaves a
# rim of background around thin objects.
_THRESHOLD = 0.1
_CPU_BATCH, _GPU_BATCH = 1, 8  # Boxes in a run. On a CPU, more would only take more memory.


class SegmenterManifest(BaseModel):
    """The content of segmenter.json.

    Attributes:
        encoder: The network that runs once on a frame. Its outputs are inputs of the decoder. That
            also takes `corners`, (n, 4): left, top, right and bottom in fractions of the frame's
            sides. It gives `logits`, (n, size / 4, size / 4), which are positive on the object.
        sha256: The checksum of each of `FILES`, by name.
    """

    model_config = ConfigDict(extra="forbid")

    encoder: Backbone
    sha256: dict[str, str]

    @classmethod
    def read(cls, folder: Path) -> "SegmenterManifest":
        return cls.model_validate(read_json(folder / MANIFEST))


class NetworkSegmenter:
    """Runs SAM's image encoder once on a frame, and its mask decoder on each box.

    `folder` holds the manifest and `FILES`, and `cache` is the folder for GPU engines.

    Attributes:
        sessions: The encoder's and the decoder's.
    """

    def __init__(self, folder: Path, settings: ExtractorSettings, cache: Path) -> None:
        self._backbone = SegmenterManifest.read(folder).encoder
        expected = reference.Reference.load(folder)
        start = partial(
            Session,
            device=settings.device,
            threads=settings.threads,
            cache=cache,
            precision=settings.precision,
            spins=False,
        )
        photo = self._backbone.preprocess(expected.photo)
        self._encoder = start(folder / ENCODER, photo, batch=1, check=expected.check(0, photo))
        self._decoder = start(
            folder / DECODER,
            REFERENCE_CORNERS,
            batch=_CPU_BATCH,
            gpu_batch=_GPU_BATCH,
            shared=self._encoder.sample_outputs,
            check=partial(_mismatch, np.load(folder / REFERENCE_MASKS, allow_pickle=False)),
        )
        self.sessions = [self._encoder, self._decoder]

    def segment(self, pixels: Array, boxes: Array) -> list[Array]:
        """The boolean mask of each box's object, in the shape of `pixels[window(box)]`.

        Masks may overlap, and one may be empty.

        Args:
            pixels: (height, width, 3) 8-bit RGB.
            boxes: (n, 4) in pixels. Without any, no network runs.
        """
        if not len(boxes):
            return []
        height, width = pixels.shape[:2]
        visible = clip(boxes, width, height) / np.array([width, height] * 2, np.float32)
        corners = np.hstack([visible[:, :2], far_corner(visible)])
        features = self._encoder.run(self._backbone.preprocess(pixels))
        logits = self._decoder.run(corners, features)["logits"]
        return [_cut(grid, box, width, height) for grid, box in zip(logits, boxes, strict=True)]


def _cut(logits: Array, box: Array, width: int, height: int) -> Array:
    """The mask in a box's window, from logits that cover the whole frame.

    They are resized bilinearly to the frame's size, but only in the window.
    """
    rows, columns = window(box)
    ys, xs = range(height)[rows], range(width)[columns]
    if not ys or not xs:
        return np.zeros((len(ys), len(xs)), bool)
    scale = np.divide(logits.shape[::-1], (width, height))
    to_grid = np.column_stack([np.diag(scale), np.add((xs[0], ys[0]), 0.5) * scale - 0.5])
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (len(xs), len(ys))
    inside = cv2.warpAffine(logits, to_grid, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return inside > _THRESHOLD * max(inside.max(), 0)


def _mismatch(expected: Array, outputs: Arrays, precision: str) -> str:
    """Why the decoder's outputs for the reference photo are wrong, or "" if they are not."""
    if not np.isfinite(outputs["logits"]).all():
        return "it gives NaN or infinity for the reference photo"
    masks = outputs["logits"] > 0
    iou = (masks & expected).sum() / (masks | expected).sum()
    message = f"its masks differ from those of the reference photo (IoU {iou:.2f})"
    return "" if iou >= _MIN_REFERENCE_IOU else message
