"""Reads classification data sets, laid out as CLASS/... or as {train,val,test}/CLASS/..."""

from pathlib import Path

from owl_ros.errors import DataError
from owl_ros.sources.folder import Picture, find_pictures, is_hidden, is_picture, text
from owl_ros.sources.frame import Warn

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read_dataset(root: Path, warn: Warn) -> dict[str, list[Picture]]:
    """The pictures of each split that exists. Plain class folders are the `train` split."""
    if not root.is_dir():
        raise DataError(f"{root} is not a folder. A data set has one folder for each class.")
    folders = _subfolders(root)
    # A class may be called "train" too, but then it has no class folders inside.
    splits = [f for f in folders if f.name.lower() in SPLITS and _subfolders(f)]
    for folder in folders if splits else []:
        if folder not in splits and find_pictures(folder):
            warn(f"passed over {folder}, which is not a split with class folders")

    dataset: dict[str, list[Picture]] = {}
    spellings: dict[str, str] = {}  # val/Cup is train/cup, and not an unknown class.
    for split in sorted(splits, key=lambda f: SPLITS[f.name.lower()] != "train") or [root]:
        if loose := [f for f in split.iterdir() if is_picture(f) and not is_hidden(f.name)]:
            warn(f"passed over {len(loose)} pictures in {split} that are in no class folder")
        for folder in _subfolders(split):
            if not (files := find_pictures(folder)):
                warn(f"passed over {folder}, which holds no pictures")
                continue
            name = text(folder.name).strip()
            name = spellings.setdefault(name.casefold(), name)
            key = SPLITS[split.name.lower()] if splits else "train"
            dataset.setdefault(key, []).extend(Picture(file, name) for file in files)
    if not dataset:
        raise DataError(f"{root} has no class folders with pictures, such as {root}/cup/1.jpg")
    names = sorted({picture.truth for picture in dataset.get("train", ())})
    return {split: _numbers_to_names(pictures, names, warn) for split, pictures in dataset.items()}


def _numbers_to_names(pictures: list[Picture], names: list[str], warn: Warn) -> list[Picture]:
    """Renames a split's classes 0, 1, ... to the sorted training classes `names`, if they fit.

    ImageNet-V2's folders are numbered in this way. Any other split is returned as it is.
    """
    by_number = {str(number): name for number, name in enumerate(names)}
    folders = {picture.truth for picture in pictures}
    # A folder that has a training class's name shows that the numbers are not positions.
    if not names or not by_number.keys() <= folders or folders & set(names):
        return pictures
    warn(f"folders 0 to {len(names) - 1} are taken for the training classes, in sorted order")
    return [Picture(p.path, by_number.get(p.truth, p.truth)) for p in pictures]


def _subfolders(folder: Path) -> list[Path]:
    return sorted(f for f in folder.iterdir() if f.is_dir() and not is_hidden(f.name))
