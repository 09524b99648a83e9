"""The interface of a discovery policy: the rules by which sightings become classes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from owl_ros.arrays import Array, Arrays
from owl_ros.errors import SettingError
from owl_ros.learning.discovery.track_buffers import TrackBuffers, TrackUpdates
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import Event, Sighting, unit_embeddings
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.settings import PAPER_ONLY, DiscoverySettings


@dataclass(eq=False)
class DiscoveryState:
    """What the manager shares with its policy.

    The memory's residuals are the sightings that are kept for the next round of learning.

    Attributes:
        recognise: Gives the discovered class of each of (n, d) unit embeddings, or −1.
        learned: The learner's model of the memory's classes, as of the last round or edit.
        has_new_residuals: Whether a residual has been added since the last round.
    """

    memory: Memory
    settings: DiscoverySettings
    recognise: Callable[[Arrays, Array], Array]
    learned: Arrays = field(default_factory=dict)
    tracks: TrackBuffers = field(default_factory=TrackBuffers)
    has_new_residuals: bool = False

    def classes_of(self, sightings: Sequence[Sighting]) -> list[int]:
        """The discovered class of each sighting, or −1."""
        if not sightings:
            return []
        return self.recognise(self.learned, unit_embeddings(sightings)).tolist()

    def count(self, sightings: Sequence[Sighting]) -> list[Sighting]:
        """Counts each sighting for its discovered class. Gives those that have none.

        The classifier's verdict is not used for this. It may come from an older model, and the
        frames that queued up while a class was created would then create a second one.
        """
        pairs = list(zip(sightings, self.classes_of(sightings), strict=True))
        for sighting, class_id in pairs:
            self.memory.count_sightings(class_id, 1, sighting.stamp)
        return [sighting for sighting, class_id in pairs if class_id == UNKNOWN_ID]

    def add_residuals(self, sightings: Sequence[Sighting]) -> None:
        """Appends to the residual memory. Past its capacity, the oldest are dropped."""
        self.has_new_residuals |= bool(sightings)
        self.memory.residuals += sightings
        del self.memory.residuals[: -self.settings.residual_capacity]


class DiscoveryPolicy(ABC):
    """Decides when classes are created, merged, split and retired, by changing `state.memory`.

    The manager calls it only while learning is on. After each round, the manager has the learner
    refit the classes that changed, retires classes past `max_classes`, and publishes a model.
    """

    def check(self, settings: DiscoverySettings, learner: str) -> None:
        """Raises SettingError for a setting that this policy would ignore, or cannot work with."""
        for name in PAPER_ONLY:
            if getattr(settings, name) != DiscoverySettings.model_fields[name].default:
                raise SettingError(
                    f"{name} is a setting of the paper's learners, and {learner} has "
                    "none to tune. Leave it out, or start with learner:=ncm or another of them."
                )

    def observe(self, state: DiscoveryState, sightings: Sequence[Sighting]) -> None:
        """Takes one frame's sightings.

        By default, each becomes a residual, unless it repeats a view of its track (`tracks.add`
        then gives None) or belongs to a discovered class.
        """
        state.add_residuals(state.count(list(filter(None, map(state.tracks.add, sightings)))))

    @abstractmethod
    def learn(self, state: DiscoveryState, tracks: TrackUpdates) -> list[Event]:
        """One round of learning. Gives an event for each change that it made."""

    def buffered(self, state: DiscoveryState) -> list[Sighting]:
        """The sightings that it holds for a later round, apart from the residuals."""
        return []

    def flush(self, state: DiscoveryState) -> None:  # noqa: B027
        """Before the agent stops, moves the buffered sightings worth saving into the memory."""
