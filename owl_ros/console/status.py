"""`AgentStatus`, the interface through which the console watches an agent."""

from typing import Any, Protocol


class AgentStatus(Protocol):
    """The read-only view of an agent that the page shows. Several threads call it at once.

    No method waits for the agent. They return JSON values, in which bytes are JPEGs.
    """

    @property
    def state_uuid(self) -> str: ...

    @property
    def is_manager_silent(self) -> bool:
        """Whether the manager has stopped answering, so that a request would only wait."""

    def status(self) -> dict[str, Any]: ...

    def classes(self) -> list[dict[str, Any]]: ...

    def objects(self) -> dict[str, Any]: ...

    def view(self, camera: str, shown: str) -> dict[str, Any] | None:
        """A camera's newest frame with its labels, unless there is none or its `key` is `shown`."""

    def found(self, class_id: int) -> list[bytes]:
        """Thumbnails of the latest tracks that had a known class, the newest first."""
