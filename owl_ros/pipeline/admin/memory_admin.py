"""The part of `ClassAdmin` that needs only a memory, and no profile."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from owl_ros.arrays import evenly
from owl_ros.learning.memory.editing import Editor
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import Event, Role, Sighting
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.pipeline.admin.requests import AdminResult, Example, Examples
from owl_ros.storage import exchange
from owl_ros.storage.state import EmbeddingSpace

NO_CLASS_LIMIT = 10**9
Edit = Callable[[Editor], list[Event]]


class MemoryAdmin(ABC):
    """The base of `SessionAdmin` and `FileClassAdmin`. `ClassAdmin` describes its methods."""

    @abstractmethod
    def _edit(self, request: Edit) -> AdminResult:
        """Runs a request on an editor of the memory, and saves the result."""

    @abstractmethod
    def _read(self) -> AbstractContextManager[tuple[Memory, EmbeddingSpace]]: ...

    def _waiting(self, memory: Memory) -> Sequence[Sighting]:
        return memory.residuals

    def rename(self, class_id: int, name: str) -> AdminResult:
        return self._edit(lambda editor: editor.rename(class_id, name))

    def merge(self, class_ids: Sequence[int], into: int) -> AdminResult:
        return self._edit(lambda editor: editor.merge(class_ids, into))

    def ignore(self, class_id: int, on: bool = True) -> AdminResult:
        return self._edit(lambda editor: editor.ignore(class_id, on))

    def forget(self, class_id: int) -> AdminResult:
        result = self._edit(lambda editor: editor.forget(class_id))
        message = f"{result.message} for good: neither this nor any earlier action can be undone"
        return AdminResult(message, (), result.model_version)

    def remove_example(self, class_id: int, example_id: int) -> AdminResult:
        return self._edit(lambda editor: editor.remove_example(class_id, example_id))

    def examples(self, class_id: int, limit: int = 0) -> Examples:
        with self._read() as (memory, _):
            if class_id == UNKNOWN_ID:
                views = [*reversed(self._waiting(memory))]
            else:
                records = Editor(memory, NO_CLASS_LIMIT).holders(class_id)
                views = [view for record in records for view in record.examples]
        count = len(views)
        if limit:  # A sample is for showing what the class is.
            views = [view for view in views if view.thumbnail and view.role is not Role.REJECTED]
            views = [views[row] for row in evenly(len(views), limit)]
        views.sort(key=lambda view: [Role.TAUGHT, Role.LEARNED, Role.REJECTED].index(view.role))
        roles: dict = {role: role.name.lower() for role in Role}
        return Examples(count, [Example(v.example_id, roles[v.role], v.thumbnail) for v in views])

    def export(self, class_ids: Sequence[int]) -> bytes:
        """An export file's content for these classes. Without ids, it has every discovered one."""
        with self._read() as (memory, space):
            records = list(map(Editor(memory, NO_CLASS_LIMIT).record, dict.fromkeys(class_ids)))
            return exchange.pack(records or memory.discovered(), space)
