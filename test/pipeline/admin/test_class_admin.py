"""An operator's changes to a stopped agent's file."""

import json
from contextlib import closing

import numpy as np
import pytest

from owl_ros.errors import RequestError
from owl_ros.learning.learners import LEARNERS
from owl_ros.learning.memory.records import Evidence, Sighting, Status
from owl_ros.learning.model import Model
from owl_ros.pipeline.admin.file_admin import FileClassAdmin
from owl_ros.pipeline.admin.requests import Photo, TeachRequest, ViewSource
from owl_ros.pipeline.admin.session_admin import SessionAdmin
from owl_ros.pipeline.offline import label_source
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ManagerSettings
from owl_ros.storage import exchange
from owl_ros.storage.state import StateFile, list_classes
from support.command import owl
from support.things import AWKWARD, KNOWN, NEW, embedding, make_profile, photos, write_stream


class Stopped:
    def __init__(self, path, profile):
        self.path, self.profile, self.admin = (
            path,
            profile,
            FileClassAdmin(path, str(profile.folder)),
        )

    def see(self, names, views, **settings):
        """Each frame's name."""
        folder = self.path.with_name(f"{'-'.join(names)}-{views[0]}-{len(views)}")
        write_stream(folder, names, views)
        values = {"profile": str(self.profile.folder), "state": str(self.path), **settings}
        return [result.names[0] for result in label_source(folder, values, print)]

    def memory(self):
        with closing(StateFile(self.path, None)) as state:
            return state.memory


@pytest.fixture
def agent(profile, tmp_path):
    """It has discovered gear, hinge and idler, as 30000 to 30002."""
    agent = Stopped(tmp_path / "s.db", profile)
    for name in NEW:
        agent.see([name, "cup"], range(25))
    assert agent.see(NEW, [0]) == [f"discovered_{30000 + n}" for n in range(3)]
    return agent


@pytest.mark.parametrize("name", AWKWARD)
def test_a_name_stays_text_through_labels_export_and_import(agent, profile, tmp_path, name):
    agent.admin.rename(30001, f" {name} ")
    data = agent.admin.export([30001])
    other = Stopped(tmp_path / "other" / "s.db", profile)

    assert other.admin.import_classes(data).class_ids == [30000]

    assert json.loads(data)["classes"][0]["name"] == name
    assert agent.see(["hinge"], [99]) == other.see(["hinge"], [99]) == [name]
    assert other.memory().classes[30000].thumbnails == agent.memory().classes[30001].thumbnails


def test_merged_things_keep_one_name_however_unlike_they_are(agent):
    agent.admin.rename(30001, "part")

    agent.admin.merge([30001, 30002], into=30000)

    assert set(agent.see(NEW, range(100, 140))) == {"part"}
    assert [record.merged_into for record in list_classes(agent.path)[-3:]] == [-1, 30000, 30000]


def test_forgetting_leaves_none_of_its_pixels_and_all_of_the_others(agent):
    agent.see(["gear", "zip"], range(50, 53))  # These still wait among the residuals.
    memory = agent.memory()
    held = [*memory.residuals, *(s for r in memory.discovered() for s in r.exemplars)]
    gears = [s for s in held if np.linalg.norm(s.embedding - embedding("gear")) < 1.5]
    assert set(gears) > set(memory.classes[30000].exemplars)

    agent.admin.forget(30000)

    contents = b"".join(file.read_bytes() for file in agent.path.parent.glob("s.db*"))
    assert not any(s.thumbnail[-60:] in contents for s in gears)
    assert len(agent.memory().residuals) == len(set(memory.residuals) - set(gears)) >= 3
    assert agent.see(["gear", "hinge"], [0]) == ["unknown", "discovered_30001"]
    assert agent.admin.teach(TeachRequest("zip", ViewSource(photos("zip")))).class_ids == [30003]


def test_a_forgotten_thing_is_not_learned_again_while_it_stays_in_view(profile):
    session = LearningSession(profile, ManagerSettings(), None)

    def watch(views, track):
        for view in views:
            session.learn_from(
                Evidence(1, [Sighting(embedding("gear", view), view * 10**7, track)])
            )

    watch(range(30), track=1)
    session.edit(lambda editor: editor.forget(30000))
    watch(range(30, 400), track=1)
    assert not session.memory.discovered() + session.waiting()

    watch(range(400, 430), track=2)
    assert [record.class_id for record in session.memory.discovered()] == [30001]


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_thing_taught_from_five_photos_is_recognised(agent, learner):
    agent.admin.teach(TeachRequest("zip", ViewSource(photos("zip"))))

    names = agent.see(["zip", "cup"], range(100, 120), learner=learner, learning=False)

    assert names.count("zip") >= 18


