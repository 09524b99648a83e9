"""Whatever arrives on a private topic is used, or refused with a DataError. It never crashes."""

import array
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from rclpy.serialization import serialize_message

from owl_ros.errors import DataError, OwlError
from owl_ros.learning.learners import LEARNERS
from owl_ros.learning.memory.records import Evidence, Sighting
from owl_ros.learning.model import Snapshot
from owl_ros.learning.model_patches import PatchBase
from owl_ros.msg import InternalEvidence, InternalParcel
from owl_ros.nodes import conversions, topics
from owl_ros.nodes.transport import models
from owl_ros.nodes.transport.evidence_receiver import MAX_BYTES, EvidenceReceiver, read_frame
from owl_ros.nodes.transport.evidence_sender import EvidenceSender
from owl_ros.pipeline.labeller import Labeller
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ClassifierSettings, ManagerSettings
from support.messages import features, wired
from support.things import NEW, WIDTH, embedding

names = st.lists(st.sampled_from(["cup", "bolt", *NEW]), max_size=5)
floats = st.floats(width=32)
_NUMBERS = {"f": floats, "B": st.integers(0, 255), "I": st.integers(0, 2**32 - 1)}
_NUMBERS["i"] = st.integers(-(2**31), 2**31 - 1)


def spoil(message, data):
    """Some numbers of one of its arrays become anything, and the array may change its length."""
    lists = [
        n for n in message.get_fields_and_field_types() if hasattr(getattr(message, n), "typecode")
    ]
    values = getattr(message, data.draw(st.sampled_from(lists)))
    odd = array.array(values.typecode, data.draw(st.lists(_NUMBERS[values.typecode], max_size=6)))
    values[: data.draw(st.sampled_from([len(odd), len(odd), 0]))] = odd
    return wired(message)


@given(names, st.data())
def test_any_features_are_labelled_and_learned_from_or_refused(profile, names, data):
    labeller = Labeller(profile, ClassifierSettings(), print)
    session = LearningSession(profile, ManagerSettings.parse({"learn_every": 1}), None)
    message = spoil(features(names, profile), data)

    with suppress(DataError):
        regions = conversions.from_features(message, profile)
        verdicts = labeller.label(regions)
        labels = wired(conversions.to_label_array(message, regions, verdicts, labeller))
        sent = conversions.to_evidence(labeller.evidence(regions, verdicts), message)
        assert len(labels.labels) == len(names)
        assert all(0 <= label.score <= 1 for label in labels.labels)
        session.learn_from(conversions.from_evidence(spoil(sent, data), profile))

    assert all(np.isfinite(sighting.embedding).all() for sighting in session.memory.residuals)


@given(st.data())
def test_a_frame_of_evidence_that_was_cut_short_is_refused(profile, data):
    evidence = Evidence(1, [Sighting(embedding("gear"), thumbnail=b"jpeg")])
    whole = serialize_message(conversions.to_evidence(evidence, features([], profile)))

    assert read_frame(whole).labelled == 1
    with pytest.raises(DataError):
        read_frame(whole[: data.draw(st.integers(0, len(whole) - 30))])


def test_too_many_regions_are_refused_before_any_is_read(profile):
    message = features([], profile)
    message.track_ids = array.array("I", range(conversions.MAX_REGIONS + 1))

    with pytest.raises(DataError, match="the limit is 1000"):
        conversions.from_features(message, profile)


def snapshots(profile, learner):
    """A model, and those that follow as classes come and go."""
    session = LearningSession(profile, ManagerSettings.parse({"learner": learner}), None)
    yield session.snapshot
    for name in NEW:
        session.teach(name, [Sighting(embedding(name, view)) for view in range(12)], add=False)
        yield session.snapshot
    session.edit(lambda editor: editor.forget(30001) + editor.rename(30000, "Küche"))
    yield session.snapshot


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_patch_turns_any_base_into_the_same_model(profile, learner):
    models = list(snapshots(profile, learner))

    for base in map(PatchBase, models):
        for model in models:
            found = base.patched(Snapshot.from_bytes(base.patch_for(model).to_bytes()))
            assert (found.names, found.version) == (model.names, model.version)
            np.testing.assert_equal(found.learned, dict(model.learned))


def test_a_patch_holds_only_the_new_rows(profile):
    *_, base, model, _ = snapshots(profile, "adaptive")

    patch = PatchBase(base).patch_for(model)

    assert len(patch.learned["mean"]) == len(model.learned["mean"]) - len(base.learned["mean"]) > 0
    assert patch.names == {30002: "idler"}


@pytest.fixture(scope="module")
def model(profile):
    return list(snapshots(profile, "adaptive"))[-1]


