"""Fits a profile for frames mode to a data set that has a folder of pictures for each class."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from owl_ros.errors import DataError
from owl_ros.learning.known import head_extension
from owl_ros.learning.known.examples import MAX_EXAMPLES, Examples, Labelled, balanced_rows
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import LEARNERS, Calibration
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID
from owl_ros.sources.dataset import nesting_note, read_dataset
from owl_ros.sources.folder import Picture
from owl_ros.storage.profile import Profile, replacing
from owl_ros.terminal import note, warn
from owl_ros.training import held_out
from owl_ros.training.datasets import DatasetEmbedder, place_backbones

_MAX_LISTED = 50  # Classes that are listed before fitting
_MAX_TEST = 2000  # Test pictures that are scored. They give the accuracy to within 2 points.


def fit(
    dataset: Path,
    out: Path,
    backbones: Sequence[str] = (),
    size: int | None = None,
    base: Profile | None = None,
    device: str = "auto",
    seed: int = 0,
    variant: Variant | None = None,
    innermost: bool = False,
) -> Profile:
    """Embeds the pictures, calibrates every learner on them, and writes the profile to `out`.

    If `base` has a network's own head, its learners' constants stay, and only the added classes
    are fitted.

    Args:
        backbones, size: The models to export, and the side of their input in pixels.
        base: A profile to add the classes to. Its classes keep their ids, and its backbones and so
            its fingerprint stay.
        variant: The options of the paper's learners.
        innermost: Whether the classes are the innermost folders, and not the top ones.
    """
    splits = read_dataset(dataset, warn, innermost)
    _list_classes(splits.get("train", []))
    if not innermost and (nesting := nesting_note(dataset)):
        note(nesting)
    _check_classes(dataset, splits.get("train", []), base)
    with replacing(out) as folder:
        networks = place_backbones(backbones, size, base, folder)
        embedder = DatasetEmbedder(folder, networks, device)
        train, _ = embedder.embed(_bounded(splits["train"], "train"), "train")
        val, _ = embedder.embed(_bounded(splits.get("val", []), "val"), "val")
        if unread := {picture.truth for picture in splits["train"]} - set(train.y):
            raise DataError(f"no picture of the class {min(unread)!r} can be read")
        if base:
            train = base.examples.train + _respelled(train, base)
            val = base.examples.val + _respelled(val, base)
        first = base.examples.names if base else ()
        examples = Examples.prepare(train, val, np.random.default_rng(seed), first)
        examples = examples.bounded(MAX_EXAMPLES)
        calibrations = _calibrate(Fitting(examples, seed), base, variant or Variant())
        Profile(folder, networks, examples, calibrations, base.head_classes if base else 0).save()
    return Profile.load(out)


def assess(
    profile: Profile, dataset: Path, device: str = "auto", seed: int = 0, innermost: bool = False
) -> held_out.HeldOutScores | None:
    """Scores a profile that was fitted on `dataset`: on its test split, if it has one."""
    splits = read_dataset(dataset, lambda _: None, innermost)  # `fit` has given the warnings.
    test = profile.examples.train[:0]
    if pictures := splits.get("test"):
        embedder = DatasetEmbedder(profile.folder, profile.backbones, device)
        test = _respelled(embedder.embed(_bounded(pictures, "test", _MAX_TEST), "test")[0], profile)
    trained = {picture.truth for picture in splits["train"]}
    has_val = any(picture.truth in trained for picture in splits.get("val", []))
    return held_out.score(profile, test, has_val, seed)


def _list_classes(train: Sequence[Picture]) -> None:
    """Prints the classes that were found, each with its number of pictures."""
    if counts := sorted(Counter(picture.truth for picture in train).items()):
        note(f"Found {len(counts)} class{'es' * (len(counts) > 1)}, with these training pictures:")
    for name, count in counts[:_MAX_LISTED]:
        note(f"{count:7}  {name}")
    if len(counts) > _MAX_LISTED:
        note(f"  and {len(counts) - _MAX_LISTED} more classes")


def _check_classes(dataset: Path, train: Sequence[Picture], base: Profile | None) -> None:
    """Refuses a set of classes that cannot be fitted, before any picture is embedded."""
    names = {picture.truth for picture in train}
    if not names:
        raise DataError(f"{dataset} has no train folder with class folders")
    if (count := len(names.union(base.examples.names if base else ()))) > FIRST_DISCOVERED_ID:
        raise DataError(f"that makes {count} known classes, and the limit is {FIRST_DISCOVERED_ID}")
    if base is None and len(names) < 2:
        raise DataError(
            f"{dataset} has only the class {min(names)!r}, and a class is fitted against the "
            "others. Add a second, even if only of backgrounds, or use --from frames."
        )
    head = {name.casefold() for name in base.examples.names[: base.head_classes]} if base else ()
    if taken := [name for name in names if name.casefold() in head]:
        raise DataError(
            f"{min(taken)!r} is one of the network's own classes, which take no examples. "
            "Give the folder another name."
        )


def _bounded(pictures: list[Picture], split: str, limit: int = MAX_EXAMPLES) -> list[Picture]:
    """Samples the pictures down to `limit`, balanced between the classes."""
    if len(pictures) <= limit:
        return pictures
    rows = balanced_rows(np.array([picture.truth for picture in pictures]), limit)
    note(f"Using {len(rows)} of the {len(pictures)} {split} pictures, which is the limit")
    return [pictures[row] for row in rows]


def _respelled(rows: Labelled, base: Profile) -> Labelled:
    """Gives labels the spelling of `base`, so that a folder `Cup` adds to the class `cup`."""
    known = {name.casefold(): name for name in base.examples.names}
    return Labelled(rows.x, np.array([known.get(y.casefold(), y) for y in rows.y.tolist()], str))


def _calibrate(fitting: Fitting, base: Profile | None, variant: Variant) -> dict[str, Calibration]:
    """Calibrates each learner, or only fits the added classes if `base` has a network's head."""
    if base and base.head_classes:
        arrays = head_extension.fit(fitting.examples)
        return {name: replace(c, arrays=arrays) for name, c in base.calibrations.items()}
    calibrations = {}
    for name, learner in LEARNERS.items():
        note(f"Calibrating {name}")
        calibrations[name] = learner.calibrate(fitting, variant)
    return calibrations
