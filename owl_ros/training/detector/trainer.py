"""A gradient descent loop with a progress bar, which resumes where it was interrupted."""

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
from owl_ros.training.detector.constants import C

_SAVE_EVERY = 20.0  # Seconds


@dataclass(frozen=True)
class Trainer:
    """One run of AdamW.

    Attributes:
        title: The run's name, in the progress bar and in messages.
        steps: The number of optimiser steps.
        rates: The modules to train, each with its peak learning rate.
        seed: Each step's random seed is derived from it, so that a resumed run ends with the same
            weights as an uninterrupted one.
    """

    title: str
    steps: int
    rates: Sequence[tuple[Any, float]]
    seed: int

    def run(self, loss: Callable[[], Any], inputs: Iterable[bytes], folder: Path) -> None:
        """Minimises `loss`, which draws its own batch, and saves checkpoints in `folder`.

        `inputs` must cover all that `loss` depends on, besides the trained modules. The checkpoint
        is named by a hash of them, the initial weights and this run's steps, seed and rates.
        """
        modules = torch.nn.ModuleList(module for module, _ in self.rates)
        groups = [{"params": module.parameters(), "lr": rate} for module, rate in self.rates]
        optimiser = torch.optim.AdamW(groups, weight_decay=C.weight_decay, fused=True)
        plan = repr((self.steps, self.seed, [rate for _, rate in self.rates])).encode()
        digest = hashlib.sha256(plan + weights_digest(modules))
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
                group["lr"] = rate * _schedule((step + 1) / self.steps)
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


def weights_digest(module: Any) -> bytes:
    """The SHA-256 of a module's parameters and buffers."""
    digest = hashlib.sha256()
    for value in module.state_dict().values():
        digest.update(value.cpu().numpy().tobytes())
    return digest.digest()


def _schedule(share: float) -> float:
    """The learning rate's factor at this share of the steps: linear warm-up and cosine decay."""
    return min(share / C.warm_up, 1) * (1 + math.cos(math.pi * share)) / 2
