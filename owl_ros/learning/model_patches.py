"""A model as its difference from an earlier one, since a new class changes only a few rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from owl_ros.errors import DataError, describe
from owl_ros.learning.model import Snapshot

_ROWS = "@rows"  # After an array's name: where its rows are, in the base and then the patch


class PatchBase:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def patch_for(self, new: Snapshot) -> Snapshot:
        learned = dict(new.learned)
        for name, rows in new.learned.items():
            old = self.snapshot.learned.get(name)
            if (
                old is None
                or rows.ndim < 2
                or (old.shape[1:], old.dtype) != (rows.shape[1:], rows.dtype)
            ):
                continue
            places = np.array([self._places[name].get(r.tobytes(), -1) for r in rows], np.int32)
            fresh = places < 0
            places[fresh] = len(old) + np.arange(fresh.sum())
            learned |= {name: rows[fresh], name + _ROWS: places}
        return replace(
            new,
            learned=learned,
            names=_changes(self.snapshot.names, new.names),
            suggested_names=_changes(self.snapshot.suggested_names, new.suggested_names),
        )

    def patched(self, patch: Snapshot) -> Snapshot:
        learned = dict(patch.learned)
        try:
            for name in [n.removesuffix(_ROWS) for n in learned if n.endswith(_ROWS)]:
                rows = np.concatenate([self.snapshot.learned[name], learned[name]])
                learned[name] = rows[learned.pop(name + _ROWS)]
        except (KeyError, IndexError, ValueError, TypeError) as error:
            raise DataError(f"the model does not fit its base: {describe(error)}") from None
        return replace(
            patch,
            learned=learned,
            names=_changed(self.snapshot.names, patch.names),
            suggested_names=_changed(self.snapshot.suggested_names, patch.suggested_names),
        )

    @cached_property
    def _places(self) -> dict[str, dict[bytes, int]]:
        tables = {name: rows for name, rows in self.snapshot.learned.items() if rows.ndim > 1}
        return {name: {r.tobytes(): i for i, r in enumerate(rows)} for name, rows in tables.items()}


def _changes(old: Mapping[int, str], new: Mapping[int, str]) -> dict[int, str]:
    """No name is empty, so an empty one says that the id is gone."""
    return {i: new.get(i, "") for i in {*old, *new} if old.get(i) != new.get(i)}


def _changed(old: Mapping[int, str], changes: Mapping[int, str]) -> dict[int, str]:
    return {i: name for i, name in {**old, **changes}.items() if name}
