"""The learning loop: sightings go into a memory, and each round gives a new model of it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import compress, groupby

import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import RequestError
from owl_ros.learning.discovery.policy import DiscoveryPolicy, DiscoveryState
from owl_ros.learning.discovery.track_buffers import TrackBuffers
from owl_ros.learning.learners.base import Learner
from owl_ros.learning.memory import contradictions, records
from owl_ros.learning.memory.editing import Editor, resemblance_test
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import Change, ClassRecord, Event, Sighting, Status
from owl_ros.learning.model import Model, Snapshot
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID, Kind
from owl_ros.settings import DiscoverySettings

MAX_MODEL_BYTES = 32 * 2**20
# Gives a suggested name for each class, which is none of the known names that it is given.
Suggest = Callable[[Sequence[ClassRecord], Sequence[str]], list[str]]


class NoveltyManager:
    """Applies a discovery policy and an operator's edits to a memory, and keeps a model of it.

    The name is TOWL's (§4.4). The `policy` is the learner's own, unless another one is given.

    Attributes:
        model: Always reflects the memory's classes. Each change gives a new object.
    """

    def __init__(
        self,
        learner: Learner,
        known_names: Sequence[str],
        memory: Memory,
        settings: DiscoverySettings,
        policy: DiscoveryPolicy | None = None,
        suggest: Suggest | None = None,
    ) -> None:
        self.learner, self.memory = learner, memory
        self.state = DiscoveryState(memory, settings, learner.recognise)
        self._policy, self._suggest = policy or learner.policy(), suggest
        self.set_known(known_names)

    @classmethod
    def blank(
        cls, learner: Learner, policy: DiscoveryPolicy | None = None, **settings: object
    ) -> "NoveltyManager":
        """A manager with an empty memory, and the learner's own known classes."""
        parsed = DiscoverySettings.parse(settings)
        return cls(learner, learner.examples.names, Memory(), parsed, policy)

    @property
    def is_learning(self) -> bool:
        return self.state.settings.learning and not self.memory.paused

    def observe(self, sightings: Sequence[Sighting]) -> None:
        """Takes sightings between rounds. While learning is off, they are only counted."""
        if self.is_learning:
            self._policy.observe(self.state, sightings)
        else:
            self.state.count(sightings)

    def learn(self) -> list[Event]:
        """Runs one round of learning. It may also refine the model without any event."""
        if not self.is_learning:
            return []
        before = dict(self.memory.classes)
        events = self._policy.learn(self.state, self.state.tracks.take_updates())
        self.state.has_new_residuals = False
        del self.memory.residuals[: -self.state.settings.residual_capacity]
        return self._update_model(before, events)

    def flush(self) -> None:
        """Before the last save, moves what the policy has buffered into the memory."""
        self._policy.flush(self.state)

    def edit(self, request: Callable[[Editor], list[Event]]) -> list[Event]:
        """Makes an operator's change. Open tracks of a forgotten class are not learned again."""
        before = dict(self.memory.classes)
        events = request(Editor(self.memory, self.state.settings.max_classes, self._refusal))
        given = contradictions.new_examples(self.memory, before)
        contradictions.drop(self.memory, given, self.learner.project, self.learner.match_cosine)
        for event in events:
            if event.change is Change.FORGOTTEN:
                self.state.tracks.close(resemblance_test(before[event.record.class_id]))
        return self._update_model(before, events)

    @property
    def _refusal(self) -> str:
        """Why the learner cannot be corrected, or ""."""
        if self.learner.takes_corrections:
            return ""
        return (
            f"the learner {self.learner.name} cannot take counter-examples, or examples of a known "
            "class. The default learner can."
        )

    def fork(self) -> "NoveltyManager":
        """A manager of a copy of the memory, on which an edit can be tried. It has no tracks."""
        other = copy(self)
        other.memory, other._exemplars, other._suggest = (
            self.memory.copy(),
            {**self._exemplars},
            None,
        )
        other.state = replace(self.state, memory=other.memory, tracks=TrackBuffers())
        return other

    def check_import(self, classes: Sequence[ClassRecord]) -> None:
        """Refuses classes that would take the model past its size, or others out of it."""
        trial = self.fork()
        events = trial.edit(lambda editor: editor.import_classes(classes))
        if trial._model_bytes > MAX_MODEL_BYTES or any(e.change is Change.RETIRED for e in events):
            raise RequestError(
                f"with these {len(classes)} classes, the model would be over its limit of "
                f"{MAX_MODEL_BYTES // 2**20} MB. Import fewer, or forget some."
            )

    @property
    def _model_bytes(self) -> int:
        return sum(array.nbytes for array in self.state.learned.values())

    def set_known(self, names: Sequence[str]) -> list[Event]:
        """Sets the known classes, and fits the discovered ones again from their exemplars.

        They are fitted in their original rounds, so that a restart changes no label.
        """
        events = self.memory.set_known_classes(names)
        self._known_names, self.state.learned = names, {}
        self._exemplars: dict[int, Array] = {}  # By class id, as the learner last saw them
        ids = {r.name: i for i, r in self.memory.classes.items() if r.kind is Kind.KNOWN}
        self.learner = self.learner.bound(np.array([ids[name] for name in names], np.int64))
        in_rounds = self.learner.incremental
        for _, group in groupby(
            self._modelled(self.memory.classes).values(), key=lambda r: in_rounds and r.born
        ):
            self._fit(list(group))
        self.model = self._next_model()
        return events

    def set_suggested_name(self, class_id: int, name: str) -> None:
        """Gives a class this suggestion, unless it has ended."""
        if (record := self.memory.classes.get(class_id)) and record.status is Status.ACTIVE:
            self.memory.update(class_id, suggested_name=name)
            self.model = self._next_model()

    def recognise_embeddings(self, embeddings: Array) -> Array:
        """The discovered class of each of (n, d) unit-length embeddings, or −1."""
        return self.learner.recognise(self.state.learned, embeddings)

    def relabel(self, embeddings: Array, class_ids: Array) -> Array:
        """The class that the model gives to each of (n, d) embeddings that had these (n,) classes.

        A head's scores are not stored. It is taken to be sure of a known class, and of no other.
        """
        has_head = not self.learner.examples.train
        scores = (class_ids[:, None] == self.learner.known_ids).astype(np.float32)
        return self.model.classify(embeddings, scores if has_head else None).class_id

    def may_keep(self, sightings: Sequence[Sighting]) -> bool:
        """Whether their frame may be stored. It may not while a forgotten object is in view."""
        keys = ((s.robot, s.camera, s.track_id) for s in sightings)
        return self.is_learning and not any(map(self.state.tracks.is_closed, keys))

    def waiting(self) -> list[Sighting]:
        """The residuals and the buffered sightings that belong to no class."""
        if not (held := [*self.memory.residuals, *self._policy.buffered(self.state)]):
            return []
        embeddings = records.unit_embeddings(held)
        is_free = self.recognise_embeddings(embeddings) == UNKNOWN_ID
        is_sample = self.learner.is_confidently_known(self.learner.project(embeddings))
        return list(compress(held, is_free & ~is_sample))

    def _update_model(self, before: Mapping[int, ClassRecord], events: list[Event]) -> list[Event]:
        """Refits the classes that differ from `before`. Gives the events, completed."""

        def fitted_on(record: ClassRecord | None) -> object:
            return record and (record.examples, record.protected)

        def with_suggestion(event: Event) -> Event:
            name = memory.classes[event.record.class_id].suggested_name
            return replace(event, record=replace(event.record, suggested_name=name))

        memory = self.memory
        old, new = self._modelled(before), self._modelled(memory.classes)
        changed = [
            r
            for i, r in new.items()
            if r is not old.get(i) and fitted_on(r) != fitted_on(old.get(i))
        ]
        changed += [memory.classes[i] for i in old.keys() - new.keys() if Kind.of(i) is Kind.KNOWN]
        if changed or events:
            self._fit(changed)
            events += self._retire_excess(before.keys())
            self.model = self._next_model()
        if events := list(map(with_suggestion, events)):
            memory.prune()
        return events

    def _modelled(self, classes: Mapping[int, ClassRecord]) -> dict[int, ClassRecord]:
        """By id, the classes that the learner fits: see `records.with_examples`."""
        takes_known = self.learner.takes_corrections
        modelled = records.with_examples(classes).items()
        return {i: record for i, record in modelled if takes_known or i >= FIRST_DISCOVERED_ID}

    def _retire_excess(self, old_ids: Collection[int]) -> list[Event]:
        """Retires the least seen classes until the model is within its limits.

        New classes go last, since they have had no chance to be seen again.
        """
        events = []
        unnamed = [record for record in self.memory.discovered() if not record.protected]
        unnamed.sort(key=lambda r: (r.class_id not in old_ids, r.sightings, r.class_id))
        for weakest in unnamed:
            count = sum(class_id >= FIRST_DISCOVERED_ID for class_id in self._exemplars)
            if count <= self.state.settings.max_classes and self._model_bytes <= MAX_MODEL_BYTES:
                break
            events.append(self.memory.retire(weakest.class_id))
            self._fit([])
        return events

    def _fit(self, changed: Sequence[ClassRecord]) -> None:
        """Has the learner fit these classes and drop those that have ended, and suggests names."""
        classes = self.memory.classes
        self._exemplars |= {
            r.class_id: records.unit_embeddings(r.exemplars) for r in changed if r.exemplars
        }
        emptied = {record.class_id for record in changed if not record.exemplars}
        self._exemplars = {
            i: e
            for i, e in self._exemplars.items()
            if classes[i].status is Status.ACTIVE and i not in emptied
        }
        self.state.learned = self.learner.learn(self.state.learned, self._exemplars, changed)
        if self._suggest and (changed := [r for r in changed if r.kind is Kind.DISCOVERED]):
            for r, name in zip(changed, self._suggest(changed, self._known_names), strict=True):
                classes[r.class_id] = replace(classes[r.class_id], suggested_name=name)

    def _next_model(self) -> Model:
        memory = self.memory
        memory.version += 1
        names = {i: r.name for i, r in memory.classes.items() if r.status is Status.ACTIVE}
        suggested = {r.class_id: r.suggested_name for r in memory.discovered() if r.suggested_name}
        snapshot = Snapshot(
            self.learner.name,
            names,
            self.state.learned,
            memory.uuid,
            memory.version,
            suggested,
            tuple(memory.ignored_ids()),
        )
        return Model(self.learner, self._known_names, snapshot)
