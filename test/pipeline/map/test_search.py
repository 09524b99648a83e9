"""Free text, with the real namer."""

from importlib.resources import files

import numpy as np

from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.objects import MapKey, MappedObject
from owl_ros.pipeline.map.listing import Query
from owl_ros.pipeline.map.search import describe_all, find
from owl_ros.pipeline.suggestions import picture_namer_of
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.image.pictures import thumbnail


def test_a_description_finds_its_picture_and_an_absent_thing_scores_low(built_in_objects):
    memory, namer = Memory(map_key=MapKey("map")), picture_namer_of(built_in_objects, "")
    photos = (files("owl_ros.demo") / f"photos/{name}.jpg" for name in ("cat", "coffee"))
    for object_id, picture in enumerate([*(thumbnail(read_picture(p)) for p in photos), b"?"], 1):
        blank = [np.zeros(3)] * 5 + [0] * 3
        entry = MappedObject(object_id, memory.map_key, *blank, picture=picture, picture_quality=1)
        memory.objects[object_id] = entry
    describe_all(memory, namer)

    def best(text):
        return [each.object_id for each in find(memory, Query(text, min_score=0.5), namer).objects]

    assert (best("a tabby cat"), best("cup of espresso"), best("yellow forklift")) == ([1], [2], [])
