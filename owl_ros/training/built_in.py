"""Builds a built-in profile from its recipe."""

from pathlib import Path

import numpy as np

from owl_ros.errors import ProfileError
from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.storage.built_in import RECIPES
from owl_ros.storage.profile import Profile, replacing
from owl_ros.terminal import note
from owl_ros.training import hub
from owl_ros.vision.objects.detectors.owlvit.detector import OwlVitSpec
from owl_ros.vision.text import words


def build(name: str, out: Path) -> None:
    """Downloads the recipe's weights, exports them to ONNX, and writes the profile to `out`."""
    if name not in RECIPES:
        choices = ", ".join(RECIPES)
        raise ProfileError(f"there is no built-in profile {name!r}. There are: {choices}")
    recipe = RECIPES[name]
    parts = [part for part in (recipe, recipe.embedder, recipe.namer) if part]
    models = ", ".join(part.model for part in parts)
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
            from owl_ros.training import embedder, owlvit, siglip

            backbone, text = owlvit.export(recipe.model, weights, recipe.size, graph)
            names = words.CLASSES
            detector = OwlVitSpec(
                text=text,
                min_objectness=recipe.min_objectness,
                embedder=embedder.write(recipe.embedder, folder) if recipe.embedder else None,
                confidence=recipe.confidence(),
                namer=siglip.write(recipe.namer, folder) if recipe.namer else None,
            )
        else:
            from owl_ros.training import export

            backbone = export.export(recipe.model, weights, recipe.size, graph, head=True)
            names, detector = tuple(export.imagenet_names()), None
        width = (detector.embedder if detector and detector.embedder else backbone).width
        empty = Labelled(np.zeros((0, width), np.float32), np.zeros(0, str))
        examples = Examples(names, empty, empty)
        Profile(folder, [backbone], examples, recipe.calibrations(), len(names), detector).save()
