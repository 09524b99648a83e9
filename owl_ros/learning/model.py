"""An immutable, versioned classifier: a learner, and what it has learned."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, TypeAdapter

from owl_ros.arrays import Array, Arrays, unit, usable
from owl_ros.documents import read_arrays
from owl_ros.errors import DataError, describe
from owl_ros.learning.learners import Learner
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID, UNKNOWN_NAME, Verdicts

Threshold = float | tuple[float, ...]  # One score for all known classes, or one for each
_ClassId = Annotated[int, Field(ge=0, lt=2**31)]
_Names = list[tuple[_ClassId, str]]


class _Header(NamedTuple):
    """A serialised snapshot's fields, but for its arrays."""

    learner: str
    names: _Names
    state_uuid: str
    version: Annotated[int, Field(ge=0, lt=2**63)]
    suggested_names: _Names
    ignored: tuple[_ClassId, ...] = ()


_HEADER = TypeAdapter(_Header)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The part of a model that the manager sends to classifiers. The rest is in the profile.

    Attributes:
        learner: The learner's name.
        names: The name of each class in use, known or discovered, by id.
        learned: The learner's arrays for the discovered classes.
        state_uuid: The memory that it was fitted to. Empty for a profile's known classes alone.
        version: It rises with each new model of that memory.
        suggested_names: By id, for the discovered classes that have one.
        ignored: The ids of the classes whose regions are neither published nor learned from.
    """

    learner: str
    names: Mapping[int, str]
    learned: Arrays = field(default_factory=dict)
    state_uuid: str = ""
    version: int = 0
    suggested_names: Mapping[int, str] = field(default_factory=dict)
    ignored: tuple[int, ...] = ()

    @property
    def known_names(self) -> tuple[str, ...]:
        """The names of the known classes in use, in the order of their ids."""
        return tuple(self.names[i] for i in sorted(self.names) if i < FIRST_DISCOVERED_ID)

    def to_bytes(self) -> bytes:
        """A NumPy .npz archive of `learned`, with the other fields as JSON in `header`."""
        names, suggested = list(self.names.items()), list(self.suggested_names.items())
        header = json.dumps(
            _Header(self.learner, names, self.state_uuid, self.version, suggested, self.ignored)
        )
        arrays: dict = {"header": np.array(header.encode()), **self.learned}
        archive = io.BytesIO()
        np.savez(archive, **arrays)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Snapshot":
        """The inverse of `to_bytes`. It unpickles nothing, and raises DataError for bad data."""
        try:
            learned = dict(read_arrays(io.BytesIO(data)))
            header = learned.pop("header").item()
            learner, names, uuid, version, suggested, ignored = _HEADER.validate_json(header)
            return cls(learner, dict(names), learned, uuid, version, dict(suggested), ignored)
        except Exception as error:  # NumPy, zipfile and json each have several of their own.
            raise DataError(f"the model is damaged: {describe(error)}") from None


class Model:
    """Classifies embeddings with a learner and a snapshot, and gives the memory's class ids.

    Attributes:
        known_names: The known classes in the order in which the learner or the head scores them.
            The snapshot must have an id for each.
    """

    def __init__(self, learner: Learner, known_names: Sequence[str], snapshot: Snapshot) -> None:
        ids = {name: i for i, name in snapshot.names.items() if i < FIRST_DISCOVERED_ID}
        if missing := [name for name in known_names if name not in ids]:
            raise DataError(
                f"the model has no id for the known class {missing[0]!r}. "
                "Give the manager the same profile as this robot."
            )
        self.snapshot = snapshot
        self.known_names = tuple(known_names)
        self.learner = learner.bound(np.array([ids[name] for name in known_names], np.int64))

    def name(self, class_id: int) -> str:
        return UNKNOWN_NAME if class_id == UNKNOWN_ID else self.snapshot.names[class_id]

    def classify(
        self, embeddings: Array, known_scores: Array | None = None, threshold: Threshold = 0.0
    ) -> Verdicts:
        """A verdict for each row. One that is not finite, or all zeros, is unknown with score 0.

        Args:
            embeddings: (n, d) of any length.
            known_scores: (n, known classes) from the network's own head, if it has one.
            threshold: The score that a known verdict needs, or 0 for the calibrated one. With a
                head, there may be one for each known class.
        """
        if isinstance(threshold, tuple):
            assert known_scores is not None
            # A score below its own class's threshold becomes 0, so the lowest one serves for all.
            known_scores, threshold = known_scores * (known_scores >= threshold), min(threshold)
        count = len(embeddings)
        verdicts = Verdicts(np.full(count, UNKNOWN_ID), np.zeros(count), np.ones(count))
        valid = usable(embeddings)
        if known_scores is not None:
            valid &= np.isfinite(known_scores).all(axis=1)
            known_scores = known_scores[valid]
        if valid.any():
            result = self.learner.classify(
                self.snapshot.learned, unit(embeddings[valid]), known_scores, threshold
            )
            class_id = result.class_id.copy()  # The learner gives a known class's position.
            known = (class_id >= 0) & (class_id < FIRST_DISCOVERED_ID)
            class_id[known] = self.learner.known_ids[class_id[known]]
            verdicts.class_id[valid] = class_id
            verdicts.score[valid] = result.score
            verdicts.novelty[valid] = result.novelty
        return verdicts
