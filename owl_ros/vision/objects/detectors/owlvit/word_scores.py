"""Scores OWL-ViT's boxes against the known classes' names and the built-in words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array, expit
from owl_ros.vision.objects.detectors.owlvit.constants import C
from owl_ros.vision.regions import Queries
from owl_ros.vision.text import words
from owl_ros.vision.text.encoder import TextEncoder
from owl_ros.vision.text.words import Entry, name_key


@dataclass(frozen=True, eq=False)
class WordScores:
    """The raw scores, from 0 to 1, of n boxes. A group of words has the score of its best word.

    Attributes:
        own: (n, classes) for each known class's own name.
        family: (n, classes) for its name and the other words for the same thing.
        competitor: (n,) for the words for any other thing, except clothing.
        runner_up: (n,) for the fifth best of those.
        anything: (n,) for the words that fit any object.
        clothing, person, body, part, scenery: (n,) for those lists of words.yaml.
        private: (n,) for the families of the `never_learn` classes.
    """

    own: Array
    family: Array
    competitor: Array
    runner_up: Array
    anything: Array
    clothing: Array
    person: Array
    body: Array
    part: Array
    scenery: Array
    private: Array


class WordScorer:
    """Groups the words for one set of queries, and scores boxes against each group.

    A word that means a known class is in its family, and any other competes with it: "taxi" counts
    for "car", and "truck" against it.

    Attributes:
        is_listed: (classes,) whether each class's name is one of the words. If it is not, other
            words may describe the same object, as "toy" and "stapler" do a game controller.
    """

    def __init__(self, text: TextEncoder, queries: Queries, vocabulary: Sequence[Entry]) -> None:
        self._entries = entries = [*words.THINGS, *vocabulary]
        texts = [*queries.classes, *queries.never_learn, *words.ALL_WORDS, *_flat(vocabulary)]
        self._index_of = {word: index for index, word in enumerate(dict.fromkeys(texts))}
        self._embeddings = text.embed(list(self._index_of))
        self._entry_of = np.array([number for number, entry in enumerate(entries) for _ in entry])
        self._words = _flat(entries)
        self._keys = np.array([name_key(word) for word in self._words])

        families = [self.family(name) for name in queries.classes]
        private = [word for name in queries.never_learn for word in self.family(name)]
        clothing = set(_flat(words.GROUPS["clothing"]))
        taken = {name_key(word) for family in families for word in family}
        competitors = [w for w in self._words if name_key(w) not in taken and w not in clothing]
        listed = {*self._keys, *map(name_key, words.GROUPS)}
        self.is_listed = np.array([name_key(name) in listed for name in queries.classes])
        self._own = self._indices(queries.classes)
        self._families = list(map(self._indices, families))
        groups = {
            "competitor": [*competitors, *words.ANYTHING],
            "anything": words.ANYTHING,
            "clothing": [word for word in clothing if name_key(word) not in taken],
            "person": words.PERSON,
            "body": words.BODY,
            "part": words.PARTS,
            "scenery": words.SCENERY,
            "private": [*private, *(words.BODY if words.PERSON[0] in private else ())],
        }
        self._groups = {name: self._indices(group) for name, group in groups.items()}

    def score(self, embeddings: Array, shift: Array, scale: Array) -> WordScores:
        """Scores n boxes, given OWL-ViT's (n, d) unit embeddings and its (n,) shift and scale."""
        cosines = self._embeddings @ embeddings.T

        def to_scores(rows: Array) -> Array:
            return expit((rows + shift) * scale).T

        def best(indices: Array) -> Array:
            return cosines[indices].max(axis=0, initial=-np.inf)

        competitors = cosines[self._groups["competitor"]]
        rank = min(C.runner_up_rank, len(competitors))
        return WordScores(
            runner_up=to_scores(np.partition(competitors, -rank, axis=0)[-rank]),
            own=to_scores(cosines[self._own]),
            family=to_scores(np.stack([best(family) for family in self._families])),
            **{name: to_scores(best(group)) for name, group in self._groups.items()},
        )

    def family(self, name: str) -> list[str]:
        """The name, and all words that count as the same thing.

        These are the entries under the heading of that name, or else those that contain the name.
        Failing both, they are the entries of the nearest synonym and of the name's last word.
        """
        for heading, entries in words.GROUPS.items():
            if name_key(heading) == name_key(name):
                return [name, *_flat(entries)]
        if not (same := self._keys == name_key(name)).any():
            embedding = self._embeddings[self._index_of[name]]
            cosines = self._embeddings[self._indices(self._words)] @ embedding
            same = cosines >= max(cosines.max(), C.synonym_cosine)
            same |= self._keys == name_key(name.replace("_", " ").rpartition(" ")[2])
        return [name, *_flat(self._entries[number] for number in set(self._entry_of[same]))]

    def _indices(self, names: Iterable[str]) -> Array:
        """The rows of these words in `_embeddings`."""
        return np.array([self._index_of[name] for name in names], int)


def _flat(entries: Iterable[Entry]) -> list[str]:
    return [word for entry in entries for word in entry]
