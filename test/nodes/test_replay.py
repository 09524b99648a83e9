import re

import numpy as np
import pytest
from rosgraph_msgs.msg import Clock
from tf2_msgs.msg import TFMessage

from owl_ros.evaluation.protocol import BATCH, draw_stream, score_stream, stream_pictures
from owl_ros.learning import Agent
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.nodes.conversions import from_time
from owl_ros.nodes.topics import latched
from owl_ros.pipeline.profiles import open_extractor
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.image.decoding import read_picture
from support.bags import link, write_bag
from support.command import assignments, label
from support.ros import eventually
from support.stage import calibration, scene
from support.things import EAGER, KNOWN, NEW, picture, write_classes, write_stream


def verdicts(agent, count):
    eventually(lambda: len(agent.labels) == count)
    return [(message.labels[0].kind, message.labels[0].class_id) for message in agent.labels]


def test_lock_step_gives_the_ids_of_owl_label(start, profile, tmp_path):
    frames = write_stream(tmp_path / "in", ["cup", *NEW], range(100, 140))
    agent = start(source=tmp_path / "in", lock_step="true", rate=1000, **EAGER)

    offline = label(tmp_path / "in", "--profile", profile.folder, *assignments(EAGER))

    assert agent.finish() == 0
    assert [i for _, i in verdicts(agent, len(frames))] == [f["class_id"] for f in offline]
    assert {found["kind"] for found in offline} == {"known", "unknown", "discovered"}
    assert from_time(agent.labels[30].header.stamp) == 10**9
    assert "Replayed 160 frames, of which 160 were labelled." in agent.log
    assert "OWM" not in agent.log


def test_a_protocol_stream_equals_agent_step_and_its_owm_is_printed(start, profile, tmp_path):
    unknowns = [f"stranger{number}" for number in range(5)]
    dataset = write_classes(tmp_path / "set/test", [*KNOWN, *unknowns], range(100, 160)).parent
    agent = start(source=dataset, protocol="U5", seed=3, rate=1000)

    pictures = stream_pictures(dataset, print)
    stream = [pictures[i] for i in draw_stream([p.truth for p in pictures], KNOWN, "U5", 3, print)]
    extractor = open_extractor(profile, ExtractorSettings())
    x = np.vstack([extractor.embed(read_picture(p.path))[0] for p in stream])
    offline = Agent(NoveltyManager.blank(profile.learner()))
    steps = [offline.step(x[row : row + BATCH]) for row in range(0, len(x), BATCH)]
    expected = [pair for step in steps for pair in zip(step.kind, step.class_id, strict=True)]

    assert agent.finish() == 0
    assert verdicts(agent, 600) == expected
    assert {kind for kind, _ in expected} == {0, 1, 2}
    known_ids = {name: index for index, name in enumerate(KNOWN)}
    owm = score_stream([p.truth for p in stream], [i for _, i in expected], known_ids)
    assert re.search(r"OWM (\S+)", agent.log)[1] == f"{owm:.4f}"
    assert "too small for U5" in agent.log


def test_the_only_frame_of_a_source_is_labelled(start, tmp_path):
    write_stream(tmp_path / "in", ["door"], [0])
    agent = start(source=tmp_path / "in")

    assert agent.finish() == 0
    assert verdicts(agent, 1) == [(1, KNOWN.index("door"))]
    assert agent.labels[0].state_uuid


def test_a_bag_keeps_its_topics_and_headers_and_drives_the_clock(start, probe, tmp_path):
    frames = [
        (topic, 7 * 10**9 + step, picture(name))
        for step in (0, 10**8)
        for topic, name in (("/left", "cup"), ("/right", "bolt"), ("/rear", "door"))
    ]
    bag = write_bag(tmp_path / "bag", "mcap", frames, stranger=True)
    clock = probe.listen(Clock, "/clock")

    agent = start(source=bag, image_topic="/left,/right", lock_step="true", use_sim_time="true")

    assert agent.finish() == 0
    eventually(lambda: len(agent.labels) == 4 and len(clock) == 4)
    found = [(m.camera, from_time(m.header.stamp), m.header.frame_id) for m in agent.labels]
    assert found == [(topic, stamp, "cam") for topic, stamp, _ in frames if topic != "/rear"]
    assert [m.labels[0].name for m in agent.labels] == ["cup", "bolt"] * 2
    assert clock[0].clock.sec == 7


@pytest.fixture
def replay_tf(start, probe, stage_profile, tmp_path):
    """Replays three frames with depth and this TF. Gives what came on /tf and on /tf_static."""

    def replay(tf, **arguments):
        pictures = {"/rgb": scene(cup=(400, 200, 40, 80))}
        pictures["/depth"] = np.full(pictures["/rgb"].shape[:2], 2000, np.uint16)
        frames = [(t, s * 10**9, pixels) for s in (1, 2, 3) for t, pixels in pictures.items()]
        bag = write_bag(tmp_path / "bag", "mcap", frames, k=calibration().k, tf=tf)
        heard = probe.listen(TFMessage, "/tf"), probe.listen(TFMessage, "/tf_static", latched(10))
        cameras = {"image_topic": "/rgb", "depth_topic": "/depth"}
        settings = {"lock_step": "true", "rate": 100, "use_composition": "true", **cameras}
        agent = start(source=bag, profile=stage_profile.folder, **settings, **arguments)
        assert agent.finish() == 0
        assert "of which 3 were labelled" in agent.log
        return heard

    return replay


TF = [
    ("/tf_static", link("base", "cam", 0.1)),
    ("/tf_static", link("base", "laser", 0.2)),
    ("/tf_static", link("base", "cam", 3.5, (1, 0, 0))),
    *(("/tf", link("map", "base", step / 100)) for step in range(1, 400)),
]


def test_with_a_map_frame_all_tf_is_published_and_the_static_links_are_merged(replay_tf):
    moves, statics = replay_tf(TF, map_frame="map")

    eventually(lambda: len(moves) == 399 and len(statics) == 2)
    stamps = [from_time(message.transforms[0].header.stamp) for message in moves]
    assert stamps == [step * 10**7 for step in range(1, 400)]
    offsets = [{t.child_frame_id: t.transform.translation.x for t in m.transforms} for m in statics]
    assert offsets == [{"cam": 0, "laser": 0}, {"cam": 1, "laser": 0}]


def test_without_a_map_frame_no_tf_is_published(replay_tf):
    assert replay_tf(TF) == ([], [])


def test_a_bag_without_tf_is_replayed_to_its_end(replay_tf):
    assert replay_tf([], map_frame="map") == ([], [])


def test_a_source_that_cannot_be_played_ends_the_agent_with_the_cause(start, tmp_path):
    bag = write_bag(tmp_path / "bag", "db3", [("/a", 1, picture("cup")), ("/b", 1, picture("cup"))])
    agent = start(source=bag)

    assert agent.finish() == 2
    assert "several image topics" in agent.log
    assert "/a, /b" in agent.log


def test_deactivating_replay_pauses_it(start, tmp_path):
    write_stream(tmp_path / "in", ["cup"], range(20))
    agent = start(source=tmp_path / "in", lock_step="true", rate=0.001)
    eventually(lambda: agent.labels)

    assert agent.transition("replay", "deactivate")
    assert agent.set("replay", "rate", 100).successful
    eventually(lambda: agent.health("replay").get("message") == "inactive")
    assert len(agent.labels) < 20
    assert agent.transition("replay", "activate")

    assert agent.finish() == 0
    assert len(verdicts(agent, 20)) == 20
