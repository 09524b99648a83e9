"""Teaches grocery products from five photos each, to a profile that knows others or none.

    python -m benchmarks.teaching.grocery GROCERY PROFILE --cache FOLDER [--seeds 5]

PROFILE is a profile of other things, such as a few COIL objects, whose backbone is SigLIP unless
--backbone names another. It prints a Markdown table.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.frames.grocery import KNOWN, Grocery
from owl_ros.arrays import unit
from owl_ros.learning.known.examples import Labelled
from owl_ros.learning.memory.records import Sighting
from owl_ros.learning.model import Model
from owl_ros.pipeline.profiles import open_profile
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ManagerSettings
from owl_ros.storage.profile import Profile


def names_after(profile: Profile, taught: Labelled, scored: Labelled) -> np.ndarray:
    """Teaches each product of `taught`, and returns the name that each photo of `scored` gets."""
    session = LearningSession(profile, ManagerSettings.parse({}), None)
    for product in dict.fromkeys(taught.y.tolist()):
        session.teach(product, list(map(Sighting, taught[taught.of([product])].x)), add=False)
    model = Model(profile.learner(), profile.examples.names, session.snapshot)
    return np.array(list(map(model.name, model.classify(scored.x).class_id)))


def measure(grocery: Grocery, other: Profile, seed: int, split: str) -> dict[str, float]:
    products, drawn, scored = grocery.draw(seed, split)
    names = names_after(other, drawn, scored)
    figures = {
        "All taught: right": (names == scored.y).mean(),
        "All taught: wrong name": ((names != scored.y) & (names != "unknown")).mean(),
    }
    known, rest = products[:KNOWN], products[KNOWN:]
    profile = grocery.profile(drawn[drawn.of(known)])
    before = names_after(profile, drawn[:0], scored) == scored.y
    names = names_after(profile, drawn[drawn.of(rest)], scored)
    figures |= {
        "Half known, half taught: right": (names == scored.y).mean(),
        "Half known, half taught: wrong name": ((names != scored.y) & (names != "unknown")).mean(),
    }

    means = unit(np.stack([unit(drawn[drawn.of([p])].x).mean(axis=0) for p in products]))
    pairs = []
    for product, nearest in zip(rest, (means[KNOWN:] @ means[:KNOWN].T).argmax(1), strict=True):
        after = names_after(profile, drawn[drawn.of([product])], scored) == scored.y
        if (sibling := scored.of([known[nearest]])).any() and (own := scored.of([product])).any():
            pairs.append([before[sibling].mean(), after[sibling].mean(), after[own].mean()])
    sibling_before, sibling_after, own_after = np.array(pairs).T
    return figures | {
        "One taught: its nearest known product, right before": sibling_before.mean(),
        "One taught: that product, right after": sibling_after.mean(),
        "One taught: pairs that lose over 10 points": (sibling_before - sibling_after > 0.1).mean(),
        "One taught: itself, right": own_after.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grocery", type=Path)
    parser.add_argument("profile")
    parser.add_argument("--backbone", default="siglip")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--split", choices=("tune", "report"), default="report")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    grocery, other = (
        Grocery(options.grocery, options.cache, options.backbone),
        open_profile(options.profile),
    )

    runs = [measure(grocery, other, seed, options.split) for seed in range(options.seeds)]
    print("| | Mean | Range |\n|---|---|---|")
    for title in runs[0]:
        values = 100 * np.array([run[title] for run in runs])
        print(f"| {title} | {values.mean():.1f}% | {values.min():.0f}–{values.max():.0f} |")


if __name__ == "__main__":
    main()
