"""`adaptive`'s management: it regroups the evidence, and keeps ids steady while it does."""

from collections import Counter, defaultdict

import numpy as np

from owl_ros.arrays import Arrays
from owl_ros.learning.learners.adaptive.learner import Adaptive
from owl_ros.learning.learners.adaptive.reclustering import Reclustering
from owl_ros.learning.learners.towl.management import Management
from owl_ros.learning.memory.records import Event, Memory, Sighting, unit_embeddings
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.settings import DiscoverySettings


class AdaptivePolicy(Management):
    """A round reopens only the classes that were just seen, so its cost follows the evidence.

    A class that a person or a track vouches for is never reopened, and takes no exemplars here.
    """

    def __init__(self, learner: Adaptive) -> None:
        self._learner = learner

    def organise(self, memory: Memory, learned: Arrays, settings: DiscoverySettings) -> list[Event]:
        learner = self._learner
        claims = learner.recognise(learned, unit_embeddings(memory.residuals)).tolist()
        protected = {record.class_id for record in memory.discovered() if record.is_multi_view}
        reopened = sorted(set(claims) - protected - {UNKNOWN_ID})
        held = [(i, sighting) for i in reopened for sighting in memory.classes[i].exemplars]
        held += [
            pair for pair in zip(claims, memory.residuals, strict=True) if pair[0] not in protected
        ]
        if not held:
            memory.residuals = []
            return []

        fixed = dict(enumerate(learner.known_means))
        if learned:
            rows = zip(
                learned["class_id"].tolist(), learned["mean"], learned["length"], strict=True
            )
            for i, mean, length in rows:  # A class's first row is its mean. Its sides follow.
                if i not in reopened:
                    fixed.setdefault(i, mean * length)
        labels, sightings = zip(*held, strict=True)
        result = Reclustering(
            learner,
            learner.project(unit_embeddings(sightings)),
            np.array(labels),
            fixed,
            memory.next_discovered_id(),
        ).run()
        groups: dict[int, list[Sighting]] = defaultdict(list)
        for class_id, sighting in zip(result.labels.tolist(), sightings, strict=True):
            groups[class_id].append(sighting)
        for label in groups.keys() - memory.classes.keys() - {UNKNOWN_ID}:
            if (
                len({(s.robot, s.camera, s.stamp) for s in groups[label]})
                < learner.thresholds.min_frames
            ):
                groups[UNKNOWN_ID] += groups.pop(label)  # One photo of a full shelf is no class.
        memory.residuals = groups.pop(UNKNOWN_ID, [])
        return _record(
            memory, reopened, groups, result.merged, memory.free_slots(settings.max_classes)
        )


def _record(
    memory: Memory,
    reopened: list[int],
    groups: dict[int, list[Sighting]],
    merged: dict[int, int],
    room: int,
) -> list[Event]:
    """Only what outlasted the round gets an id, and is announced."""
    new = sorted(groups.keys() - memory.classes.keys(), key=lambda i: (-len(groups[i]), i))
    owners = {s: class_id for class_id in reopened for s in memory.classes[class_id].exemplars}
    for class_id in groups.keys() - set(new):
        record = memory.classes[class_id]
        if class_id in reopened or not record.is_multi_view:
            kept = () if class_id in reopened else record.exemplars
            memory.set_exemplars(class_id, [*kept, *groups[class_id]])

    events = []
    for class_id in reopened:
        if merged.get(class_id) in groups:
            events.append(memory.merge(class_id, merged[class_id]))
        elif class_id not in groups:
            events.append(memory.retire(class_id))
    for label in new[:room]:
        events.append(memory.create_class(groups[label]))
        [(parent, _)] = Counter(owners.get(s, UNKNOWN_ID) for s in groups[label]).most_common(1)
        if parent in groups:
            events.append(memory.split(parent, events[-1].record.class_id))
    return events
