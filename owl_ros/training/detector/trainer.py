"""Gradient descent that shows its progress, and goes on where it was interrupted."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from owl_ros.errors import DataError
from owl_ros.terminal import note, progress

_SAVE_EVERY = 20.0  # Seconds
_WARM_UP = 0.1  # Of the steps
_DECAY = 0.05


@dataclass(frozen=True)
class Trainer:
    title: str
    steps: int
    rates: Sequence[tuple[Any, float]]  # The modules to train, each with its learning rate
    seed: int

    def run(self, loss: Callable[[], Any], inputs: Iterable[bytes], folder: Path) -> None:
        """`inputs` are all else that `loss` depends on. They name the checkpoint.

        Each step has its own random seed, so a resumed run ends with the same weights.
        """
        modules = torch.nn.ModuleList(module for module, _ in self.rates)
        groups = [{"params": module.parameters(), "lr": rate} for module, rate in self.rates]
        optimiser = torch.optim.AdamW(groups, weight_decay=_DECAY, fused=True)
        plan = repr((self.steps, self.seed, [rate for _, rate in self.rates])).encode()
        digest = hashlib.sha256(plan + weights_of(modules))
        for part in inputs:
            digest.update(part)
        file, done, saved_at = folder / f"{digest.hexdigest()[:24]}.pt", 0, time.monotonic()
        if file.exists():
            done, weights, moments = torch.load(file, "cpu", weights_only=True)
            modules.load_state_dict(weights)
            optimiser.load_state_dict(moments)
            note(f"{self.title}: resuming at step {done} of {self.steps}")

        folder.mkdir(parents=True, exist_ok=True)
        steps = range(done, self.steps)
        for step in progress(steps, self.title, len(steps)) if steps else ():
            torch.manual_seed(self.seed * 2**32 + step)
            for group, (_, rate) in zip(optimiser.param_groups, self.rates, strict=True):
                group["lr"] = rate * _pace((step + 1) / self.steps)
            optimiser.zero_grad()
            if not (value := loss()).isfinite():
                raise DataError(f"{self.title}: the loss is not a number. Try another --seed.")
            value.backward()
            optimiser.step()
            if time.monotonic() - saved_at > _SAVE_EVERY or step + 1 == self.steps:
                state = (step + 1, modules.state_dict(), optimiser.state_dict())
                torch.save(state, partial := file.with_suffix(".partial"))
                partial.rename(file)
                saved_at = time.monotonic()


def weights_of(module: Any) -> bytes:
    """Their SHA-256."""
    digest = hashlib.sha256()
    for value in module.state_dict().values():
        digest.update(value.cpu().numpy().tobytes())
    return digest.digest()


def _pace(share: float) -> float:
    return min(share / _WARM_UP, 1) * (1 + math.cos(math.pi * share)) / 2
