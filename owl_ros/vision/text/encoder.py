"""Embeds class names with the text tower of an image-text network."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from owl_ros.arrays import Array, unit
from owl_ros.documents import read_arrays
from owl_ros.errors import SettingError
from owl_ros.vision.runtime.session import Session

_BATCH = 64  # Texts in one run of the graph


class TextFiles(BaseModel):
    """A text tower's entry in a profile.

    Attributes:
        graph: The ONNX file. It takes `tokens`, padded with zeros, and gives `embedding`.
        tokenizer: The file for the `tokenizers` library.
        words: The file with the precomputed embeddings of the built-in words.
        most_tokens: The length of the longest text that the graph takes.
        prompts: The templates whose embeddings are averaged. They are fixed in the code, with the
            longest last. The mean of these two works better than either alone.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    graph: str = "text.onnx"
    tokenizer: str = "tokenizer.json"
    words: str = "words.npz"
    most_tokens: int

    prompts: ClassVar[tuple[str, ...]] = ("{}", "a photo of a {}")

    @property
    def files(self) -> list[str]:
        return [self.graph, self.tokenizer, self.words]


class TextEncoder:
    """Embeds names, and caches the results.

    The graph is large, so it is loaded only for names that are not cached, and then released.
    Only `embed_query` keeps it.
    """

    def __init__(self, folder: Path, files: TextFiles) -> None:
        self._folder, self.files = folder, files
        self._embeddings: dict[str, Array] = {}
        if (saved := folder / files.words).exists():
            archive = read_arrays(saved)
            words, embeddings = archive["words"].tolist(), archive["points"]
            self._embeddings = dict(zip(words, embeddings, strict=True))

    def check(self, name: str) -> None:
        """Raises `SettingError` if the name, in its prompt, has too many tokens."""
        prompt, limit = self.files.prompts[-1], self.files.most_tokens
        count, base = (sum(self._encode(prompt, text).attention_mask) for text in (name, ""))
        if count > limit:
            raise SettingError(
                f'the name "{name}" is too long for the tokenizer: it makes {count - base} tokens, '
                f"and {limit - base} fit. Use a few plain English words."
            )

    def embed(self, names: Sequence[str]) -> Array:
        """The (n, d) unit embeddings of one or more names."""
        if new := [name for name in dict.fromkeys(names) if name not in self._embeddings]:
            self._embeddings |= dict(zip(new, self._run(new, self._open()), strict=True))
        return np.stack([self._embeddings[name] for name in names])

    def embed_query(self, text: str) -> Array:
        """The (d,) unit embedding of a text that a user searches for. It is not cached."""
        if text in self._embeddings:
            return self._embeddings[text]
        return self._run([text], self._kept_session)[0]

    def save(self) -> None:
        """Writes the cached embeddings into the profile, as its precomputed words."""
        embeddings = np.stack(list(self._embeddings.values()))
        np.savez(self._folder / self.files.words, words=list(self._embeddings), points=embeddings)

    def _open(self) -> Session:
        sample = _padded([self._encode(self.files.prompts[0], "thing").ids])
        return Session(self._folder / self.files.graph, sample)

    @cached_property
    def _kept_session(self) -> Session:
        return self._open()

    def _run(self, names: Sequence[str], session: Session) -> Array:
        for name in names:
            self.check(name)
        prompts = self.files.prompts
        texts = [self._encode(prompt, name).ids for prompt in prompts for name in names]
        batches = (_padded(texts[first : first + _BATCH]) for first in range(0, len(texts), _BATCH))
        embeddings = unit(np.vstack([session.run(batch)["embedding"] for batch in batches]))
        return unit(embeddings.reshape(len(prompts), len(names), -1).sum(axis=0))

    def _encode(self, prompt: str, name: str) -> Any:
        return self._tokenizer.encode(prompt.format(name.replace("_", " ")))

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._folder / self.files.tokenizer))
        tokenizer.encode_special_tokens = True  # A name that spells a special token stays text.
        return tokenizer


def _padded(texts: Sequence[list[int]]) -> Array:
    """The token lists as one (n, longest) array, padded with zeros."""
    length = max(map(len, texts))
    return np.array([tokens + [0] * (length - len(tokens)) for tokens in texts], np.int64)
