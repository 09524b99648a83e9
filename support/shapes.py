"""A toy world to train detectors in: coloured squares, and a real but tiny, untrained DINOv2."""

import json

import numpy as np
from PIL import Image

COLOURS = {
    "apple": (230, 30, 30),
    "bolt": (30, 220, 30),
    "gear": (30, 30, 240),
    "key": (240, 230, 20),
}
SIDE = 140
_CORNERS = [(x, y) for x in (0, SIDE // 2) for y in (0, SIDE // 2)]
_CLUTTER = [(0, 0, 0), (255, 255, 255), (0, 160, 255), (120, 0, 220), (255, 250, 120)]
QUICK = ("--size", 112, "--anchors", "random")


def make_backbone(folder):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=48, num_hidden_layers=1, num_attention_heads=2, image_size=112, patch_size=14
    )
    transformers.Dinov2Model(config).save_pretrained(folder)
    return folder


def scene(names, seed):
    """Each thing in a corner of its own. Gives the pixels, and each thing's box."""
    rng, boxes = np.random.default_rng(seed), {}
    pixels = np.full((SIDE, SIDE, 3), (124, 116, 104), np.uint8)
    for name, corner in zip(names, rng.permutation(_CORNERS), strict=False):
        (x, y), side = corner + rng.integers(2, 14, 2), rng.integers(40, 56)
        pixels[y : y + side, x : x + side] = COLOURS.get(name) or rng.choice(_CLUTTER)
        boxes[name] = [int(x), int(y), int(side), int(side)]
    return pixels, boxes


def write_coco(folder, names, count=12, edit=lambda document: None):
    folder.mkdir(parents=True)
    document = {
        "images": [],
        "annotations": [],
        "categories": [{"id": n, "name": n} for n in names],
    }
    for number in range(count):
        pixels, boxes = scene([*names, "clutter"], number)
        del boxes["clutter"]  # As in real pictures, not everything has a box.
        Image.fromarray(pixels).save(folder / f"{number}.png")
        document["images"].append({"id": number, "file_name": f"{number}.png"})
        document["annotations"] += [
            {"image_id": number, "category_id": name, "bbox": box} for name, box in boxes.items()
        ]
    edit(document)
    (folder / "train.json").write_text(json.dumps(document))
    return folder
