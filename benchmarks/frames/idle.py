"""Counts the classes that are created from still scenes and from unusable frames.

    python -m benchmarks.frames.idle COIL --cache FOLDER

The first run embeds about 25,000 frames. It prints a Markdown table.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.frames.coil import RATE, Coil, draw, expose
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID

NOISE = 8  # Grey levels, the most that the tour has
SPOILERS = {
    "black": lambda pixels: pixels * 0.03,
    "blown-out": lambda pixels: pixels * 10.0,
    "out-of-focus": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 4),
    "smeared": lambda pixels: cv2.blur(pixels, (25, 1)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coil", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    arguments = parser.parse_args()
    coil, (known, new) = Coil(arguments.coil, arguments.cache), draw("report", 0)

    def still(thing, seconds):
        rng = np.random.default_rng(thing)
        frames = (expose(coil.photo(thing, 0), 1.0, NOISE, rng) for _ in range(seconds * RATE))
        return f"obj{thing}-still-{seconds}", frames

    def spoiled(thing, how):
        rng, (name, frames) = np.random.default_rng(thing), coil.visit(thing, 0)
        return f"{name}-{how}", (expose(SPOILERS[how](p), 1.0, NOISE, rng) for p in frames)

    films = {
        "One still scene, for 10 minutes": lambda: [still(new[0], 600)],
        "Ten still scenes, for 10 s each": lambda: [still(thing, 10) for thing in new],
    }
    for how in SPOILERS:
        films[f"Ten {how} visits"] = lambda how=how: [spoiled(thing, how) for thing in new]

    print("| Classes ever created | `adaptive` | `fevm` |\n|---|---|---|")
    profiles = [coil.profile(known, learner) for learner in ("adaptive", "fevm")]
    for title, film in films.items():
        with threadpool_limits(1, "blas"):
            memories = [coil.play(film(), profile)[-1] for profile in profiles]
        counts = [str(memory.next_discovered_id() - FIRST_DISCOVERED_ID) for memory in memories]
        print(f"| {title} | {' | '.join(counts)} |", flush=True)


if __name__ == "__main__":
    main()
