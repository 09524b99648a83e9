"""Reads classification data sets, laid out as CLASS/... or as {train,val,test}/CLASS/..."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from owl_ros.errors import DataError
from owl_ros.sources.folder import Picture, find_pictures, is_hidden, is_picture, text
from owl_ros.sources.frame import Warn

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}

Folders = tuple[str, ...]  # The names on the way from a split to a class folder


def read_class_folders(root: Path, warn: Warn, innermost: bool = False) -> dict[str, list[Path]]:
    """The picture files of each class, by its name. Of a data set with splits, those of `train`.

    `innermost` is as in `read_dataset`.
    """
    classes: dict[str, list[Path]] = {}
    for picture in read_dataset(root, warn, innermost).get("train", []):
        classes.setdefault(picture.truth, []).append(picture.path)
    if not classes:
        raise DataError(f"{root} has no train folder with class folders")
    return dict(sorted(classes.items()))


def nesting_note(root: Path) -> str:
    """Says which class folders hold further folders of pictures, or is "" if none does."""
    nested = [
        (folder, inner)
        for split in _splits(root)[:1] or [root]
        for folder in _subfolders(split)
        if (inner := [f.name for f in _subfolders(folder) if find_pictures(f)])
    ]
    if not nested:
        return ""
    folder, inner = max(nested, key=lambda pair: len(pair[1]))
    examples = ", ".join(map(text, inner[:2])) + ", ..." * (len(inner) > 2)
    others = f", and {len(nested) - 1} more classes have folders inside" * (len(nested) > 1)
    return (
        f"The folders are nested: {text(folder.name)} is one class, with all that is in its "
        f"folders ({examples}){others}. To make each innermost folder a class, add --innermost."
    )


def read_dataset(root: Path, warn: Warn, innermost: bool = False) -> dict[str, list[Picture]]:
    """The pictures of each split that exists. Plain class folders are the `train` split.

    A class is a top folder, with all pictures below it. With `innermost`, it is any folder that
    holds pictures itself. If several of those have one name, their parents' names are put first:
    `Juice/Apple` and `Fruit/Apple` are "Juice Apple" and "Fruit Apple".
    """
    if not root.is_dir():
        raise DataError(f"{root} is not a folder. A data set has one folder for each class.")
    splits = _splits(root)
    for folder in _subfolders(root) if splits else []:
        if folder not in splits and find_pictures(folder):
            warn(f"passed over {folder}, which is not a split with class folders")

    found = [
        (SPLITS[split.name.lower()] if splits else "train", file, folders)
        for split in splits or [root]
        for file, folders in _pictures_with_folders(split, innermost, warn)
    ]
    if not found:
        raise DataError(f"{root} has no class folders with pictures, such as {root}/cup/1.jpg")
    class_names = _class_names(folders for _, _, folders in found)
    dataset: dict[str, list[Picture]] = {}
    for key, file, folders in found:
        dataset.setdefault(key, []).append(Picture(file, class_names[folders]))
    names = sorted({picture.truth for picture in dataset.get("train", ())})
    return {split: _numbers_to_names(pictures, names, warn) for split, pictures in dataset.items()}


def _splits(root: Path) -> list[Path]:
    """The folders that are splits, `train` first."""
    # A class may be called "train" too, but then it has no class folders inside.
    splits = [f for f in _subfolders(root) if f.name.lower() in SPLITS and _subfolders(f)]
    return sorted(splits, key=lambda folder: SPLITS[folder.name.lower()] != "train")


def _pictures_with_folders(
    split: Path, innermost: bool, warn: Warn
) -> Iterator[tuple[Path, Folders]]:
    """Each picture of a split that is in a class folder, with the path to that folder."""
    if loose := [f for f in split.iterdir() if is_picture(f) and not is_hidden(f.name)]:
        warn(f"passed over {len(loose)} pictures in {split} that are in no class folder")
    for folder in _subfolders(split):
        if not (files := find_pictures(folder)):
            warn(f"passed over {folder}, which holds no pictures")
        for file in files:
            parts = file.parent.relative_to(split).parts if innermost else [folder.name]
            yield file, tuple(text(part).strip() for part in parts)


def _class_names(paths: Iterable[Folders]) -> dict[Folders, str]:
    """Names each class folder by the shortest end of its path that no other folder has.

    Case is ignored, and the first spelling counts: val/Cup is train/cup, not an unknown class.
    """
    keys = {path: tuple(part.casefold() for part in path) for path in dict.fromkeys(paths)}
    ends = Counter(key[start:] for key in set(keys.values()) for start in range(len(key)))
    names, spellings = {}, dict[str, str]()
    for path, key in keys.items():
        start = max((i for i in range(len(key)) if ends[key[i:]] == 1), default=0)
        name = " ".join(path[start:])
        names[path] = spellings.setdefault(name.casefold(), name)
    return names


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
