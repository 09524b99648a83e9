"""A profile's networks in PyTorch again, for `owl bench` to compare with."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from owl_ros.arrays import Array
from owl_ros.errors import ProfileError
from owl_ros.storage.built_in import RECIPES
from owl_ros.storage.profile import Profile
from owl_ros.training import hub
from owl_ros.vision.objects.detectors.owlvit.detector import OwlVitSpec


def weights_of(profile: Profile) -> list[Path]:
    """Each backbone's folder. It says why there can be no baseline, before one is started."""
    if profile.detector and not isinstance(profile.detector, OwlVitSpec):
        raise ProfileError("a trained detector is kept only in ONNX")
    revisions = {recipe.model: recipe.revision for recipe in RECIPES.values()}
    return [hub.fetch(b.name, revisions.get(b.name)) for b in profile.backbones]


def eager_network(profile: Profile, device: str, threads: int) -> Callable[[Array], list[Any]]:
    """From a frame to the outputs, in fp32. `device` is where the agent runs."""
    import torch

    from owl_ros.training import export, owlvit

    torch.set_num_threads(threads)
    place = "cpu" if device == "cpu" else "cuda"
    networks = [
        owlvit.ImageTower(owlvit.load(folder))
        if profile.detector
        else export.load(folder, backbone.size, head=profile.head_classes > 0)
        for backbone, folder in zip(profile.backbones, weights_of(profile), strict=True)
    ]
    networks = [network.eval().to(place) for network in networks]

    def run(pixels: Array) -> list[Any]:
        with torch.inference_mode():
            inputs = (torch.from_numpy(b.preprocess(pixels)).to(place) for b in profile.backbones)
            return [out.cpu() for net, x in zip(networks, inputs, strict=True) for out in net(x)]

    return run
