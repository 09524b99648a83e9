"""Naming in the background, with the real namer and real threads."""

from contextlib import closing
from importlib.resources import files
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest

from owl_ros.learning.memory.records import Sighting
from owl_ros.nodes.background_namer import BackgroundNamer
from owl_ros.nodes.worker import Worker
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ManagerSettings
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.image.pictures import thumbnail
from support.ros import eventually

CAT = thumbnail(read_picture(files("owl_ros.demo") / "photos/cat.jpg"))


@pytest.fixture
def rig(built_in_objects):
    """A session, its background namer, and that one's thread. `named` counts the late names."""
    rig = SimpleNamespace(namer=None, named=[], thread=Worker(lambda job: job(), 1))

    def name_class(record, known):
        return rig.namer.name_class(record, known) if rig.namer else ""

    def start():
        threads = worker, rig.thread
        rig.namer = BackgroundNamer(session, session.namer, *threads, lambda: rig.named.append(1))

    def add_class(picture):
        embedding = np.eye(built_in_objects.width, dtype=np.float32)[len(session.memory.classes)]
        return session.ignore_views([Sighting(embedding, 0, 1, "", "", picture)])[0].record.class_id

    settings = ManagerSettings(classes=["chair"])
    session = LearningSession(built_in_objects, settings, None, name_class=name_class)
    rig.session, rig.start, rig.add_class = session, start, add_class
    with closing(Worker(lambda job: job(), 1)) as worker, closing(rig.thread):
        rig.worker = worker
        yield rig


def test_classes_are_not_held_up_by_a_busy_namer_and_get_their_names_later(rig):
    rig.start()
    rig.thread.submit_urgent((release := Event()).wait)
    try:
        forgotten, _, kept = map(rig.add_class, [CAT, b"\xff\xd8 damaged", CAT])
        rig.session.edit(lambda editor: editor.forget(forgotten))
        assert not rig.session.snapshot.suggested_names
    finally:
        release.set()

    eventually(lambda: len(rig.named) == 3)
    assert rig.session.snapshot.suggested_names == {kept: "cat"}
    assert not rig.session.memory.classes[forgotten].suggested_name


def test_a_class_that_was_saved_without_a_suggestion_gets_one(rig):
    _, pictured = map(rig.add_class, [b"", CAT])

    rig.start()
    rig.worker.submit(rig.namer.poll)

    eventually(lambda: rig.named)
    assert rig.session.snapshot.suggested_names == {pictured: "cat"}
