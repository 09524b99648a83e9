"""An immutable, versioned classifier: a learner, and what it has learned."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter

from owl_ros.arrays import Array, Arrays, unit, usable
from owl_ros.errors import DataError, describe
from owl_ros.learning.learners import Learner
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID, UNKNOWN_NAME, Verdicts

Threshold = float | tuple[float, ...]
_Names = list[tuple[Annotated[int, Field(ge=0, lt=2**31)], str]]
_HEADER = TypeAdapter(tuple[str, _Names, str, Annotated[int, Field(ge=0, lt=2**63)], _Names])


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The part of a model that travels. The rest is in every robot's profile."""

    learner: str
    names: Mapping[int, str]  # Of the classes in use, by id
    learned: Arrays = field(default_factory=dict)
    state_uuid: str = ""
    version: int = 0
    suggested_names: Mapping[int, str] = field(default_factory=dict)

    @property
    def known_names(self) -> tuple[str, ...]:
        return tuple(self.names[i] for i in sorted(self.names) if i < FIRST_DISCOVERED_ID)

    def to_bytes(self) -> bytes:
        names, suggested = list(self.names.items()), list(self.suggested_names.items())
        header = json.dumps([self.learner, names, self.state_uuid, self.version, suggested])
        arrays: dict = {"header": np.array(header.encode()), **self.learned}
        archive = io.BytesIO()
        np.savez(archive, **arrays)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Snapshot":
        try:
            learned = dict(np.load(io.BytesIO(data), allow_pickle=False))
            learner, names, uuid, version, suggested = _HEADER.validate_json(
                learned.pop("header").item()
            )
            return cls(learner, dict(names), learned, uuid, version, dict(suggested))
        except Exception as error:  # NumPy, zipfile and json each have several of their own.
            raise DataError(f"the model is damaged: {describe(error)}") from None


class Model:
    def __init__(self, learner: Learner, known_names: Sequence[str], snapshot: Snapshot) -> None:
        ids = {name: i for i, name in snapshot.names.items() if i < FIRST_DISCOVERED_ID}
        if missing := [name for name in known_names if name not in ids]:
            raise DataError(
                f"the model has no id for the known class {missing[0]!r}. "
                "Give the manager the same profile as this robot."
            )
        self.snapshot = snapshot
        self.learner, self.known_names = learner, tuple(known_names)
        self._known_ids = np.array([ids[name] for name in known_names])

    def name(self, class_id: int) -> str:
        return UNKNOWN_NAME if class_id == UNKNOWN_ID else self.snapshot.names[class_id]

    def classify(
        self, embeddings: Array, known_scores: Array | None = None, threshold: Threshold = 0.0
    ) -> Verdicts:
        """A row that is not finite, or is all zeros, is unknown with a score of 0.

        `known_scores` are those of the network's own head, if it has one. A `threshold` other
        than 0 replaces the calibrated score that a known verdict needs. With a head, there may be
        one for each class.
        """
        if isinstance(threshold, tuple):
            assert known_scores is not None
            known_scores, threshold = known_scores * (known_scores >= threshold), min(threshold)
        count = len(embeddings)
        verdicts = Verdicts(np.full(count, UNKNOWN_ID), np.zeros(count), np.ones(count))
        good = usable(embeddings)
        if known_scores is not None:
            good &= np.isfinite(known_scores).all(axis=1)
            known_scores = known_scores[good]
        if good.any():
            found = self.learner.classify(
                self.snapshot.learned, unit(embeddings[good]), known_scores, threshold
            )
            class_id = found.class_id.copy()
            known = (class_id >= 0) & (class_id < FIRST_DISCOVERED_ID)
            class_id[known] = self._known_ids[class_id[known]]
            verdicts.class_id[good] = class_id
            verdicts.score[good] = found.score
            verdicts.novelty[good] = found.novelty
        return verdicts
