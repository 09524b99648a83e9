"""`owl label` in this process, with a slow network's outputs kept on disk."""

import hashlib
import json
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

from owl_ros.cli import app
from owl_ros.vision.extractor import Extractor


def cache_in(folder: Path) -> None:
    """For one profile, at 1.2 MB a frame. The rest of the agent runs as it is."""
    run = Extractor.run
    folder.mkdir(parents=True, exist_ok=True)

    def cached(extractor: Extractor, pixels: np.ndarray) -> list[dict]:
        file = folder / f"{hashlib.sha1(pixels.tobytes()).hexdigest()}.npz"
        if not file.exists():
            np.savez(partial := file.with_suffix(".partial.npz"), **run(extractor, pixels)[0])
            partial.rename(file)
        return [dict(np.load(file))]

    Extractor.run = cached


def label(source: Path, *arguments: object) -> list[dict]:
    command = ["label", source, "--mode", "objects", "--json", *arguments]
    result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]
