"""Embeds a data set's pictures with the same extractor that the robot runs."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from owl_ros.arrays import usable
from owl_ros.errors import DataError, ImageError
from owl_ros.learning.known.examples import Labelled
from owl_ros.settings import ExtractorSettings
from owl_ros.sources.folder import Picture, text
from owl_ros.storage import locations
from owl_ros.storage.profile import Profile
from owl_ros.terminal import note, progress, warn
from owl_ros.training import hub
from owl_ros.vision.frames.extractor import FrameExtractor
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.runtime.backbone import Backbone, fingerprint

DEFAULT_BACKBONE = "facebook/dinov2-small"


def embed_dataset(
    dataset: Path,
    splits: Mapping[str, Sequence[Picture]],
    out: Path,
    names: Sequence[str],
    size: int | None,
    base: Profile | None,
    device: str,
) -> tuple[int, ...]:
    """Writes the pictures' embeddings to the .npz file `out`, and returns their shape, (n, d).

    The file's arrays are `features`, `label`, `split` and `path`. `names`, `size` and `base` choose
    the backbones, as in `place_backbones`.
    """
    if out.is_dir():
        raise DataError(f"{out} is a folder. Name a file, such as {out / 'features.npz'}")
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as scratch:
        folder = Path(scratch)
        embedder = DatasetEmbedder(folder, place_backbones(names, size, base, folder), device)
        parts = {split: embedder.embed(pictures, split) for split, pictures in splits.items()}
        features = np.concatenate([rows.x for rows, _ in parts.values()])
        read = [(split, picture) for split, (_, pictures) in parts.items() for picture in pictures]
        if not read:
            raise DataError(f"no picture in {dataset} can be read")
        np.savez(
            folder / "features.npz",
            features=features,
            label=[picture.truth for _, picture in read],
            split=[split for split, _ in read],
            path=[text(picture.path.relative_to(dataset)) for _, picture in read],
        )
        (folder / "features.npz").replace(out)
    return features.shape


def place_backbones(
    names: Sequence[str], size: int | None, base: Profile | None, folder: Path
) -> Sequence[Backbone]:
    """Puts the backbones' ONNX graphs in `folder`, and returns their descriptions.

    They are copied from `base`, if given. Otherwise the models `names`, or else the default one,
    are exported for inputs of `size` pixels. Without a size, each model has its own.
    """
    if base:
        for file in (file for backbone in base.backbones for file in backbone.files):
            shutil.copyfile(base.folder / file, folder / file)
        return base.backbones
    downloads = [(name, hub.fetch(name)) for name in names or [DEFAULT_BACKBONE]]

    from owl_ros.training.export import export

    backbones = []
    for number, (name, weights) in enumerate(downloads):
        note(f"Exporting {name}")
        backbones.append(export(name, weights, size, folder / f"backbone{number or ''}.onnx"))
    return backbones


class DatasetEmbedder:
    """Embeds picture files with the backbones whose graphs are in `folder`."""

    def __init__(self, folder: Path, backbones: Sequence[Backbone], device: str) -> None:
        cache = locations.engine_cache(fingerprint(backbones))
        settings = ExtractorSettings.parse({"device": device})
        self._extractor = FrameExtractor(folder, backbones, settings, cache)
        self._width = sum(backbone.width for backbone in backbones)

    def embed(self, pictures: Sequence[Picture], split: str) -> tuple[Labelled, list[Picture]]:
        """Returns the embeddings, and the pictures that gave one. It warns of each other one."""
        rows, read = [], []
        title = f"Embedding {len(pictures)} {split} pictures on {self._extractor.device}"
        for picture in progress(pictures, title, len(pictures)) if pictures else ():
            try:
                embedding, _ = self._extractor.embed(read_picture(picture.path))
                if not usable(embedding).all():
                    raise ImageError(f"{picture.path}: the network gives NaN or zeros for it")
            except ImageError as error:
                warn(f"skipped {error}")
                continue
            rows.append(embedding[0])
            read.append(picture)
        x = np.array(rows, np.float32).reshape(-1, self._width)
        return Labelled(x, np.array([picture.truth for picture in read], str)), read
