"""Scores an object map, and its events, against a patrol's ground truth."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.rooms.walk_scores import LARGEST, RADIUS


def _pair(entries: Sequence, places: Sequence) -> tuple[dict[int, int], np.ndarray]:
    """Pairs positions one to one within `RADIUS`. Returns the pairs' indices and distances."""
    apart = np.linalg.norm(np.reshape(entries, (-1, 1, 3)) - np.reshape(places, (-1, 3)), axis=2)
    rows, columns = linear_sum_assignment(np.where(apart <= RADIUS, apart**2, 1))
    near = apart[rows, columns] <= RADIUS
    pairs = dict(zip(rows[near].tolist(), columns[near].tolist(), strict=True))
    return pairs, apart[rows, columns][near]


def is_scored(entry: dict) -> bool:
    return max(entry["extent"]) < LARGEST


def inventory(truth: dict, objects: Sequence[dict]) -> dict[str, float]:
    """Compares the present objects with those of the second lap. The error is in metres."""
    entries = [o["position"] for o in objects if o["status"] == "present" and is_scored(o)]
    places = [thing["centre"] for thing in truth["laps"][1]]
    pairs, errors = _pair(entries, places)
    return {
        "precision": len(pairs) / max(len(entries), 1),
        "recall": len(pairs) / len(places),
        "f1": 2 * len(pairs) / (len(entries) + len(places)),
        "error": float(np.median(errors)),
    }


def is_first(text: str, found: Sequence[dict], things: Sequence[tuple[str, Sequence]]) -> bool:
    """Whether the first object that a search has found is the entry of a thing with this text.

    `things` are (description, position). Entries and things are paired one to one, so that a
    neighbour does not count.
    """
    positions = [entry["position"] for entry in found if is_scored(entry)]
    pairs, _ = _pair(positions, [position for _, position in things])
    return is_scored(found[0]) and 0 in pairs and things[pairs[0]][0] == text


def events(truth: dict, reported: Sequence[dict]) -> dict[str, int]:
    """Counts the changes between the laps that are reported, and the false events.

    Args:
        reported: The events in order, each with its `lap`.

    A move counts as reported by `moved`, or by `gone` at its old place and `appeared` at its new
    one. Only `moved` keeps the id. An event is false if it tells of no change that took place. That
    includes `appeared` in the second lap for an object that the first lap missed, and in the first
    lap where no object is.
    """
    before, after = ({t["object_id"]: t for t in lap} for lap in truth["laps"])
    left = {i: t["centre"] for i, t in before.items() if after.get(i) != t}
    came = {i: t["centre"] for i, t in after.items() if before.get(i) != t}
    scored = [event for event in reported if is_scored(event) and event["type"] != "merged"]
    first = [e["position"] for e in scored if e["lap"] == 0 and e["type"] == "appeared"]
    false = sum(e["lap"] == 0 for e in scored) - len(
        _pair(first, [t["centre"] for t in before.values()])[0]
    )

    def at(position: list[float], places: dict) -> int:
        pairs, _ = _pair([position], list(places.values()))
        return list(places)[pairs[0]] if pairs else 0

    gone, appeared, moves = set(), set(), set()
    for event in (event for event in scored if event["lap"] == 1):
        source, target = at(event["previous_position"], left), at(event["position"], came)
        if event["type"] == "gone":
            false += not source or source in gone
            gone.add(source)
        elif event["type"] == "appeared":
            false += not target or target in appeared
            appeared.add(target)
        elif source and target and before[source]["kind"] == after[target]["kind"]:
            gone.add(source)  # Twins cannot be told apart, so either may be said to have moved.
            appeared.add(target)
            moves.add((source, target))
        else:
            false += 1
    kinds = [thing["kind"] for thing in before.values()]
    single = [i for i in left.keys() & came.keys() if kinds.count(before[i]["kind"]) == 1]
    changed = left.keys() | came.keys()
    return {
        "changes": len(changed),
        "reported": sum(
            (i in gone or i not in left) and (i in appeared or i not in came) for i in changed
        ),
        "false_events": false,
        "single_moves": len(single),
        "ids_kept": sum((i, i) in moves for i in single),
    }
