"""Naming in the background, with the real namer and real threads."""

from contextlib import closing
from importlib.resources import files
from threading import Event

import numpy as np

from owl_ros.learning.memory.records import Sighting
from owl_ros.nodes.background_namer import BackgroundNamer
from owl_ros.nodes.worker import Worker
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ManagerSettings
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.image.pictures import thumbnail
from support.ros import eventually


def test_classes_are_not_held_up_by_a_busy_namer_and_get_their_names_later(built_in_objects):
    session = LearningSession(built_in_objects, ManagerSettings(classes=["chair"]), None)
    picture = thumbnail(read_picture(files("owl_ros.demo") / "photos/cat.jpg"))
    worker, thread, release = Worker(lambda job: job(), 1), Worker(lambda job: job(), 1), Event()
    session.name_class = BackgroundNamer(session, session.namer, worker, thread).name_class

    with closing(worker), closing(thread):
        thread.submit_urgent(release.wait)
        try:
            embeddings = np.eye(2, built_in_objects.width, dtype=np.float32)
            views = [Sighting(embedding, 0, 1, "", "", picture) for embedding in embeddings]
            forgotten, kept = (session.ignore_views([view])[0].record for view in views)
            session.edit(lambda editor: editor.forget(forgotten.class_id))
            assert not session.snapshot.suggested_names
        finally:
            release.set()

        assert eventually(lambda: session.snapshot.suggested_names) == {kept.class_id: "cat"}
        assert not session.memory.classes[forgotten.class_id].suggested_name
