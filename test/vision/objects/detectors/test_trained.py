import numpy as np
import pytest

from owl_ros.vision.objects.detectors.trained import detect
from owl_ros.vision.regions import Queries

BOX, DUPLICATE, AROUND = (0.1, 0.1, 0.3, 0.3), (0.11, 0.1, 0.3, 0.3), (0.1, 0.1, 0.3, 0.5)


def run(rows, embeddings=None):
    """Each row has a box, its scores as a cup and as a person, and as an unknown thing."""
    boxes, cup, person, unknown = map(np.array, zip(*rows, strict=True))
    outputs = {"boxes": boxes, "scores": np.column_stack([cup, person]), "unknown": unknown}
    outputs["embedding"] = np.eye(len(rows)) if embeddings is None else np.array(embeddings)
    outputs = {name: values[None] for name, values in outputs.items()}
    return detect(outputs, Queries(("cup", "Person"), ("person",), 0.05), 0.1)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([(BOX, 0.5, 0, 0), (DUPLICATE, 0.9, 0, 0)], [(1, True)]),
        ([(BOX, 0.9, 0, 0), (DUPLICATE, 0, 0.5, 0)], [(0, True), (1, True)]),
        ([(BOX, 0.9, 0, 0), (DUPLICATE, 0, 0, 0.5), (AROUND, 0, 0, 0.2)], [(0, True), (2, False)]),
        ([(BOX, 0.1, 0, 0.4)], [(0, False)]),
        ([(BOX, 0.04, 0, 0.09)], []),
        ([(BOX, np.nan, 0, 0.5), ((0.5, 0.5, 0, 0.1), 0.9, 0, 0)], []),
    ],
)
def test_each_box_is_known_unknown_or_dropped(rows, expected):
    found = run(rows)
    kept = zip(found.embeddings.argmax(axis=1), found.known_scores.max(axis=1) >= 0.05, strict=True)
    assert list(kept) == expected


def test_a_piece_of_an_unknown_thing_is_dropped_but_another_thing_on_it_stays():
    pieces = [(0.1, 0.1, 0.1, 0.1), (0.3, 0.3, 0.1, 0.1)]
    rows = [(BOX, 0, 0, 0.5), *((piece, 0, 0, 0.3) for piece in pieces)]
    found = run(rows, [(1, 0), (1, 0.2), (0.2, 1)])
    assert found.boxes.tolist() == [list(BOX), list(pieces[1])]


def test_a_never_learn_class_is_private_even_where_it_is_not_reported():
    found = run([(BOX, 0, 0.03, 0.5), (AROUND, 0.9, 0, 0)])
    assert found.private_boxes.tolist() == [list(BOX)]
