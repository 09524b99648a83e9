"""Helpers that run `owl label` in this process, and cache the networks' outputs on disk."""

import hashlib
import json
import os
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

from owl_ros.cli import app
from owl_ros.vision.extractor import CameraFrame, Extractor
from owl_ros.vision.objects.track_embeddings import TrackEmbeddings
from owl_ros.vision.regions import Regions
from owl_ros.vision.runtime.backbone import fingerprint


def cache_in(folder: Path, crops: bool = True) -> None:
    """Patches the detector, and the embedder if `crops` is set, to cache outputs in `folder`.

    A frame's file is keyed by its pixels, the input's size and the precision, so a folder serves
    one detector. It takes up to 1.2 MB. The rest of the pipeline runs unchanged.
    """
    embed = TrackEmbeddings.embed
    folder.mkdir(parents=True, exist_ok=True)

    def file_for(pixels: np.ndarray) -> Path:
        return folder / f"{hashlib.sha1(pixels.tobytes()).hexdigest()}.npz"

    def keep(file: Path, **arrays: np.ndarray) -> None:
        np.savez(partial := file.with_suffix(f".{os.getpid()}.npz"), **arrays)
        partial.rename(file)

    def outputs(extractor: Extractor, pixels: np.ndarray, inputs: list[np.ndarray]) -> list[dict]:
        variant = f".{inputs[0][0, 0].size // 1024}.{extractor.sessions[0].backend.precision}.npz"
        if not (file := file_for(pixels).with_suffix(variant)).exists():
            keep(file, **extractor.infer([inputs])[0][0])
        return [dict(np.load(file))]

    def cached_run(extractor: Extractor, pixels: np.ndarray) -> list[dict]:
        return outputs(extractor, pixels, extractor.prepare(pixels))

    def cached_extract(extractor: Extractor, frames: list[CameraFrame]) -> list[Regions]:
        return [
            extractor.regions(frame, outputs(extractor, frame.pixels, extractor.inputs_for(frame)))
            for frame in frames
        ]

    def cached_embed(embedder: TrackEmbeddings, crops: list[np.ndarray]) -> np.ndarray:
        suffix = f".{fingerprint([embedder._embedder])}.{embedder._session.backend.precision}.npz"
        files = [file_for(crop).with_suffix(suffix) for crop in crops]
        if new := [row for row, file in enumerate(files) if not file.exists()]:
            for row, embedding in zip(new, embed(embedder, [crops[r] for r in new]), strict=True):
                keep(files[row], embedding=embedding)
        return np.stack([np.load(file)["embedding"] for file in files])

    Extractor.run, Extractor.extract = cached_run, cached_extract
    TrackEmbeddings.embed = cached_embed if crops else embed


def label(source: Path, *arguments: object) -> list[dict]:
    """Runs `owl label --mode objects --json` on `source`, and returns one dict for each frame."""
    command = ["label", source, "--mode", "objects", "--json", *arguments]
    result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    assert not result.exit_code, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]
