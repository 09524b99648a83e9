"""Follows the diagnostics of an agent's nodes, for the console's status bar."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from owl_ros.console.wording import for_page

# Seconds without diagnostics, which come once a second, after which a node counts as silent. The
# page must show that within 5 s.
_TIMEOUT = 3.5
_PAUSED = "all work is paused."  # The page has words of its own for that.


class NodeHealth:
    """The newest diagnostics of each node. The executor's thread writes them, and any may read."""

    def __init__(self, node: Any) -> None:
        names = ("extractor", "classifier", "replay", node.settings.at_manager("manager"))
        self._names = {node.resolve_topic_name(name): name.rpartition("/")[2] for name in names}
        self._newest: dict[str, tuple[float, DiagnosticStatus]] = {}  # With its arrival, by node
        node.subscribe(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)

    def silent(self) -> list[str]:
        """The nodes that have been heard, but not lately."""
        since = time.monotonic() - _TIMEOUT
        return sorted(name for name, (then, _) in self._newest.copy().items() if then < since)

    def summary(self) -> dict[str, Any]:
        """The nodes' part of the console's status, as JSON values.

        `working` and `learning` are None unless their node has been heard and is active.
        """
        silent = self.silent()
        statuses = {name: status for name, (_, status) in self._newest.copy().items()}
        values = {name: {v.key: v.value for v in s.values} for name, s in statuses.items()}
        extractor, classifier, manager, replay = (
            values.get(name, {}) for name in ("extractor", "classifier", "manager", "replay")
        )
        has_ended = replay.get("ended") == "True"
        problems = {
            name: for_page(status.message).replace(_PAUSED, "").strip()
            for name, status in statuses.items()
            if status.level != DiagnosticStatus.OK and name not in silent
        }
        if has_ended:  # The replay has deactivated the extractor.
            problems.pop("extractor", None)
        return {
            "silent": silent,
            "problems": [f"{name}: {text}" for name, text in problems.items() if text],
            "has_camera": bool(statuses.keys() - {"manager"}),
            "replay_ended": has_ended,
            "state_file": manager.get("state"),
            "mode": classifier.get("mode"),
            "learner": classifier.get("learner"),
            "device": extractor.get("device"),
            "frame_ms": float(extractor.get("network_ms", 0)),
            "working": extractor["paused"] == "False" if extractor else None,
            "learning": manager["learning"] == "True" if manager else None,
        }

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        for status in message.status:
            if name := self._names.get(status.name):
                self._newest[name] = (time.monotonic(), status)
