"""The learning loop: sightings go into a memory, and each round gives a model of it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from owl_ros.arrays import Array, Arrays
from owl_ros.learning.discovery.track_buffers import TrackBuffers
from owl_ros.learning.learners import Learner
from owl_ros.learning.learners.adaptive.learner import Adaptive
from owl_ros.learning.learners.adaptive.policy import AdaptivePolicy
from owl_ros.learning.learners.adaptive.track_association import TrackAssociation, looks_known
from owl_ros.learning.learners.towl.management import Managed, Management
from owl_ros.learning.memory.editing import Editor, resemblance_test
from owl_ros.learning.memory.records import (
    Change,
    ClassRecord,
    Event,
    Memory,
    Sighting,
    Status,
    unit_embeddings,
)
from owl_ros.learning.model import Model, Snapshot
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.settings import DiscoverySettings

MAX_MODEL_BYTES = 32 * 2**20
# A name for each class, but none of the known names
Suggest = Callable[[Sequence[ClassRecord], Sequence[str]], list[str]]


class NoveltyManager:
    """The only writer of a Memory. `model` always reflects the memory's classes."""

    def __init__(
        self,
        learner: Learner,
        known_names: Sequence[str],
        memory: Memory,
        settings: DiscoverySettings,
        management: Management | None = None,
        suggest: Suggest | None = None,
    ) -> None:
        self.memory = memory
        self._suggest = suggest
        self.settings = settings
        self.learner = learner
        self._management = management or (
            AdaptivePolicy(learner)
            if isinstance(learner, Adaptive)
            else Managed(learner.calibration.gate)
        )
        self._known_names = known_names
        self._has_news = False
        self._tracks = TrackBuffers()
        self._embeddings: dict[
            int, Array
        ] = {}  # Each class's exemplars, as the learner last saw them
        self._learned: Arrays = {}
        memory.set_known_classes(known_names)
        self._refit()
        self.model = self._next_model()

    @classmethod
    def blank(
        cls, learner: Learner, management: Management | None = None, **settings: object
    ) -> "NoveltyManager":
        """One that has discovered nothing yet."""
        parsed = DiscoverySettings.parse(settings)
        return cls(learner, learner.examples.names, Memory(), parsed, management)

    @property
    def learning(self) -> bool:
        return self.settings.learning and not self.memory.paused

    def observe(self, sightings: Sequence[Sighting]) -> None:
        """Each joins its track, counts for the class that it shows, or becomes a residual.

        The classifier's verdict is not trusted for this. It may come from an older model, and the
        frames that queued up while a class was learned would then found its twin. For a learner
        that revises its classes, all wait among the residuals until the next round.
        """
        alone: list[Sighting] = []
        for sighting in sightings:
            if not (sighting.track_id and self.learning):
                alone.append(sighting)
                continue
            track, adds = self._tracks.admit(sighting)
            if adds and track.frames == 1:
                alone.append(track.first)
            elif not self.learner.revises:  # The paper's learners know nothing of tracks.
                alone += [sighting] * adds
            elif track.frames == 2:
                for held in (alone, self.memory.residuals):
                    held[:] = [other for other in held if other is not track.first]
        self._take_alone(alone)

    def learn(self) -> list[Event]:
        """One round. The model may be refined without any event."""
        if not self.learning:
            return []
        memory, before = self.memory, dict(self.memory.classes)
        self._take_glimpses()
        events = []
        if self._has_news and memory.residuals:
            events = self._management.organise(memory, self._learned, self.settings)
        self._has_news = False
        events += self._follow_tracks()
        del memory.residuals[: -self.settings.residual_capacity]
        return self._remodel(before, events)

    def edit(self, request: Callable[[Editor], list[Event]]) -> list[Event]:
        """An operator's change. The tracks of a forgotten class are not learned from again."""
        before = dict(self.memory.classes)
        events = request(Editor(self.memory, self.settings.max_classes))
        for event in events:
            if event.change is Change.FORGOTTEN:
                self._tracks.close(resemblance_test(before[event.record.class_id]))
        return self._remodel(before, events)

    def set_known(self, names: Sequence[str]) -> list[Event]:
        """Other known classes, for a network that finds them by name."""
        events = self.memory.set_known_classes(names)
        self._known_names, self._embeddings, self._learned = names, {}, {}
        self._refit()
        self.model = self._next_model()
        return events

    def recognise(self, sightings: Sequence[Sighting]) -> list[int]:
        """The discovered class of each, or −1."""
        return self.recognise_embeddings(unit_embeddings(sightings)).tolist()

    def recognise_embeddings(self, embeddings: Array) -> Array:
        return self.learner.recognise(self._learned, embeddings)

    def may_keep(self, sightings: Sequence[Sighting]) -> bool:
        """Whether a frame of these may be stored. Not while a forgotten thing is still in view."""
        return self.learning and not any(map(self._tracks.is_closed, sightings))

    def waiting(self) -> list[Sighting]:
        """The residuals, and the views of tracks, that no class claims."""
        held = [*self.memory.residuals, *(self._tracks.waiting() if self.learner.revises else ())]
        claims = self.recognise(held) if held else []
        return [s for s, class_id in zip(held, claims, strict=True) if class_id == UNKNOWN_ID]

    def _take_alone(self, sightings: Sequence[Sighting]) -> None:
        if not sightings:
            return
        memory = self.memory
        for sighting, class_id in zip(sightings, self.recognise(sightings), strict=True):
            if class_id != UNKNOWN_ID:
                memory.count_sightings(class_id, 1, sighting.stamp)
            if self.learning and (class_id == UNKNOWN_ID or self.learner.revises):
                memory.residuals.append(sighting)
                self._has_news = True
        del memory.residuals[: -self.settings.residual_capacity]

    def _take_glimpses(self) -> None:
        """A track that ends too soon for a class leaves its views as independent sightings."""
        for track in self._tracks.take_ended():
            if isinstance(self.learner, Adaptive) and not looks_known(self.learner, track):
                self._take_alone([replace(view, track_id=0) for view in track.fresh])

    def _follow_tracks(self) -> list[Event]:
        tracks = self._tracks.with_news()
        if not (tracks and isinstance(self.learner, Adaptive)):
            return []
        room = self.memory.free_slots(self.settings.max_classes)
        return TrackAssociation(self.learner, self.memory, self._learned, room).run(tracks)

    def _remodel(self, before: Mapping[int, ClassRecord], events: list[Event]) -> list[Event]:
        def shape(record: ClassRecord | None) -> object:
            return record and (record.exemplars, record.protected)

        changed = [r for r in self.memory.discovered() if shape(r) != shape(before.get(r.class_id))]
        if changed or events:
            self._update(changed)
            events += self._make_room(before.keys())
            self.model = self._next_model()
        events = [self._with_suggestion(event) for event in events]
        if events:
            self.memory.prune()
        return events

    def _with_suggestion(self, event: Event) -> Event:
        name = self.memory.classes[event.record.class_id].suggested_name
        return replace(event, record=replace(event.record, suggested_name=name))

    def _make_room(self, old: Collection[int]) -> list[Event]:
        """Retires the least seen. New classes go last: they have had no chance to be seen again."""
        events = []
        unnamed = [record for record in self.memory.discovered() if not record.protected]
        for weakest in sorted(
            unnamed, key=lambda r: (r.class_id not in old, r.sightings, r.class_id)
        ):
            size = sum(array.nbytes for array in self._learned.values())
            if len(self._embeddings) <= self.settings.max_classes and size <= MAX_MODEL_BYTES:
                break
            events.append(self.memory.retire(weakest.class_id))
            self._update([])
        return events

    def _update(self, changed: Sequence[ClassRecord]) -> None:
        fresh = {record.class_id: unit_embeddings(record.exemplars) for record in changed}
        self._embeddings = {
            class_id: embeddings
            for class_id, embeddings in (self._embeddings | fresh).items()
            if self.memory.classes[class_id].status is Status.ACTIVE
        }
        self._learned = self.learner.learn(self._learned, self._embeddings, changed)
        if self._suggest and fresh:
            for i, name in zip(fresh, self._suggest(changed, self._known_names), strict=True):
                self.memory.classes[i] = replace(self.memory.classes[i], suggested_name=name)

    def _refit(self) -> None:
        """Learns the memory's classes in their original rounds, so a restart changes no label."""
        in_rounds = self.learner.incremental
        for _, records in groupby(self.memory.discovered(), key=lambda r: in_rounds and r.born):
            self._update(list(records))

    def _next_model(self) -> Model:
        memory = self.memory
        memory.version += 1
        names = {i: r.name for i, r in memory.classes.items() if r.status is Status.ACTIVE}
        suggested = {r.class_id: r.suggested_name for r in memory.discovered() if r.suggested_name}
        snapshot = Snapshot(
            self.learner.name, names, self._learned, memory.uuid, memory.version, suggested
        )
        return Model(self.learner, self._known_names, snapshot)
