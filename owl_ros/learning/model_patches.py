"""Encodes a model as a patch on an earlier one, since a new class changes only a few rows.

A patch is a `Snapshot`. For an array NAME of two or more dimensions, it holds only the rows that
the base lacks. `NAME@rows` gives each row of the full array, as an index into the base's rows
followed by those. Other arrays are sent whole. Of the class names, it holds those that changed.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from owl_ros.errors import DataError, describe
from owl_ros.learning.model import Snapshot

_INDICES = "@rows"  # The suffix of the key under which a patch holds an array's row indices


class PatchBase:
    """A model that sender and receiver both have, against which patches are made and applied."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def patch_for(self, new: Snapshot) -> Snapshot:
        """Gives the patch that turns this base into `new`."""
        learned = dict(new.learned)
        for name, rows in new.learned.items():
            old = self.snapshot.learned.get(name)
            if old is None or rows.ndim < 2:
                continue
            if (old.shape[1:], old.dtype) != (rows.shape[1:], rows.dtype):
                continue
            indices = np.array([self._row_index[name].get(r.tobytes(), -1) for r in rows], np.int32)
            is_new = indices < 0
            indices[is_new] = len(old) + np.arange(is_new.sum())
            learned |= {name: rows[is_new], name + _INDICES: indices}
        names = _diff_names(self.snapshot.names, new.names)
        suggested = _diff_names(self.snapshot.suggested_names, new.suggested_names)
        return replace(new, learned=learned, names=names, suggested_names=suggested)

    def patched(self, patch: Snapshot) -> Snapshot:
        """Gives the full model that a patch encodes. Raises DataError if it does not fit."""
        learned = dict(patch.learned)
        try:
            for name in [n.removesuffix(_INDICES) for n in learned if n.endswith(_INDICES)]:
                rows = np.concatenate([self.snapshot.learned[name], learned[name]])
                learned[name] = rows[learned.pop(name + _INDICES)]
        except (KeyError, IndexError, ValueError, TypeError) as error:
            raise DataError(f"the model does not fit its base: {describe(error)}") from None
        names = _patch_names(self.snapshot.names, patch.names)
        suggested = _patch_names(self.snapshot.suggested_names, patch.suggested_names)
        return replace(patch, learned=learned, names=names, suggested_names=suggested)

    @cached_property
    def _row_index(self) -> dict[str, dict[bytes, int]]:
        """For each of the base's arrays, the index of each row, by the row's bytes."""
        tables = {name: rows for name, rows in self.snapshot.learned.items() if rows.ndim > 1}
        return {name: {r.tobytes(): i for i, r in enumerate(rows)} for name, rows in tables.items()}


def _diff_names(old: Mapping[int, str], new: Mapping[int, str]) -> dict[int, str]:
    """Gives the names that differ, by id. A removed id gets the empty name, which no class has."""
    return {i: new.get(i, "") for i in {*old, *new} if old.get(i) != new.get(i)}


def _patch_names(old: Mapping[int, str], changes: Mapping[int, str]) -> dict[int, str]:
    return {i: name for i, name in {**old, **changes}.items() if name}
