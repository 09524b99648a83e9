"""Suggests names for objects, from the user's vocabulary or else from the built-in words."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.errors import ImageError
from owl_ros.vision.image.decoding import decode_compressed
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.runtime.reference import Reference
from owl_ros.vision.runtime.session import Session
from owl_ros.vision.text.encoder import TextEncoder, TextFiles
from owl_ros.vision.text.words import THINGS, Entry, name_key

_BEST_VIEWS = 2  # The thumbnails of an object that are embedded
_MARGIN = 1.2  # The side of the white square that a thumbnail is centred on, over the thumbnail's


class Namer:
    """Gives the name whose text embedding is nearest to an image embedding."""

    def __init__(self, text: TextEncoder, vocabulary: Sequence[Entry]) -> None:
        entries = vocabulary or THINGS
        self._names = [entry[0] for entry in entries for _ in entry]
        self._keys = np.array([name_key(name) for name in self._names])
        self._embeddings = text.embed([word for entry in entries for word in entry])

    def suggest(self, embeddings: Array, known: Iterable[str]) -> list[str]:
        """A name for each of the (n, d) embeddings, or "" if all names are `known`.

        It never suggests a known class's name, since the object was classified as none of those.
        """
        allowed = np.flatnonzero(~np.isin(self._keys, [name_key(name) for name in known]))
        if not allowed.size:
            return [""] * len(embeddings)
        nearest = (embeddings @ self._embeddings.T)[:, allowed].argmax(axis=1)
        return [self._names[i] for i in allowed[nearest]]

    def nearest_word(self, embedding: Array) -> tuple[str, float]:
        """The nearest name to a (d,) unit embedding, and its cosine."""
        cosines = self._embeddings @ embedding
        return self._names[cosines.argmax()], float(cosines.max())


class NamerFiles(TextFiles):
    """The files of a profile's network for naming pictures: a text tower and an image tower."""

    graph: str = "namer_text.onnx"
    tokenizer: str = "namer_tokenizer.json"
    words: str = "namer_words.npz"
    image: Backbone

    prompts: ClassVar[tuple[str, ...]] = ("a photo of a {}",)

    @property
    def files(self) -> list[str]:
        return [*super().files, *self.image.files]


class PictureNamer:
    """Names an object from its thumbnails. The networks load at the first use, on the CPU.

    Attributes:
        threads: As for a `Session`. Set it before the first use.
    """

    def __init__(self, folder: Path, files: NamerFiles, vocabulary: Sequence[Entry]) -> None:
        self._folder, self._files, self._vocabulary = folder, files, vocabulary
        self.threads = 0

    def load(self) -> None:
        """Loads what `suggest` needs, if that has not been done."""
        _ = self._session, self._namer

    def suggest(self, thumbnails: Iterable[bytes], known: Iterable[str]) -> str:
        """A name for the object in these JPEGs, or "" if there are none or they are damaged.

        It uses the longest JPEGs, since those are the largest and sharpest views.
        """
        best = sorted(filter(None, thumbnails), key=len)[-_BEST_VIEWS:]
        try:
            return self._namer.suggest(self.embed(best)[None], known)[0] if best else ""
        except ImageError:  # An imported picture has never been decoded.
            return ""

    def embed(self, thumbnails: Sequence[bytes]) -> Array:
        """The (d,) unit embedding of the object in one or more JPEGs."""
        pictures = (decode_compressed(np.frombuffer(data, np.uint8)) for data in thumbnails)
        inputs = (self._files.image.preprocess(_on_white_square(p)) for p in pictures)
        return unit(np.sum([unit(self._session.run(batch)["embedding"][0]) for batch in inputs], 0))

    def embed_text(self, text: str) -> Array:
        """The (d,) unit embedding of a description, in the same space."""
        return self._text.embed_query(text)

    def nearest_word(self, embedding: Array) -> tuple[str, float]:
        """The vocabulary's nearest name to an object's embedding, and its cosine."""
        return self._namer.nearest_word(embedding)

    @cached_property
    def _text(self) -> TextEncoder:
        return TextEncoder(self._folder, self._files)

    @cached_property
    def _namer(self) -> Namer:
        return Namer(self._text, self._vocabulary)

    @cached_property
    def _session(self) -> Session:
        image, folder = self._files.image, self._folder
        start = partial(Session, folder / image.graph, threads=self.threads)
        if not image.int8_graph:
            return start(image.preprocess(np.zeros((8, 8, 3), np.uint8)))
        reference = Reference.load(folder)  # The namer is its last network.
        sample, int8_graph = reference.sample(image), folder / image.int8_graph
        check = reference.check(-1, sample)
        return start(sample, precision="auto", check=check, int8_graph=int8_graph)


def _on_white_square(pixels: Array) -> Array:
    """Centres the picture on a white square, as in a product photo.

    SigLIP names a stretched crop far less well.
    """
    spare = round(_MARGIN * max(pixels.shape[:2])) - np.array(pixels.shape[:2])
    margins = [*zip(spare // 2, spare - spare // 2, strict=True), (0, 0)]
    return np.pad(pixels, margins, constant_values=255)
