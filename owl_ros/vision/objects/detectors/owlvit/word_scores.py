"""Everything that the network is asked about each box, and what its answers add up to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from owl_ros.arrays import Array
from owl_ros.vision.regions import Queries
from owl_ros.vision.text import words
from owl_ros.vision.text.encoder import TextEncoder
from owl_ros.vision.text.words import Entry, name_key

_SYNONYM = 0.8  # The cosine from which two texts mean one thing
_RUNNER_UP = 5  # The rank of the rival word that stands for the luck of an unrelated word


@dataclass(frozen=True, eq=False)
class WordScores:
    """Scores from 0 to 1, with a row for each box."""

    own: Array  # For each class, by its own name
    family: Array  # For each class, by the best of its name and the words for the same thing
    rival: Array  # By the best word for any other thing
    runner_up: Array  # By the fifth best
    anything: Array  # By the words for any object
    clothing: Array
    person: Array
    body: Array
    part: Array
    scenery: Array
    private: Array  # By the best word for a `never_learn` class


class WordScorer:
    """A word that means a class speaks for it: "taxi" is no rival of "car", but "truck" is.

    Attributes:
        is_listed: For each class, whether its name is one of the words. If not, nobody knows which
            words describe the same object, as "toy" and "stapler" do a game controller.
    """

    def __init__(self, text: TextEncoder, queries: Queries, vocabulary: Sequence[Entry]) -> None:
        self._entries = entries = [*words.THINGS, *vocabulary]
        asked = [*queries.classes, *queries.never_learn, *words.EVERY, *_flat(vocabulary)]
        self._columns = {word: column for column, word in enumerate(dict.fromkeys(asked))}
        self._embeddings = text.embed(list(self._columns))
        self._entry_of = np.array([number for number, entry in enumerate(entries) for _ in entry])
        self._words = _flat(entries)
        self._plain = np.array([name_key(word) for word in self._words])

        families = [self.family(name) for name in queries.classes]
        private = [word for name in queries.never_learn for word in self.family(name)]
        worn = set(_flat(words.GROUPS["clothing"]))
        taken = {name_key(word) for family in families for word in family}
        rivals = [word for word in self._words if name_key(word) not in taken and word not in worn]
        listed = {*self._plain, *map(name_key, words.GROUPS)}
        self.is_listed = np.array([name_key(name) in listed for name in queries.classes])
        self._own = self._find(queries.classes)
        self._families = list(map(self._find, families))
        groups = {
            "rival": [*rivals, *words.ANYTHING],
            "anything": words.ANYTHING,
            "clothing": [word for word in worn if name_key(word) not in taken],
            "person": words.PERSON,
            "body": words.BODY,
            "part": words.PARTS,
            "scenery": words.SCENERY,
            "private": [*private, *(words.BODY if words.PERSON[0] in private else ())],
        }
        self._groups = {name: self._find(group) for name, group in groups.items()}

    def answer(self, embeddings: Array, shift: Array, scale: Array) -> WordScores:
        cosines = self._embeddings @ embeddings.T

        def score(rows: Array) -> Array:
            return expit((rows + shift) * scale).T

        def best(columns: Array) -> Array:
            return cosines[columns].max(axis=0, initial=-np.inf)

        rivals = cosines[self._groups["rival"]]
        rank = min(_RUNNER_UP, len(rivals))
        return WordScores(
            runner_up=score(np.partition(rivals, -rank, axis=0)[-rank]),
            own=score(cosines[self._own]),
            family=score(np.stack([best(family) for family in self._families])),
            **{name: score(best(group)) for name, group in self._groups.items()},
        )

    def family(self, name: str) -> list[str]:
        """The name, and the entries that it heads, is in, nearly means, or ends in."""
        if headed := [
            e for h, group in words.GROUPS.items() if name_key(h) == name_key(name) for e in group
        ]:
            return [name, *_flat(headed)]
        if not (same := self._plain == name_key(name)).any():
            cosines = (
                self._embeddings[self._find(self._words)] @ self._embeddings[self._columns[name]]
            )
            same = cosines >= max(cosines.max(), _SYNONYM)
            same |= self._plain == name_key(name.replace("_", " ").rpartition(" ")[2])
        return [name, *_flat(self._entries[number] for number in set(self._entry_of[same]))]

    def _find(self, names: Iterable[str]) -> Array:
        return np.array([self._columns[name] for name in names], int)


def _flat(entries: Iterable[Entry]) -> list[str]:
    return [word for entry in entries for word in entry]