@given(st.data())
def test_a_damaged_model_is_refused_or_labels(profile, model, data):
    labeller = Labeller(profile, ClassifierSettings(), print)
    name = data.draw(st.sampled_from(sorted(model.learned)))
    shapes = st.sampled_from([model.learned[name].shape, (), (0,), (1,), (2, WIDTH), (3, 2)])
    odd = data.draw(arrays(st.sampled_from([np.float32, np.int64, bool]), shapes))
    whole = replace(model, learned={**model.learned, name: odd}).to_bytes()
    cut = data.draw(st.sampled_from([None, None, None, 0, 100, -9]))

    with suppress(OwlError), np.errstate(all="ignore"):
        labeller.apply_checked(Snapshot.from_bytes(whole[:cut]))

    message = features(["cup", *NEW], profile)
    regions = conversions.from_features(message, profile)
    with np.errstate(all="ignore"):
        labels = conversions.to_label_array(message, regions, labeller.label(regions), labeller)
    assert len(wired(labels).labels) == 4


class Wire:
    """Stands where DDS would, so that the test decides what is lost, repeated or late."""

    settings = ClassifierSettings.parse({"robot": "r2"})

    def __init__(self):
        self.sent, self.callbacks = {topics.EVIDENCE: [], topics.RECEIPTS: []}, {}

    def publisher(self, _, topic, qos):
        send = self.sent[topic].append
        return SimpleNamespace(publish=lambda m: send(wired(m)), get_subscription_count=lambda: 1)

    def subscribe(self, _, topic, callback, qos):
        self.callbacks[topic] = callback

    def every(self, seconds, callback):
        pass


@given(
    st.lists(st.tuples(st.sampled_from(["put", "parcel", "receipt", "wait"]), st.integers(0, 3)))
)
def test_each_frame_is_learned_from_once_and_in_order_whatever_the_network_does(profile, steps):
    wire, learned, count = Wire(), [], 0
    outbox, inbox = EvidenceSender(wire, profile.fingerprint), EvidenceReceiver(wire, profile, {})

    for step, age in [*steps, *[("wait", 0), ("parcel", 0), ("receipt", 0)] * 2]:
        if step == "put":
            outbox.put(InternalEvidence(labelled=(count := count + 1)))
        elif step == "wait":
            outbox.send(force=True)
        elif step == "parcel":
            for parcel in wire.sent[topics.EVIDENCE][::-1][age : age + 1]:
                inbox.admit(parcel)
                learned += [read_frame(frame).labelled for _, frame in inbox.unpack(parcel)]
                inbox.acknowledge()
        else:
            for receipts in wire.sent[topics.RECEIPTS][::-1][age : age + 1]:
                wire.callbacks[topics.RECEIPTS](receipts)

    assert (learned, len(outbox)) == (list(range(1, count + 1)), 0)


def test_a_full_outbox_drops_its_oldest_frames(profile):
    wire, size = Wire(), len(serialize_message(InternalEvidence()))
    outbox = EvidenceSender(wire, profile.fingerprint, capacity=10 * size)

    for number in range(25):
        outbox.put(InternalEvidence(labelled=number))
    outbox.send(force=True)

    inbox, parcel = EvidenceReceiver(wire, profile, {}), wire.sent[topics.EVIDENCE][-1]
    inbox.admit(parcel)
    assert [read_frame(frame).labelled for _, frame in inbox.unpack(parcel)] == list(range(15, 25))
    assert outbox.dropped == 15


def test_a_parcel_over_the_limit_is_refused_by_name(profile):
    parcel = InternalParcel(protocol=topics.PROTOCOL, fingerprint=profile.fingerprint, robot="r2")
    parcel.frames.frombytes(bytes(MAX_BYTES + 1))

    with pytest.raises(DataError, match="r2 sent over 8 MB"):
        EvidenceReceiver(Wire(), profile, {}).admit(parcel)


@pytest.mark.parametrize(("robots", "at_once"), [(1, [1, 2, 3]), (50, [1])])
def test_a_fleets_models_wait_their_turn_and_the_newest_goes(profile, monkeypatch, robots, at_once):
    clock, sent = SimpleNamespace(monotonic=lambda: 0.0), {topics.MODEL: [], topics.MODEL_BASE: []}
    monkeypatch.setattr(models, "time", clock)

    def publisher(_, topic, qos):
        return SimpleNamespace(publish=sent[topic].append, get_subscription_count=lambda: robots)

    def versions():
        return [models.read_model(message, profile).version for message in sent[topics.MODEL]]

    sender = models.ModelSender(SimpleNamespace(publisher=publisher), profile)
    for version in (1, 2, 3):
        sender.publish(Snapshot("ncm", {0: "cup"}, version=version))
    assert versions() == at_once

    clock.monotonic = lambda: 1.0
    sender.flush()
    assert versions() == sorted({*at_once, 3}) and not sender.pending
