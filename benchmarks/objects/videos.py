"""Runs objects mode on a video, lists its tracks and classes, and draws the stored thumbnails.

    python -m benchmarks.objects.videos VIDEO CACHE SHEET.png [NAME:=VALUE ...]

SHEET.png gets the thumbnails of each class, and then those of the residuals.
"""

import argparse
from collections import Counter, defaultdict
from contextlib import closing
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps

from benchmarks.outputs import cache_in, label
from owl_ros.storage.state import StateFile

SIDE, COLUMNS = 72, 24
LASTING = 1.0  # Seconds


def sheet(groups: list[list[bytes]]) -> Image.Image:
    """Draws groups of encoded thumbnails in a grid. Each group starts a new row."""
    rows = [g[first : first + COLUMNS] for g in groups for first in range(0, len(g), COLUMNS)]
    canvas = Image.new("RGB", (SIDE * COLUMNS, SIDE * max(len(rows), 1)))
    for y, row in enumerate(rows):
        for x, data in enumerate(row):
            canvas.paste(
                ImageOps.pad(Image.open(BytesIO(data)), (SIDE, SIDE)), (x * SIDE, y * SIDE)
            )
    return canvas


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("video", "cache", "sheet"):
        parser.add_argument(name, type=Path)
    parser.add_argument("settings", nargs="*")
    options = parser.parse_args()
    cache_in(options.cache)
    with TemporaryDirectory() as folder:
        lines = label(options.video, "--state", state := Path(folder, "s.db"), *options.settings)
        with closing(StateFile(state, None)) as file:
            memory = file.memory

    tracks = defaultdict(list)
    for line in lines:
        for found in line["labels"]:
            tracks[found["track_id"]].append({**found, "stamp": line["stamp"]})
    for track_id, seen in tracks.items():
        if (last := seen[-1]["stamp"]) - (first := seen[0]["stamp"]) >= LASTING:
            box = np.median([each["box"] for each in seen], axis=0).astype(int)
            names = Counter(f"{e['name']} {e['suggested_name']}".strip() for e in seen)
            print(
                f"track {track_id}, {first:.1f} to {last:.1f} s, at {box}: {names.most_common(2)}"
            )

    records = memory.discovered()
    for record in records:
        print(f"class {record.class_id} ({record.suggested_name}): {record.sightings} sightings")
    groups = [*(record.exemplars for record in records), memory.residuals]
    ever = memory.next_discovered_id() - 30_000
    print(f"{len(records)} classes of {ever} ever, and {sum(map(len, groups))} thumbnails")
    sheet([[sighting.thumbnail for sighting in group] for group in groups]).save(options.sheet)


if __name__ == "__main__":
    main()
