"""The exemplar pictures that a profile keeps, so that classes can be added without the old data."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from owl_ros.documents import read_arrays
from owl_ros.training.detector.data.samples import Sample
from owl_ros.vision.image.boxes import area
from owl_ros.vision.image.pictures import jpeg

PER_CLASS = 10  # Pictures
_MIN_AREA = 0.01  # The share of a picture from which a box is a good example


def choose(samples: Sequence[Sample], names: Sequence[str], seed: int) -> list[Sample]:
    """Chooses a balanced set with up to `PER_CLASS` pictures for each class (§3.4.3).

    Rare classes choose first, since their pictures also show common ones. A class prefers pictures
    with a large box of it, and then those that are chosen already.
    """
    shuffled = [samples[row] for row in np.random.default_rng(seed).permutation(len(samples))]
    counts = Counter(name for sample in samples for name in set(sample.names))
    chosen: list[Sample] = []
    for name in sorted(names, key=lambda name: counts[name]):
        showing = [sample for sample in shuffled if name in sample.names]
        showing.sort(
            key=lambda s: (area(s.boxes[s.names == name]).max() < _MIN_AREA, s not in chosen)
        )
        chosen += [sample for sample in showing[:PER_CLASS] if sample not in chosen]
    return chosen


def save(samples: Sequence[Sample], size: int, file: Path) -> None:
    """Writes the samples to an .npz, with the pictures as JPEGs of `size` × `size` pixels.

    Those that came from a profile are not compressed again.
    """
    files = [s.source if isinstance(s.source, bytes) else jpeg(s.pixels(size)) for s in samples]
    np.savez(
        file,
        jpegs=np.frombuffer(b"".join(files), np.uint8),
        jpeg_ends=np.cumsum([len(data) for data in files]),
        boxes=np.vstack([sample.boxes for sample in samples]),
        names=np.concatenate([sample.names for sample in samples]).astype(str),
        box_ends=np.cumsum([len(sample.boxes) for sample in samples]),
    )


def load(file: Path) -> list[Sample]:
    archive = read_arrays(file)
    files, ends = np.split(archive["jpegs"], archive["jpeg_ends"][:-1]), archive["box_ends"][:-1]
    boxes, names = np.split(archive["boxes"], ends), np.split(archive["names"], ends)
    return [Sample.of(f.tobytes(), b, n) for f, b, n in zip(files, boxes, names, strict=True)]
