"""Keeps one map up to date, from key frame to key frame."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.objects import MapKey, MappedObject, ObjectEvent
from owl_ros.mapping import changes, fusion, visibility
from owl_ros.mapping.association import Association, associate
from owl_ros.mapping.camera_state import CameraState
from owl_ros.mapping.constants import C
from owl_ros.mapping.entries import Belief, Entries
from owl_ros.mapping.local_map import LocalMap
from owl_ros.mapping.localiser import Jump
from owl_ros.mapping.observations import Camera, Observations, Project


class ObjectMap:
    """One entry for each physical object, which it keeps in `memory.objects`.

    A region that matches no entry becomes a candidate. A candidate that is seen again at the same
    place becomes an object, so a thing in motion never does. An object ends when cameras see
    through its place, or see another object in it.

    Args:
        project: Takes embeddings to the space in which they are compared.
        width: Of an embedding.
    """

    def __init__(self, memory: Memory, key: MapKey, project: Project, width: int) -> None:
        self.entries = Entries(memory, key, project, width)
        self.cameras: dict[Camera, CameraState] = defaultdict(CameraState)
        self._key, self._project = key, project
        self._explored = visibility.ExploredSpace()

    def update(self, seen: Observations) -> list[ObjectEvent]:
        """Takes a key frame's observations, and gives the changes that they lead to."""
        camera, looks = self.cameras[seen.camera], seen.looks(self._project)
        weight = camera.advance(seen)
        landmarks = self._nearby(camera, C.max_nearby)
        result = associate(seen, looks, landmarks, camera.localiser.noise)
        if jump := camera.localiser.update(seen, result, landmarks):
            self._follow(jump, seen.camera)
            landmarks = self._nearby(camera, C.max_nearby)
            result = associate(seen, looks, landmarks, camera.localiser.noise)
        ids = landmarks["object_id"]
        matches = dict(zip(result.rows.tolist(), ids[result.columns].tolist(), strict=True))

        ignored = camera.riders.riding(seen, looks) | _are_parts(seen, looks, matches)
        sighted = self._fuse(seen, result, matches, ignored, weight)
        camera.link({int(seen.track_ids[row]): object_id for row, object_id in sighted.items()})
        present = [self.entries[object_id] for object_id in sighted.values()]
        in_frame = visibility.is_in_frame(landmarks["centre"] - result.offset, seen.viewpoint)
        missed = [self.entries[i] for i in ids[in_frame].tolist() if i not in sighted.values()]
        self._count_misses(missed, present, seen, result.offset, weight)
        self._explored.add(seen)

        events = []
        for entry in present:
            if event := self._review(entry, missed):
                events.append(event)
                camera.rename(entry.object_id, event.entry.object_id)
        for object_id in (entry.object_id for entry in missed if entry.object_id > 0):
            if (
                object_id in self.entries
                and self.entries.beliefs[object_id].empty_views >= C.empty_views
            ):
                events.append(
                    event := changes.lose(
                        self.entries,
                        self.entries[object_id],
                        map(self.entries.__getitem__, self.in_view(seen.camera).values()),
                    )
                )
                camera.rename(event.replaced_id, event.entry.object_id)
        self.entries.trim_candidates()
        return events

    def in_view(self, camera: Camera) -> dict[int, int]:
        """By track id, the ids of the objects that this camera saw in its last key frame."""
        state = self.cameras[camera]
        ids = {track_id: state.tracks[track_id] for track_id in state.in_view}
        return {t: i for t, i in ids.items() if i > 0 and i in self.entries}

    def local_map(self, camera: Camera) -> LocalMap:
        """The entries that are nearest to where this camera was last."""
        landmarks = self._nearby(state := self.cameras[camera], C.max_local)
        for row, object_id in enumerate(landmarks["object_id"].tolist()):
            entry = self.entries[object_id]
            landmarks["embedding"][row], landmarks["surface"][row] = entry.embedding, entry.surface
            landmarks["class_id"][row] = self.entries.memory.resolve_id(entry.class_id)
        landmarks["embedding"] = unit(landmarks["embedding"])
        return LocalMap(self._key, landmarks, state.localiser.noise)

    def _follow(self, jump: Jump, name: Camera) -> None:
        """Shifts the entries that were placed before a jump, so that a robot finds them after it.

        Those that other cameras have seen last stay, unless the witnesses are theirs too.
        """
        beliefs, camera = self.entries.beliefs, self.cameras[name]
        witnesses = [beliefs[i] for i in jump.witnesses if i in self.entries]
        last_found = min((w.frame for w in witnesses if w.camera == name), default=0)
        date, sources = camera.localiser.date(jump, last_found), {w.camera for w in witnesses}

        def is_before(belief: Belief) -> bool:
            return belief.camera in sources and (belief.camera != name or belief.frame < date)

        ids = self.entries.table.rows["object_id"].tolist()
        self.entries.shift([i for i in ids if is_before(beliefs[i])], jump.by)

    def _nearby(self, camera: CameraState, limit: int) -> Array:
        return camera.with_tracks(self.entries.table.near(camera.focus, C.max_range, limit))

    def _fuse(
        self,
        seen: Observations,
        result: Association,
        matches: dict[int, int],
        ignored: Array,
        weight: float,
    ) -> dict[int, int]:
        """Averages each matched region into its entry, and makes candidates of the others.

        Returns:
            The id of each region's entry, by the region's row.
        """
        entries, camera = self.entries, self.cameras[seen.camera]
        fused = {
            row: fusion.fuse(entries[object_id], seen, row, result.offset)
            for row, object_id in matches.items()
            if not ignored[row]
        }
        # A second box on one object fits that object's entry, and so starts no other.
        is_new = seen.is_view & ~ignored & ~(result.odds > 0).any(axis=1)
        for row in np.flatnonzero(is_new).tolist():
            fused[row] = entry = fusion.new_entry(
                entries.next_candidate_id(), seen, row, result.offset
            )
            before = camera.tracks.get(int(seen.track_ids[row]), 0)
            if before < 0:  # The track keeps moving.
                before = entries.beliefs.get(before, Belief()).predecessor
            is_arrival = self._was_visited(entry.centre, seen.stamp)
            entries.beliefs[entry.object_id] = Belief(is_arrival=is_arrival, predecessor=before)
        if fused and not result.is_jump:
            # The entries fit each other, but only the localiser says where they are together.
            pull = result.offset / min(np.mean([e.views for e in fused.values()]), C.max_views)
            fused = {row: replace(e, centre=e.centre - pull) for row, e in fused.items()}
        for row, entry in fused.items():
            belief = entries.beliefs[entry.object_id]
            belief.support += weight * seen.objectness[row] ** 2 * seen.is_view[row]
            belief.empty_views = 0
            if not result.is_jump or not belief.camera:
                belief.camera, belief.frame = seen.camera, camera.localiser.frame
        entries.put(fused.values())
        return {row: entry.object_id for row, entry in fused.items()}

    def _was_visited(self, point: Array, stamp: int) -> bool:
        """Whether a (3,) place was seen a while ago, or a neighbour mapped on an earlier visit."""
        neighbours = self.entries.table.near(point, 2 * C.cell, C.max_local)
        if (neighbours["placed_at"] < stamp - C.revisit * 1e9).any():
            return True
        return stamp - self._explored.first_seen(point, stamp) > C.arrival_delay * 1e9

    def _count_misses(
        self,
        missed: list[MappedObject],
        present: list[MappedObject],
        seen: Observations,
        offset: Array,
        weight: float,
    ) -> None:
        """Weighs the evidence against the entries that are in the frame, but matched no region."""
        if not missed or self.cameras[seen.camera].turn > C.max_turn:
            return
        objects = [entry for entry in present if entry.object_id > 0]
        for entry, in_sight, is_empty in zip(
            missed, *visibility.inspect(missed, seen.viewpoint, offset), strict=True
        ):
            belief = self.entries.beliefs[entry.object_id]
            if entry.object_id < 0:
                belief.support -= weight * (C.miss_cost * in_sight + is_empty)
                if belief.support < 0:
                    self.entries.remove(entry.object_id)
            elif is_empty or any(
                changes.has_replaced(self.entries, other, entry) for other in objects
            ):
                belief.empty_views += weight
            elif in_sight:
                belief.empty_views = max(belief.empty_views - weight, 0)

    def _review(self, entry: MappedObject, missed: list[MappedObject]) -> ObjectEvent | None:
        """Confirms a candidate, or finds out where an arrival has come from, if it is time to."""
        belief = self.entries.beliefs[entry.object_id]
        if entry.object_id < 0 and belief.support >= C.min_support and entry.views >= C.min_views:
            objects = (o for o in missed if o.object_id > 0 and o.object_id in self.entries)
            larger = (other for other in objects if other.extent.max() > entry.extent.max())
            if any(changes.coincide(entry, other, C.max_part_ratio) for other in larger):
                return None  # The detector has found only a part of that object.
            return changes.confirm(self.entries, entry)
        if entry.object_id > 0 and belief.is_arrival and entry.views == C.second_look:
            return changes.reconsider(self.entries, entry)
        return None


def _are_parts(seen: Observations, looks: Array, matches: dict[int, int]) -> Array:
    """Which regions are of no object yet, but share their look and their points with one that is.

    `matches` has the entry's id for each matched row.
    """
    is_object = np.array([matches.get(row, 0) > 0 for row in range(len(looks))], bool)
    parts = np.zeros(len(looks), bool)
    for row, whole in np.argwhere(
        (looks @ looks.T > C.same_object) & is_object & ~is_object[:, None]
    ):
        parts[row] |= seen.shared(row, whole) > C.shared_points
    return parts
