"""Measures and plots how far old classes' features move when new classes are added."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn.manifold import TSNE

from owl_ros.training.detector.data.feature_cache import FeatureCache
from owl_ros.training.detector.data.samples import Sample
from owl_ros.training.detector.model.geometry import corners
from owl_ros.training.detector.model.network import Network
from owl_ros.vision.image.boxes import area

SHOWN = ("person", "car", "chair", "dog", "cat", "bus", "motorbike", "tvmonitor")
_PER_CLASS, _MIN_AREA = 30, 0.02  # Boxes of a class, and their least share of the picture


def features(
    network: Network, cache: FeatureCache, boxes: Sequence[tuple[Sample, int]]
) -> np.ndarray:
    """The semantic features f̂, or without anchors the RoI features f, of (sample, row) boxes."""
    head, rows = network.head.eval(), []
    with torch.no_grad():
        for sample, row in boxes:
            box = corners(sample.boxes[[row]])
            predicted = head(*head.pool(cache([sample])[0], box), box)
            rows.append(predicted.semantic if head.config.anchor_weight else predicted.features)
    return torch.cat(rows).numpy()


def plot_drift(
    runs: Mapping[str, Iterator[Network]], cache: FeatureCache, samples: Sequence[Sample], out: Path
) -> None:
    """Saves a t-SNE panel for each run, and prints how far its class means moved.

    Each run yields its network before and after a task. Both are drawn in one t-SNE map.
    """
    cache.compute(samples)
    large = [(s, row) for s in samples for row in np.flatnonzero(area(s.boxes) > _MIN_AREA)]
    boxes = [
        box
        for name in SHOWN
        for box in [(s, r) for s, r in large if s.names[r] == name][:_PER_CLASS]
    ]
    names = np.array([sample.names[row] for sample, row in boxes])
    figure = Figure((10, 5.2), layout="constrained")
    for panel, (title, run) in zip(figure.subplots(1, len(runs)), runs.items(), strict=True):
        both = np.stack([features(network, cache, boxes) for network in run])
        before, after = np.stack([both[:, names == name].mean(axis=1) for name in SHOWN], axis=1)
        drift = np.linalg.norm(after - before, axis=1).mean() / pdist(before).mean()
        points = TSNE(random_state=0).fit_transform(np.vstack(both)).reshape(2, -1, 2)
        for number, name in enumerate(SHOWN):
            first, last = points[:, names == name]
            panel.scatter(*first.T, 34, facecolors="none", edgecolors=f"C{number}", linewidths=0.8)
            panel.scatter(*last.T, 12, f"C{number}", label=name)
        header = f"{title}\nClass means move {drift:.0%} of the distance between them"
        panel.set(title=header, xticks=[], yticks=[])
        print(header.replace("\n", ": "))
    key = "Rings: after task 1. Dots: the same boxes after task 2"
    handles, _ = panel.get_legend_handles_labels()
    figure.legend(handles=handles, title=key, loc="outside lower center", ncols=8, frameon=False)
    figure.savefig(out, dpi=100)
