import numpy as np
import pytest

from owl_ros.evaluation.protocol import BATCH, draw_stream, score_stream
from owl_ros.learning import Agent, Kind
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.learners import LEARNERS
from support.things import KNOWN, WIDTH, labelled

TRAIN = labelled(KNOWN[::-1], range(30))
STRANGERS = [f"stranger{number}" for number in range(6)]


@pytest.mark.parametrize("learner", LEARNERS)
def test_it_labels_and_then_learns_without_any_validation_data(learner):
    agent = Agent.from_features(TRAIN.x, TRAIN.y, learner=learner)

    first = agent.step(labelled(STRANGERS, range(50)).x)
    second = agent.step(labelled(STRANGERS, range(50, 60)).x, tracks=np.arange(60))

    assert np.mean(first.kind == Kind.UNKNOWN) > 0.95
    assert np.mean(second.kind == Kind.DISCOVERED) > 0.8
    known = agent.step(labelled(KNOWN, range(100, 120)).x)
    assert np.mean(known.class_id == np.tile(range(len(KNOWN)), 20)) > 0.85
    assert len(agent.step([])) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"train_y": TRAIN.y[1:]}, "train_y has the shape"),
        ({"train_x": TRAIN.x * np.nan}, "row 0 of train_x is not finite"),
        ({"train_x": [], "train_y": []}, "2 to 30000 known classes, not 0"),
        ({"train_x": [[1, 2], [3]], "train_y": "ab"}, "train_x must be a matrix of numbers"),
        ({"train_x": np.eye(2), "train_y": [0, 1]}, "a second example of at least one"),
        ({"train_y": ["cup"] * len(TRAIN)}, "2 to 30000 known classes, not 1"),
        ({"val_x": np.ones((1, 5)), "val_y": ["cup"]}, f"val_x must have the shape .n, {WIDTH}"),
        ({"learner": "svm"}, "no learner called 'svm'"),
    ],
)
def test_bad_training_data_is_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Agent.from_features(**{"train_x": TRAIN.x, "train_y": TRAIN.y, **arguments})


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(
    "train",
    [
        pytest.param(TRAIN + labelled(["zip"], [0]), id="a class of one example"),
        pytest.param(labelled(["cup", "zip"], range(10)), id="two classes"),
        pytest.param(labelled(["cup"], range(9)) + labelled(["zip"], [0]), id="both"),
        pytest.param(labelled([*KNOWN, "zip"], [0] * 10), id="copies only"),
    ],
)
def test_meagre_training_data_gives_an_agent_that_knows_it(learner, train):
    agent = Agent.from_features(train.x, train.y, learner=learner)
    cup = sorted(set(train.y)).index("cup")

    verdicts = agent.step(labelled(["cup", "zip"], [0]).x)
    copies = [agent.step(labelled(STRANGERS, [0] * 50).x) for _ in range(2)][-1]

    assert verdicts.class_id[0] == cup != verdicts.class_id[1]
    assert np.isfinite(copies.score).all()
    assert len(set(zip(STRANGERS * 50, copies.class_id, strict=True))) == len(STRANGERS)


def test_a_prediction_is_what_a_step_would_say_and_changes_nothing(profile):
    asked, left_alone = (Agent(NoveltyManager.blank(profile.learner())) for _ in range(2))

    for views in (range(50), range(50, 60)):
        batch = labelled([*STRANGERS, "cup"], views).x
        predicted, names = [asked.predict(batch) for _ in range(3)][-1], asked.class_names
        for verdicts in (asked.step(batch), left_alone.step(batch)):
            assert np.array_equal(verdicts.class_id, predicted.class_id)
            assert np.array_equal(verdicts.score, predicted.score)

    assert {"cup", "discovered_30000"} <= {names[class_id] for class_id in predicted.class_id}
    assert names[-1] == "unknown"


def test_a_bad_batch_is_refused(profile):
    agent = Agent(NoveltyManager.blank(profile.learner()))

    with pytest.raises(ValueError, match="the batch must have the shape"):
        agent.step(np.ones(WIDTH))
    with pytest.raises(ValueError, match="one integer for each of the 2 rows"):
        agent.step(np.ones((2, WIDTH)), tracks=[1])


@pytest.mark.parametrize(("learner", "least_gain"), [("fevm", 0.08), ("gmm", 0), ("adaptive", 0.2)])
def test_learning_beats_one_lump_on_tiny_imagenet(data, learner, least_gain):
    archive = np.load(data / "tiny-imagenet-dinov2.npz")
    train, val, test = (
        (archive["features"][rows], archive["label"][rows])
        for rows in (archive["split"] == split for split in ("train", "val", "test"))
    )
    agent = Agent.from_features(*train, *val, learner=learner)
    known_ids = {name: index for index, name in enumerate(np.unique(train[1]))}
    rows = draw_stream(test[1], known_ids, "U10", 0, pytest.fail)

    ids = np.concatenate([agent.step(test[0][batch]).class_id for batch in rows.reshape(-1, BATCH)])

    lumped = np.where(ids >= 30000, -1, ids)
    gain = score_stream(test[1][rows], ids, known_ids) - score_stream(
        test[1][rows], lumped, known_ids
    )
    assert gain > least_gain
