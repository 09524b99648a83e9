"""Trains a detector on a data set with boxes, and writes it as a profile for objects mode."""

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
from owl_ros.training.detector.trainer import weights_digest
from owl_ros.vision.objects.detectors.trained import TrainedFiles, TrainedSpec
from owl_ros.vision.text.words import name_key

_MAX_LISTED = 5  # Class names in one message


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
    """Trains a new detector, and writes its profile to `out`.

    Args:
        backbone: A model's name on the hub, or a folder. Default: `DEFAULT_BACKBONE`.
        size: The side of the backbone's input, in pixels. Default: `trunk.SIZE`.
        train_backbone: Whether to fine-tune the backbone too, after the proposer and the head.
        with_embedder: Whether to embed crops with the built-in objects profile's embedder, and so
            share its embedding space. Otherwise embeddings are pooled from the backbone.
    """
    samples, name, work = _read(dataset, ()), backbone or DEFAULT_BACKBONE, _work_folder(out)
    with replacing(out) as folder:
        weights, graph = hub.fetch(name), folder / "backbone.onnx"
        network = trunk.load(name, weights, size or trunk.SIZE)
        note(f"Exporting {name}")
        space = trunk.write(network, name, sha256(weights / hub.WEIGHTS), graph)
        recipe = RECIPES[OBJECTS].embedder if with_embedder else None
        crops = embedder.write(recipe, folder) if recipe else None
        detector = incremental.untrained(space.width, config).to(_torch_device(device))
        cache = FeatureCache(space, graph, device, work / "features")
        stages = Stages(detector, cache, work / "checkpoints")
        kept = incremental.grow(stages, samples, [])
        if train_backbone:
            stages.train_all(network, with_views(samples))
            space = trunk.write(network, f"{name}, retrained", weights_digest(network).hex(), graph)
            cache = FeatureCache(space, graph, device, work / "features")
            cache.compute(kept)
        none = Labelled(np.zeros((0, (crops or space).width), np.float32), np.zeros(0, str))
        constants = RECIPES[OBJECTS].calibrations()
        if not crops:
            constants = {"adaptive": calibration.calibrate(cache, kept)}
        files = TrainedFiles(anchors=config.anchors)
        about = TrainedSpec(
            trained=files, min_objectness=calibration.MIN_OBJECTNESS, embedder=crops
        )
        profile = Profile(folder, [space], Examples((), none, none), constants, detector=about)
        _save(profile, files, detector, cache, kept)
    return _clean_up_and_load(out)


def extend(
    dataset: Path, out: Path, base: Profile, config: DetectorConfig, device: str = "auto"
) -> Profile:
    """Adds a data set's classes to the trained detector in `base`, and writes it to `out`.

    The old classes keep their ids, and the fingerprint stays. `out` may be `base`'s folder.
    """
    assert isinstance(base.detector, TrainedSpec), "only a trained detector has a head to extend"
    files, old, work = base.detector.trained, base.examples.names, _work_folder(out)
    samples = _read(dataset, old)
    if repeated := [name for name in names_in(samples) if name in old]:
        note(f"These classes are known already, and get more examples: {_listed(repeated)}")
    with replacing(out) as folder:
        [space] = place_backbones((), None, base, folder)
        for name in base.embedder.files if base.embedder else ():
            shutil.copyfile(base.folder / name, folder / name)
        config = replace(config, anchors=files.anchors)
        detector = Network.load(base.folder / files.weights, old, config).to(_torch_device(device))
        cache = FeatureCache(space, folder / space.graph, device, work / "features")
        stages = Stages(detector, cache, work / "checkpoints")
        kept = incremental.grow(stages, samples, exemplars.load(base.folder / files.exemplars))
        _save(replace(base, folder=folder), files, detector, cache, kept)
    return _clean_up_and_load(out)


def _read(dataset: Path, known: Sequence[str]) -> list[Sample]:
    """Reads the train split, and refuses a data set that cannot be used before training starts."""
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
    more = len(names) - _MAX_LISTED
    return ", ".join(names[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")


def _torch_device(device: str) -> str:
    if device not in ("auto", "cpu") and not torch.cuda.is_available():
        raise DeviceError(f"PyTorch finds no GPU, so it cannot train on {device}. Use auto or cpu.")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def _save(
    profile: Profile,
    files: TrainedFiles,
    detector: Network,
    cache: FeatureCache,
    kept: Sequence[Sample],
) -> None:
    """Writes the detector's graph and weights, the exemplars `kept`, and the profile itself."""
    folder, names = profile.folder, detector.names
    cache.compute(kept[:1])
    detector.export(cache(kept[:1])[0], folder / files.graph)
    detector.save(folder / files.weights)
    exemplars.save(kept, cache.backbone.size, folder / files.exemplars)
    examples = replace(profile.examples, names=names)
    replace(profile, examples=examples, head_classes=len(names)).save()


def _work_folder(out: Path) -> Path:
    """The folder for cached features and checkpoints, from which an interrupted fit resumes."""
    return out.resolve().with_name(f"{out.resolve().name}.fitting")


def _clean_up_and_load(out: Path) -> Profile:
    with contextlib.suppress(OSError):
        for part in ("features", "checkpoints"):
            shutil.rmtree(_work_folder(out) / part)
        _work_folder(out).rmdir()
    return Profile.load(out)
