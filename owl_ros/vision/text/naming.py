"""Suggested names, from the user's vocabulary if there is one, or else from the built-in words."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.vision.image.decoding import decode_compressed
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.runtime.session import Session
from owl_ros.vision.text.encoder import TextEncoder, TextFiles
from owl_ros.vision.text.words import THINGS, Entry, name_key

_BEST_VIEWS = 2
_MARGIN = 1.2  # The side of the white square that a thumbnail is centred on, over its own


class Namer:
    """Gives the name whose text embedding is nearest to an image embedding."""

    def __init__(self, text: TextEncoder, vocabulary: Sequence[Entry]) -> None:
        entries = vocabulary or THINGS
        self._names = [entry[0] for entry in entries for _ in entry]
        self._plain = np.array([name_key(name) for name in self._names])
        self._embeddings = text.embed([word for entry in entries for word in entry])

    def suggest(self, embeddings: Array, known: Iterable[str]) -> list[str]:
        """Never a known class's name: the thing has been found not to be that."""
        free = np.flatnonzero(~np.isin(self._plain, [name_key(name) for name in known]))
        if not free.size:
            return [""] * len(embeddings)
        return [
            self._names[i] for i in free[(embeddings @ self._embeddings.T)[:, free].argmax(axis=1)]
        ]


class NamerFiles(TextFiles):
    """The files of a profile's network for naming pictures: a text tower and an image tower."""

    graph: str = "namer_text.onnx"
    tokenizer: str = "namer_tokenizer.json"
    words: str = "namer_words.npz"
    image: Backbone

    prompts: ClassVar[tuple[str, ...]] = ("a photo of a {}",)

    @property
    def files(self) -> list[str]:
        return [*super().files, self.image.graph]


class PictureNamer:
    """Names an object from its thumbnails. The networks load at the first use, on the CPU."""

    def __init__(self, folder: Path, files: NamerFiles, vocabulary: Sequence[Entry]) -> None:
        self._folder, self._files, self._vocabulary = folder, files, vocabulary
        self.names = {entry[0] for entry in vocabulary or THINGS}

    def suggest(self, thumbnails: Iterable[bytes], known: Iterable[str]) -> str:
        """A name from the best JPEGs, which are the longest: they are the largest and sharpest."""
        best = sorted(filter(None, thumbnails), key=len)[-_BEST_VIEWS:]
        if not best:
            return ""
        pictures = (decode_compressed(np.frombuffer(data, np.uint8)) for data in best)
        outputs = [self._session.run(self._files.image.preprocess(_padded(p))) for p in pictures]
        embedding = sum(unit(output["embedding"]) for output in outputs)
        return self._namer.suggest(np.asarray(embedding), known)[0]

    @cached_property
    def _namer(self) -> Namer:
        return Namer(TextEncoder(self._folder, self._files), self._vocabulary)

    @cached_property
    def _session(self) -> Session:
        image = self._files.image
        return Session(self._folder / image.graph, image.preprocess(np.zeros((8, 8, 3), np.uint8)))


def _padded(pixels: Array) -> Array:
    """On a white square, as in a product photo. SigLIP names a stretched crop far less well."""
    spare = round(_MARGIN * max(pixels.shape[:2])) - np.array(pixels.shape[:2])
    margins = [*zip(spare // 2, spare - spare // 2, strict=True), (0, 0)]
    return np.pad(pixels, margins, constant_values=255)
