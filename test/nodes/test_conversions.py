import pytest

from owl_ros.errors import DataError
from owl_ros.learning import Kind
from owl_ros.learning.memory.records import Change, Status
from owl_ros.msg import ClassEvent, ClassInfo, Label
from owl_ros.nodes import conversions
from owl_ros.pipeline.labeller import Labeller
from owl_ros.settings import ClassifierSettings
from support.messages import HEADER, features, wired


@pytest.mark.parametrize(
    ("values", "message"),
    [(Kind, Label), (Status, ClassInfo), ([c for c in Change if c.is_published], ClassEvent)],
)
def test_the_enumerations_are_those_of_the_messages(values, message):
    assert {v.name: v.value for v in values} == {v.name: getattr(message, v.name) for v in values}


@pytest.mark.parametrize("names", [[], ["cup", "gear", "bolt"]])
def test_any_number_of_regions_travels_to_labels_and_evidence(profile, names):
    labeller = Labeller(profile, ClassifierSettings(), print)
    source = features(names, profile)
    regions = conversions.from_features(source, profile)
    verdicts = labeller.label(regions)

    labels = wired(conversions.to_label_array(source, regions, verdicts, labeller))
    sent = wired(conversions.to_evidence(labeller.evidence(regions, verdicts), source))
    evidence = conversions.from_evidence(sent, profile)

    assert labels.header == HEADER
    assert [label.name for label in labels.labels] == [n.replace("gear", "unknown") for n in names]
    assert [label.box.y for label in labels.labels] == [1, 5, 9][: len(names)]
    assert evidence.labelled == len(names)
    assert [(s.thumbnail, s.track_id, s.robot) for s in evidence.sightings] == [
        (name.encode(), track, "r2") for track, name in enumerate(names, 1)
    ]


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("protocol", 9, "r2 speaks protocol 9"),
        ("fingerprint", "abc", "r2 has the fingerprint abc"),
        ("embeddings", [1.0], "embeddings has 1 numbers"),
        ("thumbnails", [], "0 thumbnails for 1 regions"),
    ],
)
def test_features_that_do_not_fit_are_refused(profile, field, value, cause):
    message = features(["cup"], profile)
    setattr(message, field, value)

    with pytest.raises(DataError, match=cause):
        conversions.from_features(message, profile)
