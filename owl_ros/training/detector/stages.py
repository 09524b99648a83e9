"""The stages of training: the proposer, then the head on its proposals, or everything at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from owl_ros.training.detector import rois
from owl_ros.training.detector.constants import C
from owl_ros.training.detector.data.feature_cache import FeatureCache
from owl_ros.training.detector.data.samples import Sample
from owl_ros.training.detector.model.network import Network
from owl_ros.training.detector.trainer import Trainer, weights_digest


@dataclass(frozen=True)
class Stages:
    """Trains a network in place, one resumable stage at a time.

    Attributes:
        network: The proposer and the head.
        cache: The backbone's features. It must hold those of every view that is trained on.
        checkpoints: The folder in which each stage saves its progress.
    """

    network: Network
    cache: FeatureCache
    checkpoints: Path

    def train_proposer(self, views: Sequence[Sample], rate: float = 1) -> None:
        """Trains the proposer. `rate` multiplies the learning rate of a first fit."""
        proposer, views = self.network.proposer.train(), self.cache.with_unknowns(views)

        def loss() -> Any:
            batch = [views[row] for row in torch.randint(len(views), (C.proposer_batch,))]
            return proposer.loss(self.cache(batch).to(self.network.device), batch)

        rates, steps = [(proposer, rate * C.proposer_rate)], C.proposer_steps * self._steps(views)
        trainer = Trainer("Training the proposals", steps, rates, self.network.head.config.seed)
        trainer.run(loss, self._inputs(views), self.checkpoints)

    def train_head(
        self, views: Sequence[Sample], rate: float = 1, title: str = "Training the classes"
    ) -> None:
        """Trains the head on the frozen proposer's boxes. `rate` multiplies the learning rate."""
        network, views, proposals = self.network, self.cache.with_unknowns(views), {}
        network.proposer.eval()
        network.head.train()

        def loss() -> Any:
            rows = torch.randint(len(views), (C.batch,)).tolist()
            batch = [views[row] for row in rows]
            grids = self.cache(batch).to(network.device)
            for row, grid in zip(rows, grids, strict=True):
                if row not in proposals:
                    proposals[row] = self._propose(grid)
            return self._head_loss(grids, batch, [proposals[row] for row in rows])

        config, rates = network.head.config, [(network.head, rate * C.head_rate)]
        # These two options do not affect this stage, so they must not change its checkpoint.
        options = repr((replace(config, stabilise=True, rehearse=True), network.names)).encode()
        inputs = [options, weights_digest(network.proposer), *self._inputs(views)]
        Trainer(title, self._steps(views), rates, config.seed).run(loss, inputs, self.checkpoints)

    def train_all(self, trunk: Any, views: Sequence[Sample]) -> None:
        """Fine-tunes the backbone `trunk` together with the proposer and the head.

        Those two must be trained already, or their random gradients would damage the backbone.
        """
        network, backbone = self.network.train(), self.cache.backbone
        views = self.cache.with_unknowns(views)
        # Both stay in eval mode, since batches this small would spoil their batch norm statistics.
        network.proposer.eval()
        trunk.eval().to(network.device)

        def loss() -> Any:
            batch = [views[row] for row in torch.randint(len(views), (C.batch,))]
            pixels = np.vstack([backbone.preprocess(s.pixels(backbone.size)) for s in batch])
            [grids] = trunk(torch.from_numpy(pixels).to(network.device))
            head_loss = self._head_loss(grids, batch, list(map(self._propose, grids)))
            return network.proposer.loss(grids, batch) + head_loss

        rates = [(trunk, C.backbone_rate), (network, C.joint_rate * C.head_rate)]
        steps, seed = self._steps(views), network.head.config.seed
        trainer = Trainer("Training the backbone", steps, rates, seed)
        trainer.run(loss, self._inputs(views), self.checkpoints)
        trunk.cpu()

    def _propose(self, grid: Any) -> Any:
        """One picture's proposals, (n, 4), without the repeats that pad them to a fixed number."""
        with torch.no_grad():
            return self.network.proposer.propose(grid)[0].cpu().unique_consecutive(dim=0)

    def _head_loss(self, grids: Any, batch: Sequence[Sample], proposals: Sequence[Any]) -> Any:
        head, labels = self.network.head, rois.labels_of(self.network.names)
        drawn = [rois.draw(*pair, labels) for pair in zip(batch, proposals, strict=True)]
        pooled = [head.pool(g, d.boxes.to(g.device)) for g, d in zip(grids, drawn, strict=True)]
        flat = rois.Rois(*(torch.cat(part).to(grids.device) for part in zip(*drawn, strict=True)))
        return head.loss(head(*map(torch.cat, zip(*pooled, strict=True)), flat.boxes), flat)

    def _steps(self, views: Sequence[Sample]) -> int:
        return self.network.head.config.epochs * max(len(views) // C.batch, C.min_steps)

    def _inputs(self, views: Sequence[Sample]) -> Iterator[bytes]:
        """The data that a stage's result depends on, which identifies its checkpoint."""
        yield self.cache.space.encode()
        for view in views:
            yield repr((view.digest, view.view, view.names.tolist())).encode()
            yield view.boxes.tobytes()
