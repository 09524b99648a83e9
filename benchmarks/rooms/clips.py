"""Cuts the short videos that the repository ships, for the demo and for the patrol test.

    python -m benchmarks.rooms.clips DATA CACHE

It overwrites the clips in owl_ros/demo/photos and test/rooms.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import cv2

from benchmarks.rooms.layout import RATE
from benchmarks.rooms.recordings import Recordings, pictures

ROOT = Path(__file__).parents[2]
DEMO = {"desk-first": range(88, 130), "desk-again": range(39, 47)}  # Frames of the walk, at 10 Hz
PATROL = [*range(44), *range(204, 240)]  # The second lap ends where the first began.


def write_clip(bag: Path, frames: Sequence[int], rate: float, out: Path) -> None:
    """Writes the bag's colour frames with these numbers as an MP4 of `rate` frames a second."""
    video = cv2.VideoWriter(str(out), cv2.VideoWriter.fourcc(*"mp4v"), rate, (640, 480))
    for number, pixels in enumerate(pictures(bag)):
        if number in frames:
            video.write(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
    video.release()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    recordings = Recordings(**vars(parser.parse_args()))
    for name, frames in DEMO.items():
        write_clip(recordings.walk("desk"), frames, 10, ROOT / f"owl_ros/demo/photos/{name}.mp4")
    bag, truth = recordings.patrol("cluttered", "tuning", 100)
    write_clip(bag, PATROL, RATE, ROOT / "test/rooms/patrol.mp4")
    truth = {"laps": truth["laps"], "frames": [truth["frames"][number] for number in PATROL]}
    (ROOT / "test/rooms/patrol.json").write_text(json.dumps(truth, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
