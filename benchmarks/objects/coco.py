"""Compares objects mode with plain OWL-ViT on COCO, with VOC's classes known.

    python -m benchmarks.objects.coco COCO CACHE [--validate]

COCO holds train.json, test.json and their folders. With --validate, the last third of the train
pictures takes the place of the test pictures.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from scipy.special import expit

from benchmarks.outputs import cache_in
from owl_ros.evaluation.detection import score
from owl_ros.evaluation.matching import SCORE_FLOOR, Predictions, Truth
from owl_ros.learning import Kind
from owl_ros.learning.memory.records import Status
from owl_ros.pipeline.box_dataset import label_scenes
from owl_ros.pipeline.profiles import open_extractor, open_profile
from owl_ros.settings import ExtractorSettings
from owl_ros.sources.boxed import Scene, read_scenes
from owl_ros.storage.state import list_classes
from owl_ros.vision.image import boxes
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.objects.detectors.owlvit.word_scores import WordScorer
from owl_ros.vision.regions import Queries
from owl_ros.vision.text import encoder, words

VOC = (
    "aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,dining table,dog,horse,motorbike,"
    "person,potted plant,sheep,sofa,train,tvmonitor"
)
KNOWN = VOC.split(",")
PROFILE = "objects"


def plain_owlvit(scenes: list[Scene]) -> list[Predictions]:
    """Returns the predictions of the baseline, plain OWL-ViT.

    It has one prompt for each class. Each box takes its best class, and non-maximum suppression
    runs within a class.
    """
    profile = open_profile(PROFILE)
    extractor = open_extractor(profile, ExtractorSettings(quality="best", precision="fp32"))
    unsaved = profile.detector.text.model_copy(update={"words": "none"})
    with patch.object(encoder.TextFiles, "prompts", ["a photo of a {}"]):
        queries = encoder.TextEncoder(profile.folder, unsaved).embed(KNOWN)
    found = []
    for scene in scenes:
        pixels = read_picture(scene.path)
        out = {name: batch[0] for name, batch in extractor.run(pixels)[0].items()}
        scores = expit((queries @ out["embedding"].T + out["shift"]) * out["scale"])
        best, rows = scores.max(axis=0), np.argsort(-scores.max(axis=0))
        rows = rows[best[rows] >= SCORE_FLOOR]
        ids, corners = scores.argmax(axis=0)[rows], np.hsplit(out["boxes"][rows], 2)
        shown = boxes.clip(boxes.around(*corners), 1, 1) * np.tile(pixels.shape[1::-1], 2)
        kept = boxes.suppress((boxes.iou(shown, shown) > 0.5) & (ids[:, None] == ids))
        found.append(
            Predictions(shown[kept], ids[kept], np.take(KNOWN, ids[kept]), best[rows][kept])
        )
    return found


def agent(scenes: list[Scene], **settings: str) -> list[Predictions]:
    """Returns the predictions of objects mode, with VOC's classes known."""
    values = {"mode": "objects", "classes": VOC, **settings}
    return [found for _, found, _ in label_scenes(scenes, values, print)]


def without_words_for(names: set[str]) -> list[words.Entry]:
    """Returns the built-in vocabulary without the entries that name one of these classes."""
    profile = open_profile(PROFILE)
    scorer = WordScorer(profile.detector.text_encoder(profile.folder), Queries(tuple(names)), ())
    banned = {word for name in names for word in scorer.family(name)}
    return [entry for entry in words.THINGS if banned.isdisjoint(entry)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()
    cache_in(options.cache)
    train, test = (
        sorted(read_scenes(options.coco, split, print)[1], key=lambda scene: scene.path)
        for split in ("train", "test")
    )
    if options.validate:
        train, test = train[: 2 * len(train) // 3], train[2 * len(train) // 3 :]
    truths = [Truth.of(scene, 0, 0) for scene in test]

    def report(title: str, found: list[Predictions], more: str = "") -> None:
        figures = score(list(zip(truths, found, strict=True)), KNOWN).summary()
        print(f"{title}: {', '.join(f'{n} {value}' for n, value, _ in figures)}{more}", flush=True)

    report("Plain OWL-ViT", plain_owlvit(test))
    report("Objects mode", agent(test))
    unknown = {thing.name for scene in train + test for thing in scene.things} - set(KNOWN)
    things = without_words_for(unknown)
    removed = f"; {len(words.THINGS) - len(things)} of {len(words.THINGS)} things removed"
    with patch.object(words, "THINGS", things):
        report("Without words for the unknown classes", agent(test), removed)

    with TemporaryDirectory() as folder:
        state = Path(folder, "state.db")
        agent(train, state=str(state))
        for learning in ("false", "true"):
            found = agent(test, state=str(state), learning=learning)
            in_use = [r for r in list_classes(state) if r.status is Status.ACTIVE]
            count = sum(record.kind is Kind.DISCOVERED for record in in_use)
            report(f"After the train pictures, learning {learning}", found, f" of {count}")


if __name__ == "__main__":
    main()