def test_teaching_merges_a_class_if_asked_and_can_add_to_a_named_one(agent):
    receipt = agent.admin.teach(TeachRequest("cog", ViewSource(photos("gear")), merge=[30000]))
    agent.admin.teach(TeachRequest("COG", ViewSource(photos("zip")), add=True))

    assert "merged class 30000" in receipt.message
    assert agent.see(["gear", "zip"], [99]) == ["cog", "cog"]


def test_a_taught_class_comes_before_the_networks_own_head(built_in):
    thing = np.random.default_rng(0).uniform(0, 1, (1, built_in.width)).astype(np.float32)
    session = LearningSession(built_in, ManagerSettings(), None)
    session.teach("our cup", [Sighting(thing[0])], add=False)

    model = Model(built_in.learner(), built_in.examples.names, session.snapshot)

    assert model.classify(thing, np.eye(1, 1000, 968)).class_id.tolist() == [30000]


def test_a_named_class_that_becomes_known_is_merged_into_the_known_id(agent, tmp_path):
    agent.admin.rename(30000, "Gear")
    agent.profile = make_profile(tmp_path / "more", (*KNOWN, "gear"))

    assert agent.see(["gear"], [0]) == ["gear"]
    record = agent.memory().classes[30000]
    assert (record.status, record.merged_into) == (Status.MERGED, len(KNOWN))
    assert record.thumbnails and agent.admin.examples(len(KNOWN)).count == len(record.exemplars)

    agent.admin.forget(30000)
    assert record.thumbnails[0][-60:] not in agent.path.read_bytes()


def test_an_ignored_thing_is_neither_reported_nor_learned_until_that_is_undone(agent):
    agent.admin.ignore(30000)
    before = agent.memory()
    write_stream(folder := agent.path.with_name("again"), ["gear", "hinge"], range(100, 130))
    values = {"profile": str(agent.profile.folder), "state": str(agent.path)}

    names = [name for result in label_source(folder, values, print) for name in result.names]

    assert names == ["discovered_30001"] * 30
    assert [r.class_id for r in agent.memory().discovered()] == [30000, 30001, 30002]
    assert agent.memory().classes[30000].sightings == before.classes[30000].sightings
    assert agent.admin.undo().message == "undid: ignored class 30000"
    assert agent.see(["gear"], [0]) == ["discovered_30000"]


def test_a_pause_of_learning_lasts_until_it_is_ended(agent):
    agent.admin.enable_learning(False)
    assert set(agent.see(["zip"], range(110))) == {"unknown"}

    agent.admin.enable_learning(True)
    assert agent.see(["zip"], range(110))[-1] == "discovered_30003"


def exported(admin, change):
    document = json.loads(admin.export([30002]))
    change(document)
    return json.dumps(document).encode()


def exemplar(**fields):
    return lambda document: document["classes"][0]["exemplars"][0].update(fields)


