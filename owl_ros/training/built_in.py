"""Builds a built-in profile, or the network for masks, from its recipe."""

from pathlib import Path

import numpy as np

from owl_ros.errors import ProfileError
from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.storage import locations
from owl_ros.storage.built_in import MASKS, RECIPES, SEGMENTER
from owl_ros.storage.profile import Profile, replacing
from owl_ros.terminal import note
from owl_ros.training import hub
from owl_ros.vision.masks import network
from owl_ros.vision.objects.detectors.owlvit.detector import OwlVitSpec
from owl_ros.vision.text import words


def build(name: str, out: Path) -> None:
    """Downloads the recipe's weights, exports them to ONNX, and writes the profile to `out`."""
    if name not in RECIPES:
        choices = ", ".join([*RECIPES, MASKS])
        raise ProfileError(f"there is no built-in profile {name!r}. There are: {choices}")
    recipe = RECIPES[name]
    parts = [part for part in (recipe, recipe.embedder, recipe.namer) if part]
    models = ", ".join(dict.fromkeys(part.model for part in parts))
    note(f"Building the {name} profile from {models}. This is needed only once.")
    try:
        extras = hub.CLIP_TOKENIZER if recipe.is_detector else ()
        weights = hub.fetch(recipe.model, recipe.revision, extras)
        for part in parts[1:]:  # So that a failed download comes before the slow exports
            hub.fetch(part.model, part.revision)
    except ProfileError as error:
        raise ProfileError(
            f"the built-in profile {name} is not built yet, and {error} Or build it on another "
            f"machine with `owl profile build {name} --out FOLDER`, copy the folder here, and "
            "start with profile:=FOLDER."
        ) from None

    with replacing(out) as folder:
        graph = folder / "backbone.onnx"
        if recipe.is_detector:
            from owl_ros.training import embedder, owlvit, quantization, siglip

            backbone, text = owlvit.export(recipe.model, weights, recipe.size, graph)
            if recipe.presets:
                backbone = quantization.with_int8(backbone, folder)
            names = words.CLASSES
            namer = siglip.write(recipe.namer, folder) if recipe.namer else None
            present = namer.image if namer else None
            crops = embedder.write(recipe.embedder, folder, present) if recipe.embedder else None
            detector = OwlVitSpec(
                text=text,
                min_objectness=recipe.min_objectness,
                embedder=crops,
                confidence=recipe.confidence(),
                presets=recipe.calibrated_presets() or None,
                namer=namer,
            )
        else:
            from owl_ros.training import export

            backbone = export.export(recipe.model, weights, recipe.size, graph, head=True)
            names, detector = tuple(export.imagenet_names()), None
        width = (detector.embedder if detector and detector.embedder else backbone).width
        empty = Labelled(np.zeros((0, width), np.float32), np.zeros(0, str))
        examples = Examples(names, empty, empty)
        Profile(folder, [backbone], examples, recipe.calibrations(), len(names), detector).save()


def build_segmenter(out: Path) -> None:
    """Downloads the network for masks, exports it to ONNX, and writes it to `out`."""
    note(f"Building the network for masks from {SEGMENTER.model}. This is needed only once.")
    try:
        weights = hub.fetch(SEGMENTER.model, SEGMENTER.revision)
    except ProfileError as error:
        raise ProfileError(
            f"the network for masks is not built yet, and {error} Or build it on another machine "
            f"with `owl profile build {MASKS} --out FOLDER`, and copy that folder to "
            f"{locations.built_in_profile(SEGMENTER.folder)}."
        ) from None

    from owl_ros.training import sam

    with replacing(out, (network.MANIFEST, *network.FILES)) as folder:
        sam.write(SEGMENTER, weights, folder)
