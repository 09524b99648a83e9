"""Searches the object map by class, by name or by a description of an object's picture."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from owl_ros.arrays import Array, expit
from owl_ros.errors import ImageError, RequestError
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.names import clean_name
from owl_ros.learning.memory.objects import MappedObject
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.pipeline.map.listing import Found, ObjectInfo, Query, TrackName
from owl_ros.terminal import progress
from owl_ros.vision.text.naming import PictureNamer
from owl_ros.vision.text.words import name_key


@dataclass(frozen=True)
class Constants:
    """How a text is scored. Chosen on the tuning patrols of docs/benchmarks/map.md.

    Attributes:
        discount: The share of a picture's cosine to its nearest word that is subtracted from its
            cosine to the text.
        even_odds: The remainder at which the score is 0.5. Nine in ten texts that fit an object
            reach it, and one in five that fit none.
        temperature: The difference in it that changes a score's log-odds by 1.
        mention_score: For an object without an embedded picture, whose name or suggested name is
            part of the text.
        redo: A picture is embedded again if its quality is this many times that of the last.
    """

    discount: float = 0.5
    even_odds: float = 0.025
    temperature: float = 0.012
    mention_score: float = 0.5
    redo: float = 1.5


C = Constants()


def find(
    memory: Memory,
    query: Query,
    namer: PictureNamer | None,
    tracks: Mapping[int, Sequence[TrackName]] | None = None,
) -> Found:
    """The objects of the memory's current map that match the query, best first.

    Args:
        namer: Embeds the text. Without it, only names are compared.
        tracks: By object id, the tracks that see it now.
    """
    if not memory.map_key.frame:
        raise RequestError("there is no object map. Start the agent with map_frame:= and depth.")
    reported = memory.reported_objects().values()
    entries = [entry for entry in reported if query.include_gone or not entry.is_gone]
    if chosen := set(query.object_ids):
        entries = [entry for entry in entries if entry.object_id in chosen]
    current = {i: memory.resolve_id(i) for i in {entry.class_id for entry in entries}}
    if query.class_ids:
        wanted = {memory.resolve_id(i) for i in query.class_ids} - {UNKNOWN_ID}
        wanted |= {UNKNOWN_ID} & set(query.class_ids)
        entries = [entry for entry in entries if current[entry.class_id] in wanted]
    scores = likeness = np.ones(len(entries))
    if entries and query.text.strip():
        text = clean_name(query.text)
        names = {
            i: memory.classes[to].name if to != UNKNOWN_ID else "" for i, to in current.items()
        }
        likeness = _likeness(entries, names, text, namer)
        called = {i for i, name in names.items() if name_key(name) == name_key(text)}
        scores = np.where([entry.class_id in called for entry in entries], 1, likeness)
    ids, is_gone = [entry.object_id for entry in entries], [entry.is_gone for entry in entries]
    order = np.lexsort(np.array([ids, -likeness, -scores, is_gone]))
    rows = order[scores[order] >= query.min_score][: query.max_results or None].tolist()
    return Found(
        memory.uuid,
        memory.map_key,
        [ObjectInfo.of(entries[r], memory, (tracks or {}).get(ids[r], ())) for r in rows],
        scores[rows].tolist(),
        [entries[row].picture for row in rows if query.with_pictures],
    )


def undescribed(memory: Memory) -> list[MappedObject]:
    """The current map's objects whose picture no text can find yet, or has become much better."""
    entries = (
        o for o in memory.objects.values() if o.picture_quality > C.redo * o.described_quality
    )
    return [entry for entry in entries if entry.picture and entry.map_key == memory.map_key]


def describe(entry: MappedObject, namer: PictureNamer) -> dict:
    """The fields of an object that follow from its picture. It takes 0.5 s of one core."""
    fields: dict = {"described_quality": entry.picture_quality}
    with suppress(ImageError):  # A damaged picture is not tried again.
        fields["picture_embedding"] = embedding = namer.embed([entry.picture])
        fields["suggested_name"], fields["word_cosine"] = namer.nearest_word(embedding)
    return fields


def store_descriptions(memory: Memory, described: Mapping[int, dict]) -> None:
    """Gives the results of `describe`, by object id, to the objects that are still there."""
    for object_id in described.keys() & memory.objects.keys():
        memory.objects[object_id] = replace(memory.objects[object_id], **described[object_id])


def describe_all(memory: Memory, namer: PictureNamer) -> None:
    """Describes every `undescribed` object, with a progress bar."""
    if entries := undescribed(memory):
        for entry in progress(entries, "Indexing the objects' pictures", len(entries)):
            store_descriptions(memory, {entry.object_id: describe(entry, namer)})


def _likeness(
    entries: Sequence[MappedObject], names: Mapping[int, str], text: str, namer: PictureNamer | None
) -> Array:
    """How well the text describes each object, from 0 to 1. `names` are by `class_id`.

    A cosine alone does not say whether a text fits: a clear picture is nearer to every text than
    a blurred one. So it is discounted by the picture's cosine to the vocabulary's nearest word.
    """
    pairs = [(names[entry.class_id], entry.suggested_name) for entry in entries]
    mentions = {
        p: any(n and f" {n} ".casefold() in f" {text} ".casefold() for n in p) for p in set(pairs)
    }
    likeness = C.mention_score * np.array([mentions[pair] for pair in pairs], float)
    rows = [row for row, entry in enumerate(entries) if entry.picture_embedding.size]
    if namer and rows:
        pictures = np.array([entries[row].picture_embedding for row in rows])
        discounts = C.discount * np.array([entries[row].word_cosine for row in rows])
        leads = pictures @ namer.embed_text(text) - discounts
        likeness[rows] = expit((leads - C.even_odds) / C.temperature)
    return likeness
