"""One round of training: the proposer, then the head on its proposals, or all at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from owl_ros.training.detector import rois
from owl_ros.training.detector.data.feature_cache import FeatureCache
from owl_ros.training.detector.data.samples import Sample
from owl_ros.training.detector.model.network import Network
from owl_ros.training.detector.trainer import Trainer, weights_of

_PROPOSER_RATE, _HEAD_RATE, _BACKBONE_RATE = 4e-3, 2e-3, 1e-5
_PROPOSER_BATCH, _BATCH = 4, 8
_PROPOSER_STEPS = 3  # For each of the head's
_FEWEST_STEPS = 30  # In an epoch
_GENTLY = 0.1  # Of the rates, beside a backbone that is trained


@dataclass(frozen=True)
class Stages:
    network: Network
    grids: FeatureCache
    checkpoints: Path

    def train_proposer(self, views: Sequence[Sample], rate: float = 1) -> None:
        """`rate` is a share of the first fit's."""
        proposer, views = self.network.proposer.train(), self.grids.with_unknowns(views)

        def loss() -> Any:
            batch = [views[row] for row in torch.randint(len(views), (_PROPOSER_BATCH,))]
            return proposer.loss(self.grids(batch).to(self.network.device), batch)

        rates, steps = [(proposer, rate * _PROPOSER_RATE)], _PROPOSER_STEPS * self._steps(views)
        descent = Trainer("Training the proposals", steps, rates, self.network.head.config.seed)
        descent.run(loss, self._inputs(views), self.checkpoints)

    def train_head(
        self, views: Sequence[Sample], rate: float = 1, title: str = "Training the classes"
    ) -> None:
        network, views, proposals = self.network, self.grids.with_unknowns(views), {}
        network.proposer.eval()
        network.head.train()

        def loss() -> Any:
            rows = torch.randint(len(views), (_BATCH,)).tolist()
            batch = [views[row] for row in rows]
            grids = self.grids(batch).to(network.device)
            for row, grid in zip(rows, grids, strict=True):
                if row not in proposals:
                    proposals[row] = self._propose(grid)
            return self._head_loss(grids, batch, [proposals[row] for row in rows])

        config, rates = network.head.config, [(network.head, rate * _HEAD_RATE)]
        # How classes are added later does not bear on this stage.
        chosen = repr((replace(config, stabilise=True, rehearse=True), network.names)).encode()
        inputs = [chosen, weights_of(network.proposer), *self._inputs(views)]
        Trainer(title, self._steps(views), rates, config.seed).run(loss, inputs, self.checkpoints)

    def train_all(self, trunk: Any, views: Sequence[Sample]) -> None:
        """Starts from a fitted network, so that random heads do not wreck the backbone."""
        network, backbone = self.network.train(), self.grids.backbone
        views = self.grids.with_unknowns(views)
        network.proposer.eval()  # With the trunk: batches this small would spoil their statistics.
        trunk.eval().to(network.device)

        def loss() -> Any:
            batch = [views[row] for row in torch.randint(len(views), (_BATCH,))]
            pixels = np.vstack([backbone.preprocess(s.pixels(backbone.size)) for s in batch])
            [grids] = trunk(torch.from_numpy(pixels).to(network.device))
            head_loss = self._head_loss(grids, batch, list(map(self._propose, grids)))
            return network.proposer.loss(grids, batch) + head_loss

        rates = [(trunk, _BACKBONE_RATE), (network, _GENTLY * _HEAD_RATE)]
        descent = Trainer(
            "Training the backbone", self._steps(views), rates, network.head.config.seed
        )
        descent.run(loss, self._inputs(views), self.checkpoints)
        trunk.cpu()

    def _propose(self, grid: Any) -> Any:
        with torch.no_grad():
            return self.network.proposer.propose(grid)[0].cpu().unique_consecutive(dim=0)

    def _head_loss(self, grids: Any, batch: Sequence[Sample], proposals: Sequence[Any]) -> Any:
        head, labels = self.network.head, rois.labels_of(self.network.names)
        drawn = [rois.draw(*pair, labels) for pair in zip(batch, proposals, strict=True)]
        pooled = [head.pool(g, d.boxes.to(g.device)) for g, d in zip(grids, drawn, strict=True)]
        every = rois.Rois(*(torch.cat(part).to(grids.device) for part in zip(*drawn, strict=True)))
        return head.loss(head(*map(torch.cat, zip(*pooled, strict=True)), every.boxes), every)

    def _steps(self, views: Sequence[Sample]) -> int:
        return self.network.head.config.epochs * max(len(views) // _BATCH, _FEWEST_STEPS)

    def _inputs(self, views: Sequence[Sample]) -> Iterator[bytes]:
        yield self.grids.space.encode()
        for view in views:
            yield (
                repr((view.digest, view.view, view.names.tolist())).encode() + view.boxes.tobytes()
            )
