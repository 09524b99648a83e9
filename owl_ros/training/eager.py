"""Loads a profile's networks in eager PyTorch, as the baseline of `owl bench`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from owl_ros.arrays import Array
from owl_ros.errors import ProfileError
from owl_ros.storage.built_in import RECIPES
from owl_ros.storage.profile import Profile
from owl_ros.training import hub
from owl_ros.vision.objects.detectors.owlvit.detector import OwlVitSpec


def fetch_weights(profile: Profile) -> list[Path]:
    """Fetches each backbone's pretrained weights, and returns their folders.

    If there can be no baseline, it raises a `ProfileError` that says why, without loading a
    network.
    """
    if profile.detector and not isinstance(profile.detector, OwlVitSpec):
        raise ProfileError("a trained detector is kept only in ONNX")
    revisions = {recipe.model: recipe.revision for recipe in RECIPES.values()}
    return [hub.fetch(b.name, revisions.get(b.name)) for b in profile.backbones]


def eager_network(profile: Profile, device: str, threads: int) -> Callable[[Array], list[Any]]:
    """Returns a function from an RGB frame to the networks' outputs, computed in fp32.

    `device` is the agent's. Any but "cpu" means CUDA.
    """
    import torch

    from owl_ros.training import export, owlvit

    torch.set_num_threads(threads)
    target = "cpu" if device == "cpu" else "cuda"
    networks = [
        owlvit.ImageTower(owlvit.load(folder))
        if profile.detector
        else export.load(folder, backbone.size, head=profile.head_classes > 0)
        for backbone, folder in zip(profile.backbones, fetch_weights(profile), strict=True)
    ]
    networks = [network.eval().to(target) for network in networks]

    def run(pixels: Array) -> list[Any]:
        with torch.inference_mode():
            inputs = (torch.from_numpy(b.preprocess(pixels)).to(target) for b in profile.backbones)
            return [out.cpu() for net, x in zip(networks, inputs, strict=True) for out in net(x)]

    return run
