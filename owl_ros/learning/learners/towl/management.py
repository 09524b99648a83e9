"""Novelty management (TOWL §4.4): which unknown sightings become classes, and when."""

from abc import ABC, abstractmethod

import numpy as np

from owl_ros.arrays import Array, Arrays
from owl_ros.learning.discovery.quality_gate import QualityGate
from owl_ros.learning.learners.towl.finch import cluster
from owl_ros.learning.memory.records import Event, Memory
from owl_ros.settings import DiscoverySettings


class Management(ABC):
    @abstractmethod
    def organise(self, memory: Memory, learned: Arrays, settings: DiscoverySettings) -> list[Event]:
        """One round, which changes the memory. `learned` is the learner's view of its classes."""


class Managed(Management):
    """Algorithms 1 and 2: wait for enough residuals, and learn only the large, tight clusters."""

    def __init__(self, gate: QualityGate) -> None:
        self._gate = gate

    def organise(self, memory: Memory, learned: Arrays, settings: DiscoverySettings) -> list[Event]:
        if len(memory.residuals) < settings.cluster_at:
            return []
        embeddings = np.stack([sighting.embedding for sighting in memory.residuals])
        clusters = cluster(embeddings)
        if len(clusters) < settings.min_clusters:
            return []
        good = [
            rows
            for rows in clusters
            if len(rows) >= settings.min_cluster_size
            and (not settings.quality_gate or self._gate.accepts(embeddings[rows]))
        ]
        return _found(memory, good, settings)


class Unmanaged(Management):
    """The baselines of Tables III and SI: every cluster of every batch is learned."""

    def __init__(self, partition: int) -> None:
        self._partition = partition

    def organise(self, memory: Memory, learned: Arrays, settings: DiscoverySettings) -> list[Event]:
        if len(memory.residuals) < 2:
            return []
        embeddings = np.stack([sighting.embedding for sighting in memory.residuals])
        return _found(memory, cluster(embeddings, self._partition), settings)


def _found(memory: Memory, clusters: list[Array], settings: DiscoverySettings) -> list[Event]:
    """Largest first."""
    chosen = sorted(clusters, key=len, reverse=True)[: memory.free_slots(settings.max_classes)]
    groups = [[memory.residuals[row] for row in rows] for rows in chosen]
    covered = {sighting for group in groups for sighting in group}
    memory.residuals = [sighting for sighting in memory.residuals if sighting not in covered]
    return [memory.create_class(group) for group in groups]
