"""Teaches COIL objects from five random photos each, and tests on their other 67 photos.

    python -m benchmarks.frames.teaching COIL --cache FOLDER [--split report] [--seeds 5]

Ten are taught at once, and each photo is labelled alone. It prints a Markdown table.
"""

import numpy as np

from benchmarks.frames.coil import ANGLES, Coil, draw, read_arguments
from owl_ros.learning.memory.records import Sighting
from owl_ros.learning.model import Model
from owl_ros.learning.verdicts import Kind
from owl_ros.pipeline.profiles import open_profile
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ManagerSettings

PHOTOS = 5


def teach(coil: Coil, profile, taught: list[int], others: list[int], seed: int):
    """Teaches the objects `taught`, and labels the photos that were not used.

    Returns each taught object's recall, and the share of the photos of `others` that wrongly get a
    taught class.
    """
    session, rng = (
        LearningSession(profile, ManagerSettings.parse({}), None),
        np.random.default_rng(seed),
    )
    ids, unseen = {}, {}
    for thing in taught:
        rows = coil.rows(coil.photos(thing))[rng.permutation(len(ANGLES))]
        views = [Sighting(row[: profile.width]) for row in rows[:PHOTOS]]
        ids[thing] = session.teach(f"thing {thing}", views, add=False)[0].record.class_id
        unseen[thing] = rows[PHOTOS:]
    model = Model(profile.learner(), profile.examples.names, session.snapshot)

    def label(rows):
        embeddings, scores = np.split(rows, [profile.width], axis=1)
        return model.classify(embeddings, scores if scores.size else None)

    rest = label(np.vstack([coil.rows(coil.photos(thing))[1::2] for thing in others]))
    shares = [(label(unseen[thing]).class_id == ids[thing]).mean() for thing in taught]
    return shares, (rest.kind == Kind.DISCOVERED).mean()


def main() -> None:
    arguments = read_arguments(__doc__)
    built_in = open_profile("frames")
    coils = {
        "DINOv2, ten objects known": (Coil(arguments.coil, arguments.cache), None),
        "Built-in": (Coil(arguments.coil, arguments.cache / "built-in", built_in), built_in),
    }

    print("| Profile | Views recognised | Objects at 90% or more | Worst object | Others taken |")
    print("|---|---|---|---|---|")
    for title, (coil, profile) in coils.items():
        runs = []
        for seed in range(arguments.seeds):
            known, new = draw(arguments.split, seed)
            runs.append(teach(coil, profile or coil.profile(known), new, known, seed))
        shares, taken = map(np.array, zip(*runs, strict=True))
        print(
            f"| {title} | {shares.mean():.1%} | {(shares >= 0.9).sum()} of {shares.size} "
            f"| {shares.min():.0%} | {taken.mean():.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
