"""The discovery policies of TOWL's learners, which the paper calls novelty management (§4.4).

They cluster the residuals with FINCH, and never change a class once it has been created.
"""

from abc import abstractmethod

import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import SettingError
from owl_ros.learning.discovery.policy import DiscoveryPolicy, DiscoveryState
from owl_ros.learning.discovery.quality_gate import QualityGate
from owl_ros.learning.discovery.track_buffers import TrackUpdates
from owl_ros.learning.learners.base import Learner
from owl_ros.learning.learners.towl.finch import cluster
from owl_ros.learning.memory.records import Event
from owl_ros.settings import DiscoverySettings


class TowlLearner(Learner):
    """The base of the paper's seven learners, which share one discovery policy."""

    def policy(self) -> DiscoveryPolicy:
        return Managed(self.calibration.gate)


class _FinchPolicy(DiscoveryPolicy):
    """Makes a class of each cluster that `select` gives, the largest first."""

    @abstractmethod
    def select(self, embeddings: Array, settings: DiscoverySettings) -> list[Array]:
        """The rows of each cluster to learn, among the residuals' (n, d) embeddings."""

    def learn(self, state: DiscoveryState, tracks: TrackUpdates) -> list[Event]:
        memory, settings = state.memory, state.settings
        if not state.has_new_residuals or len(memory.residuals) < 2:
            return []
        clusters = self.select(np.stack([s.embedding for s in memory.residuals]), settings)
        largest = sorted(clusters, key=len, reverse=True)[: memory.free_slots(settings.max_classes)]
        groups = [[memory.residuals[row] for row in rows] for rows in largest]
        taken = {sighting for group in groups for sighting in group}
        memory.residuals = [sighting for sighting in memory.residuals if sighting not in taken]
        return [memory.create_class(group) for group in groups]


class Managed(_FinchPolicy):
    """Algorithms 1 and 2: waits for enough residuals, and learns only the large, tight clusters."""

    def __init__(self, gate: QualityGate) -> None:
        self._gate = gate

    def check(self, settings: DiscoverySettings, learner: str) -> None:
        for name in ("cluster_at", "min_cluster_size"):
            if getattr(settings, name) > settings.residual_capacity:
                raise SettingError(
                    f"{name} ({getattr(settings, name)}) is more than residual_capacity "
                    f"({settings.residual_capacity}), so nothing would ever be learned"
                )

    def select(self, embeddings: Array, settings: DiscoverySettings) -> list[Array]:
        clusters = cluster(embeddings) if len(embeddings) >= settings.cluster_at else []
        if len(clusters) < settings.min_clusters:
            return []
        large = [rows for rows in clusters if len(rows) >= settings.min_cluster_size]
        return [r for r in large if not settings.quality_gate or self._gate.accepts(embeddings[r])]


class Unmanaged(_FinchPolicy):
    """The baselines of Tables III and SI: learns every cluster of one of FINCH's partitions."""

    def __init__(self, partition: int) -> None:
        self._partition = partition

    def select(self, embeddings: Array, settings: DiscoverySettings) -> list[Array]:
        return cluster(embeddings, self._partition)