REFUSALS = [
    (lambda d: d.rename(31000, "x"), "there is no class 31000"),
    (lambda d: d.rename(2, "mug"), '"cup", is a known class'),
    (lambda d: d.rename(30001, " \u200b "), "the name is empty"),
    (lambda d: d.rename(30001, "KU\u0308CHE"), 'class 30000 is called "Küche" already'),
    (lambda d: d.rename(30001, "Cup"), "the known class 2 is called"),
    (lambda d: d.rename(30001, "Unknown"), "gives by itself"),
    (lambda d: d.rename(30001, "discovered_30009"), "gives by itself"),
    (lambda d: d.rename(30001, "a\nb"), "one line"),
    (lambda d: d.rename(30001, "x" * 101), "100 characters"),
    (lambda d: d.merge([30001, 31000], 30000), "there is no class 31000"),
    (lambda d: d.merge([30001], 30001), "at least one other"),
    (lambda d: d.forget(-1), "there is no class -1"),
    (lambda d: d.export([30001, 5]), "known class"),
    (lambda d: d.teach(TeachRequest("zip", ViewSource())), "no agent is running"),
    (lambda d: d.teach(TeachRequest("küche", ViewSource(photos("zip")))), "Add the examples to it"),
    (lambda d: d.teach(TeachRequest("zip", ViewSource(photos("zip")), True)), "no class called"),
    (lambda d: d.teach(TeachRequest("me", ViewSource(photos("person")))), "person0.png may show"),
    (lambda d: d.teach(TeachRequest("zip", ViewSource(photos("zip") * 21))), "100 photos"),
    (
        lambda d: d.teach(TeachRequest("zip", ViewSource([*photos("zip"), Photo("a.jpg", b"")]))),
        "a.jpg: ",
    ),
    (lambda d: d.import_classes(d.export([])), '"Küche" already'),
    (lambda d: d.import_classes(d.export([30001])[:-99]), "damaged"),
    (lambda d: d.import_classes(b"{}"), "not from `owl classes export`"),
    (lambda d: d.import_classes(bytes(exchange.MAX_BYTES + 1)), "limit of 64 MB"),
    (
        lambda d: d.import_classes(exported(d, lambda j: j.update(fingerprint="abc"))),
        r"\(abc\), but this",
    ),
    (
        lambda d: d.import_classes(exported(d, lambda j: j.update(owl_ros_classes=2))),
        "Upgrade owl_ros",
    ),
    (lambda d: d.import_classes(exported(d, exemplar(embedding="AAAA" * 32))), "finite numbers"),
    (lambda d: d.import_classes(exported(d, exemplar(thumbnail="PHN2Zz4="))), "not a small JPEG"),
]


def test_a_refusal_names_its_cause_and_changes_nothing(agent):
    agent.admin.rename(30000, "Küche")
    before = agent.path.read_bytes()

    for request, cause in REFUSALS:
        with pytest.raises(RequestError, match=cause):
            request(agent.admin)
        assert agent.path.read_bytes() == before, cause


def test_an_export_that_windows_has_saved_still_imports(agent):
    data = b"\xef\xbb\xbf" + agent.admin.export([30001]).replace(b"\n", b"\r\n")

    assert agent.admin.import_classes(data).class_ids == [30003]


def copies(agent, count):
    """An export of so many unnamed classes."""
    content = json.loads(agent.admin.export([30000]))
    content["classes"][0]["exemplars"][1:] = []
    return json.dumps(content | {"classes": content["classes"] * count}).encode()


def test_an_import_must_fit_the_max_classes_that_the_stopped_agent_had(agent):
    agent.see(["cup"], [0], max_classes=5)
    before = agent.path.read_bytes()

    with pytest.raises(RequestError, match="no room for 3 more classes, only for 2"):
        agent.admin.import_classes(copies(agent, 3))

    assert agent.path.read_bytes() == before
    assert agent.admin.import_classes(copies(agent, 2)).class_ids == [30003, 30004]


def test_an_import_retires_none_of_the_robots_own_classes(agent, profile, monkeypatch):
    many, few = copies(agent, 998), copies(agent, 50)
    with closing(LearningSession(profile, ManagerSettings(), agent.path)) as session:
        size = sum(array.nbytes for array in session.snapshot.learned.values())
        monkeypatch.setattr("owl_ros.learning.discovery.manager.MAX_MODEL_BYTES", size + 100)
        for data, cause in ((many, "no room"), (few, "over its limit")):
            with pytest.raises(RequestError, match=cause):
                SessionAdmin(session, profile).import_classes(data)
    with pytest.raises(RequestError, match="over its limit"):
        agent.admin.import_classes(few)

    assert [record.class_id for record in agent.memory().discovered()] == [30000, 30001, 30002]


def test_an_import_of_300_000_empty_classes_is_refused_in_little_memory(agent):
    data = json.dumps(json.loads(copies(agent, 1)) | {"classes": [{}] * 300_000})
    (file := agent.path.with_name("empty.json")).write_text(data)
    limit = ("prlimit", f"--data={2**30}", "env", "OPENBLAS_NUM_THREADS=1")

    result = owl("classes", "import", file, "--state", agent.path, code=2, prefix=limit)

    assert "classes.0.name: Field required" in result.stderr
