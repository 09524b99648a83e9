"""Names as points in the embedding space of an image-text network."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from owl_ros.arrays import Array, unit
from owl_ros.errors import SettingError
from owl_ros.vision.runtime.session import Session

_BATCH = 64


class TextFiles(BaseModel):
    """Files in a profile. The graph takes `tokens`, padded with zeros, and gives `embedding`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    graph: str = "text.onnx"
    tokenizer: str = "tokenizer.json"
    words: str = "words.npz"  # The built-in words, embedded already
    most_tokens: int

    prompts: ClassVar[tuple[str, ...]] = ("{}", "a photo of a {}")  # Their mean beats either.

    @property
    def files(self) -> list[str]:
        return [self.graph, self.tokenizer, self.words]


class TextEncoder:
    """The graph is large, so it is loaded only for new words, and let go again."""

    def __init__(self, folder: Path, files: TextFiles) -> None:
        self._folder, self.files = folder, files
        self._embeddings: dict[str, Array] = {}
        if (saved := folder / files.words).exists():
            with np.load(saved, allow_pickle=False) as archive:
                self._embeddings.update(
                    zip(archive["words"].tolist(), archive["points"], strict=True)
                )

    def check(self, name: str) -> None:
        count, own = (
            sum(self._encode(self.files.prompts[-1], n).attention_mask) for n in (name, "")
        )
        if count > self.files.most_tokens:
            raise SettingError(
                f'the name "{name}" is too long for the tokenizer: it makes {count - own} tokens, '
                f"and {self.files.most_tokens - own} fit. Use a few plain English words."
            )

    def embed(self, names: Sequence[str]) -> Array:
        if new := [name for name in dict.fromkeys(names) if name not in self._embeddings]:
            self._embeddings |= dict(zip(new, self._run(new), strict=True))
        return np.stack([self._embeddings[name] for name in names])

    def save(self) -> None:
        embeddings = np.stack(list(self._embeddings.values()))
        np.savez(self._folder / self.files.words, words=list(self._embeddings), points=embeddings)

    def _run(self, names: Sequence[str]) -> Array:
        for name in names:
            self.check(name)
        prompts = self.files.prompts
        texts = [self._encode(prompt, name).ids for prompt in prompts for name in names]
        session = Session(self._folder / self.files.graph, _padded(texts[:1]))
        batches = (_padded(texts[first : first + _BATCH]) for first in range(0, len(texts), _BATCH))
        embeddings = unit(np.vstack([session.run(batch)["embedding"] for batch in batches]))
        return unit(embeddings.reshape(len(prompts), len(names), -1).sum(axis=0))

    def _encode(self, prompt: str, name: str) -> Any:
        return self._tokenizer.encode(prompt.format(name.replace("_", " ")))

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._folder / self.files.tokenizer))
        tokenizer.encode_special_tokens = True  # A name that spells one stays text.
        return tokenizer


def _padded(texts: Sequence[list[int]]) -> Array:
    length = max(map(len, texts))
    return np.array([tokens + [0] * (length - len(tokens)) for tokens in texts], np.int64)
