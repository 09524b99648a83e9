"""Profiles for objects mode from data sets with boxes."""

import contextlib
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from owl_ros.errors import DataError, DeviceError
from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.sources.boxed import read_scenes
from owl_ros.storage.built_in import OBJECTS, RECIPES
from owl_ros.storage.profile import Profile, replacing, sha256
from owl_ros.terminal import note, warn
from owl_ros.training import embedder, hub
from owl_ros.training.datasets import DEFAULT_BACKBONE, place_backbones
from owl_ros.training.detector import calibration, incremental
from owl_ros.training.detector.config import MAX_CLASSES, DetectorConfig
from owl_ros.training.detector.data import exemplars
from owl_ros.training.detector.data.feature_cache import FeatureCache
from owl_ros.training.detector.data.samples import Sample, names_in, read_samples, with_views
from owl_ros.training.detector.model import trunk
from owl_ros.training.detector.model.network import Network
from owl_ros.training.detector.stages import Stages
from owl_ros.training.detector.trainer import weights_of
from owl_ros.vision.objects.detectors.trained import TrainedFiles, TrainedSpec
from owl_ros.vision.text.words import name_key

_SHOWN = 5


def fit(
    dataset: Path,
    out: Path,
    config: DetectorConfig,
    backbone: str = "",
    size: int | None = None,
    device: str = "auto",
    train_backbone: bool = False,
    with_embedder: bool = False,
) -> Profile:
    """A new detector. `with_embedder` gives it the built-in objects profile's embedding space."""
    samples, name, work = _read(dataset, ()), backbone or DEFAULT_BACKBONE, _work_folder(out)
    with replacing(out) as folder:
        weights, graph = hub.fetch(name), folder / "backbone.onnx"
        network = trunk.load(name, weights, size or trunk.SIZE)
        note(f"Exporting {name}")
        space = trunk.write(network, name, sha256(weights / hub.WEIGHTS), graph)
        recipe = RECIPES[OBJECTS].embedder if with_embedder else None
        crops = embedder.write(recipe, folder) if recipe else None
        detector = incremental.untrained(space.width, config).to(_torch_device(device))
        grids = FeatureCache(space, graph, device, work / "features")
        stages = Stages(detector, grids, work / "checkpoints")
        kept = incremental.grow(stages, samples, [])
        if train_backbone:
            stages.train_all(network, with_views(samples))
            space = trunk.write(network, f"{name}, retrained", weights_of(network).hex(), graph)
            grids = FeatureCache(space, graph, device, work / "features")
            grids.compute(kept)
        none = Labelled(np.zeros((0, (crops or space).width), np.float32), np.zeros(0, str))
        constants = RECIPES[OBJECTS].calibrations()
        if not crops:
            constants = {"adaptive": calibration.calibrate(grids, kept)}
        files = TrainedFiles(anchors=config.anchors)
        about = TrainedSpec(
            trained=files, min_objectness=calibration.MIN_OBJECTNESS, embedder=crops
        )
        profile = Profile(folder, [space], Examples((), none, none), constants, detector=about)
        _save(profile, files, detector, grids, kept)
    return _finish(out)


def extend(
    dataset: Path, out: Path, base: Profile, config: DetectorConfig, device: str = "auto"
) -> Profile:
    """The old classes keep their positions, and the fingerprint stays. `out` may be `base`."""
    assert isinstance(base.detector, TrainedSpec), "only a trained detector has a head to extend"
    files, old, work = base.detector.trained, base.examples.names, _work_folder(out)
    samples = _read(dataset, old)
    if again := [name for name in names_in(samples) if name in old]:
        note(f"Known already, so their boxes are more examples: {_listed(again)}")
    with replacing(out) as folder:
        [space] = place_backbones((), None, base, folder)
        if base.embedder:
            shutil.copyfile(base.folder / base.embedder.graph, folder / base.embedder.graph)
        config = replace(config, anchors=files.anchors)
        detector = Network.load(base.folder / files.weights, old, config).to(_torch_device(device))
        grids = FeatureCache(space, folder / space.graph, device, work / "features")
        stages = Stages(detector, grids, work / "checkpoints")
        kept = incremental.grow(stages, samples, exemplars.load(base.folder / files.exemplars))
        _save(replace(base, folder=folder), files, detector, grids, kept)
    return _finish(out)


def _read(dataset: Path, known: Sequence[str]) -> list[Sample]:
    """Everything that can be refused before the slow part."""
    split, scenes = read_scenes(dataset, "", warn, ("train",))
    samples = read_samples(scenes, known, warn)
    if not (names := names_in(samples)):
        raise DataError(f"every box in the {split} split of {dataset} is a crowd or difficult")
    listed = {*scenes[0].listed, *(thing.name for scene in scenes for thing in scene.things)}
    learned = set(map(name_key, [*known, *names]))
    if unseen := sorted(name for name in listed if name_key(name) not in learned):
        warn(f"these classes have no usable box in {split}, and are left out: {_listed(unseen)}")
    if len(learned) > MAX_CLASSES:
        raise DataError(f"that would be {len(learned)} classes, and the limit is {MAX_CLASSES}")
    note(f"Training on {len(samples)} pictures ({split}) of: {_listed(names)}")
    return samples


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_SHOWN]) + f" and {len(names) - _SHOWN} more" * (len(names) > _SHOWN)


def _torch_device(device: str) -> str:
    if device not in ("auto", "cpu") and not torch.cuda.is_available():
        raise DeviceError(f"PyTorch finds no GPU, so it cannot train on {device}. Use auto or cpu.")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def _save(
    profile: Profile,
    files: TrainedFiles,
    detector: Network,
    grids: FeatureCache,
    kept: Sequence[Sample],
) -> None:
    folder, names = profile.folder, detector.names
    grids.compute(kept[:1])
    detector.export(grids(kept[:1])[0], folder / files.graph)
    detector.save(folder / files.weights)
    exemplars.save(kept, grids.backbone.size, folder / files.exemplars)
    replace(
        profile, examples=replace(profile.examples, names=names), head_classes=len(names)
    ).save()


def _work_folder(out: Path) -> Path:
    """It outlasts an interruption, so that the same command goes on from there."""
    return out.resolve().with_name(f"{out.resolve().name}.fitting")


def _finish(out: Path) -> Profile:
    with contextlib.suppress(OSError):
        for part in ("features", "checkpoints"):
            shutil.rmtree(_work_folder(out) / part)
        _work_folder(out).rmdir()
    return Profile.load(out)
