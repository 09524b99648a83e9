"""The state file under random operations, restarts, crashes and failing saves."""

import sqlite3
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from owl_ros.errors import DiskError, RequestError
from owl_ros.learning.memory import memory as memories
from owl_ros.learning.memory.records import Change, Evidence, Sighting
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ManagerSettings
from owl_ros.storage.state import StateFile
from support.things import AWKWARD, embedding

SETTINGS = ManagerSettings.parse({"learn_every": 10, "max_classes": 4, "residual_capacity": 30})
things, ids = st.integers(0, 7).map("thing {}".format), st.integers(30000, 30006)


def contents(memory):
    def plain(sightings):
        return [
            (s.embedding.tobytes(), s.stamp, s.track_id, s.thumbnail, s.role) for s in sightings
        ]

    classes = {
        i: (astuple(replace(r, exemplars=(), counter_examples=())), plain(r.examples))
        for i, r in memory.classes.items()
    }
    return (
        memory.uuid,
        memory.sequence,
        classes,
        plain(memory.residuals),
        [step.text for step in memory.history],
    )


class Life(RuleBasedStateMachine):
    def __init__(self, profile):
        super().__init__()
        self.folder, self.profile, self.views = TemporaryDirectory(), profile, count(1)
        self.path = Path(self.folder.name, "s.db")
        self.session = LearningSession(profile, SETTINGS, self.path)
        self.events, self.failing = [], False

    def sightings(self, thing, track=0):
        views = [next(self.views) for _ in range(12)]
        return [Sighting(embedding(thing, v), v * 10**8, track, thumbnail=b"%d" % v) for v in views]

    @contextmanager
    def attempt(self):
        with suppress(RequestError, DiskError):
            yield

    @rule(thing=things, tracked=st.booleans())
    def watch(self, thing, tracked):
        with self.attempt():
            for sighting in self.sightings(thing, next(self.views) * tracked):
                self.events += self.session.learn_from(Evidence(1, [sighting]))

    @rule(thing=things, name=st.sampled_from(AWKWARD), add=st.booleans())
    def teach(self, thing, name, add):
        with self.attempt():
            self.events += self.session.teach(name, self.sightings(thing), add)

    @rule(how=st.sampled_from(["rename", "merge", "forget", "ignore"]), one=ids, other=ids)
    def edit(self, how, one, other):
        arguments = {"rename": (one, f"name {other}"), "merge": ([one], other), "forget": (one,)}
        arguments["ignore"] = (one, other % 2 == 0)
        with self.attempt():
            self.events += self.session.edit(lambda editor: getattr(editor, how)(*arguments[how]))

    @rule(thing=things, one=st.integers(0, 2) | ids)
    def reject(self, thing, one):
        with self.attempt():
            self.events += self.session.reject(one, self.sightings(thing))

    @rule()
    def undo(self):
        with self.attempt():
            self.events += self.session.undo()[1]

    @rule()
    def the_disk_fails_or_recovers(self):
        """Part of the way through a save."""
        trigger = (
            "CREATE TRIGGER f BEFORE INSERT ON sightings BEGIN SELECT RAISE(FAIL, 'full'); END"
        )
        with closing(sqlite3.connect(self.path)) as db:
            db.execute("DROP TRIGGER f" if self.failing else trigger)
        self.failing = not self.failing
        self.session.recover()

    @rule(crash=st.booleans())
    def restart(self, crash):
        if not crash:
            with self.attempt():
                self.session.save()
        expected = contents(self.session.memory)
        self.session._file.close()
        self.session = LearningSession(self.profile, SETTINGS, self.path)
        assert crash or contents(self.session.memory) == expected

    @invariant()
    def what_was_announced_stands(self):
        memory = self.session.memory
        self.events = [event for event in self.events if event.change.is_published]
        assert all(record.exemplars for record in memory.discovered())
        assert [event.sequence for event in self.events] == list(range(1, memory.sequence + 1))
        created = [e.record.class_id for e in self.events if e.change is Change.DISCOVERED]
        assert created == sorted(set(created))
        for class_id, event in {e.record.class_id: e for e in self.events}.items():
            record = memory.classes[class_id]
            if not any(class_id in e.others for e in self.events if e.sequence > event.sequence):
                assert (record.name, record.status) == (event.record.name, event.record.status)

    def teardown(self):
        with self.attempt():
            self.session.close()
        self.folder.cleanup()


def test_no_announced_change_is_lost_and_no_id_is_given_twice(profile):
    run_state_machine_as_test(
        lambda: Life(profile), settings=settings(max_examples=30, stateful_step_count=20)
    )


def test_the_oldest_ended_ids_leave_the_file_and_are_not_given_again(
    profile, tmp_path, monkeypatch
):
    monkeypatch.setattr(memories, "MAX_ENDED", 3)
    with closing(StateFile(tmp_path / "s.db", profile)) as state:
        memory = state.memory
        for _ in range(10):
            memory.create_class([Sighting(embedding("gear"))])
        memory.merge(30001, 30000)
        state.save()
        for class_id in range(30002, 30010):
            memory.retire(class_id)
        memory.prune()
        state.save()

    with closing(StateFile(tmp_path / "s.db", profile)) as state:
        assert list(state.memory.classes) == [30000, 30001, 30007, 30008, 30009]
        assert state.memory.next_discovered_id() == 30010
