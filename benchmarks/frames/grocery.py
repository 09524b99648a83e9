"""Fits profiles on five photos of each grocery product, and labels the test photos.

    python -m benchmarks.frames.grocery GROCERY --cache FOLDER [--split report] [--seeds 5]

It prints four Markdown tables: with all products known, with half of them, of discovering the other
half, and of the embedders of the built-in objects profiles.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from owl_ros.arrays import unit
from owl_ros.learning import Agent
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import learner_type
from owl_ros.learning.model import Model, Snapshot
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID
from owl_ros.pipeline.profiles import open_extractor, open_profile
from owl_ros.settings import ExtractorSettings
from owl_ros.sources.dataset import read_dataset
from owl_ros.sources.folder import Picture
from owl_ros.storage.built_in import OBJECTS_SIGLIP, OBJECTS_V2
from owl_ros.storage.profile import Profile
from owl_ros.training.datasets import DEFAULT_BACKBONE, DatasetEmbedder, place_backbones
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.runtime.backbone import Backbone

PHOTOS = 5  # Of each known product
KNOWN = 15  # Products, where the others are unknown
STRICT = 0.85  # In steps of 0.05, the lowest threshold that names at most 25% of others in `tune`
BATCH = 25  # Photos between two rounds of learning, as `learn_every` has by default
ANY_SCORE = 1e-12  # A threshold that every photo passes
BACKBONES = {"SigLIP": "siglip", "DINOv2-small (default)": DEFAULT_BACKBONE}


class Grocery:
    """The grocery photos, embedded by one backbone as `owl fit` and `owl label` embed them.

    `root` holds {train,test}/CATEGORY/PRODUCT/. The graph and the embeddings are cached in a
    subfolder of `cache`.

    Attributes:
        train, test: The embeddings, with the products' names.
        products: Those names, sorted.
    """

    def __init__(self, root: Path, cache: Path, backbone: str = "siglip") -> None:
        self._folder = cache / f"grocery-{Path(backbone).name}"
        listing, adapter = self._folder / "backbones.json", TypeAdapter(list[Backbone])
        if not listing.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            backbones = place_backbones([backbone], None, None, self._folder)
            listing.write_bytes(adapter.dump_json(list(backbones)))
        self._backbones = adapter.validate_json(listing.read_bytes())
        self._load(root)

    def draw(self, seed: int, split: str = "report") -> tuple[list[str], Labelled, Labelled]:
        """Draws the products in a random order, `PHOTOS` of each, and gives the photos to score.

        Those are the test photos, or for the split `tune`, the train photos that were not drawn.
        """
        rng, is_drawn = np.random.default_rng(seed), np.zeros(len(self.train), bool)
        for product in self.products:
            is_drawn[rng.permutation(np.flatnonzero(self.train.y == product))[:PHOTOS]] = True
        scored = self.train[~is_drawn] if split == "tune" else self.test
        return rng.permutation(self.products).tolist(), self.train[is_drawn], scored

    def profile(self, photos: Labelled) -> Profile:
        """Fits a profile as `owl fit` does, with the default learner only."""
        examples = Examples.prepare(photos, photos[:0], np.random.default_rng(0))
        learner = learner_type(None)
        calibration = learner.calibrate(Fitting(examples, 0), Variant())
        return Profile(self._folder, self._backbones, examples, {learner.name: calibration})

    def _load(self, root: Path) -> None:
        files = {split: self._folder / f"{split}.npz" for split in ("train", "test")}
        for split, file in files.items():
            if not file.exists():
                rows = self._embed(read_dataset(root, print, innermost=True)[split], split)
                np.savez(file, x=rows.x, y=rows.y)
        self.train, self.test = (Labelled(**np.load(file)) for file in files.values())
        self.products = sorted(set(self.train.y.tolist()))

    def _embed(self, pictures: Sequence[Picture], split: str) -> Labelled:
        return DatasetEmbedder(self._folder, self._backbones, "auto").embed(pictures, split)[0]


class GroceryCrops(Grocery):
    """The same photos, each embedded as one crop by the embedder of a built-in objects profile.

    Attributes:
        built_in: That profile.
    """

    def __init__(self, root: Path, cache: Path, profile: str) -> None:
        self.built_in, self._folder = open_profile(profile), cache / f"grocery-{profile}"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._backbones = self.built_in.embedding_networks
        self._load(root)

    def _embed(self, pictures: Sequence[Picture], split: str) -> Labelled:
        extractor = open_extractor(self.built_in, ExtractorSettings())
        x = np.stack([extractor.embed_crop(read_picture(p.path)) for p in pictures])
        return Labelled(x, np.array([picture.truth for picture in pictures]))


def name_photos(profile: Profile, photos: Labelled, threshold: float = 0.0) -> tuple:
    """Labels each photo alone. Returns whether it got its own name, and any known name.

    `threshold` is the setting `known_threshold`, of which 0 means the calibrated one.
    """
    names = profile.examples.names
    learner = profile.learner()
    model = Model(learner, names, Snapshot(learner.name, dict(enumerate(names))))
    verdicts = model.classify(photos.x, None, threshold)
    is_named = verdicts.class_id != UNKNOWN_ID
    is_right = is_named & (verdicts.class_id == profile.examples.index(photos.y))
    return is_right, is_named


def all_known(grocery: Grocery, seed: int, split: str) -> list[float]:
    """Returns the shares that are right, wrong, unknown, and right if none may be unknown."""
    _, drawn, scored = grocery.draw(seed, split)
    profile = grocery.profile(drawn)
    is_right, is_named = name_photos(profile, scored)
    forced, _ = name_photos(profile, scored, ANY_SCORE)
    return [is_right.mean(), (is_named & ~is_right).mean(), (~is_named).mean(), forced.mean()]


def half_known(grocery: Grocery, seed: int, split: str) -> list[float]:
    """Returns the shares of known photos that are right and wrong, and of others that are named.

    They come twice: at the calibrated threshold, and at `STRICT`.
    """
    products, drawn, scored = grocery.draw(seed, split)
    profile, is_known = (
        grocery.profile(drawn[drawn.of(products[:KNOWN])]),
        scored.of(products[:KNOWN]),
    )
    figures = []
    for threshold in (0.0, STRICT):
        is_right, is_named = name_photos(profile, scored, threshold)
        is_wrong = is_named & ~is_right
        figures += [
            is_right[is_known].mean(),
            is_wrong[is_known].mean(),
            is_named[~is_known].mean(),
        ]
    return figures


def discovered(grocery: Grocery, seed: int, split: str) -> list[float]:
    """Streams every photo that was not fitted on, and then labels them all with the last model.

    Returns the shares of the other products that have a class that is mostly their own, and that
    of their photos with a known name, and of the known products' photos that are right. The last
    two come first without learning.
    """
    products, drawn, _ = grocery.draw(seed, split)
    fitted = drawn[drawn.of(products[:KNOWN])]
    photos = grocery.train if split == "tune" else grocery.train + grocery.test
    photos = photos[~(photos.x[:, None] == fitted.x).all(axis=2).any(axis=1)]
    photos = photos[np.random.default_rng(seed).permutation(len(photos))]
    profile = grocery.profile(fitted)
    agent = Agent(NoveltyManager.blank(profile.learner()))
    before = agent.predict(photos.x).class_id
    for first in range(0, len(photos), BATCH):
        agent.step(photos.x[first : first + BATCH])
    after, true_id = agent.predict(photos.x).class_id, profile.examples.index(photos.y)

    owners = set()
    for class_id in np.unique(after[after >= FIRST_DISCOVERED_ID]):
        [(product, count)] = Counter(photos.y[after == class_id]).most_common(1)
        if count > np.sum(after == class_id) / 2 and product in products[KNOWN:]:
            owners.add(product)
    others, runs = true_id < 0, (before, after)
    return [
        len(owners) / len(products[KNOWN:]),
        *(np.isin(ids[others], range(KNOWN)).mean() for ids in runs),
        *((ids == true_id)[~others].mean() for ids in runs),
    ]


def nearest_mean(grocery: GroceryCrops, seed: int, split: str) -> list[float]:
    """Returns the share of photos whose own product has the nearest mean, after whitening."""
    products, drawn, scored = grocery.draw(seed, split)
    project = grocery.built_in.learner().project
    means = unit(np.stack([project(unit(drawn.x[drawn.y == p])).sum(axis=0) for p in products]))
    nearest = (project(unit(scored.x)) @ means.T).argmax(axis=1)
    return [np.mean(np.array(products)[nearest] == scored.y)]


def print_table(columns: Sequence[str], runs: dict[str, list[list[float]]]) -> None:
    """Prints each figure's mean over the seeds, and its range."""
    print(f"\n| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for title, figures in runs.items():
        cells = (
            f"{v.mean():.1%} ({100 * v.min():.0f}–{100 * v.max():.0f})" for v in np.array(figures).T
        )
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grocery", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--split", choices=("tune", "report"), default="report")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    paths = options.grocery, options.cache
    frames = {title: Grocery(*paths, backbone) for title, backbone in BACKBONES.items()}
    crops = {name: GroceryCrops(*paths, name) for name in (OBJECTS_SIGLIP, OBJECTS_V2)}

    rates, seeds = ("Right", "Wrong name", "Others named"), range(options.seeds)
    for measure, sets, columns in (
        (all_known, frames, ("Right", "Wrong name", "Unknown", "Right without a threshold")),
        (half_known, frames, (*rates, *(f"{rate}, at {STRICT}" for rate in rates))),
        (discovered, frames, ("With a class", "Others named", "Then", "Right", "Then")),
        (nearest_mean, crops, ("Nearest mean is right",)),
    ):
        runs = {t: [measure(g, seed, options.split) for seed in seeds] for t, g in sets.items()}
        print_table(columns, runs)


if __name__ == "__main__":
    main()
