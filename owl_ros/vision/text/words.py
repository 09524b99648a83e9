"""Loads the built-in word lists from words.yaml, and a user's vocabulary from a text file."""

import re
import unicodedata
from importlib.resources import files
from pathlib import Path

import yaml

from owl_ros.documents import read_lines
from owl_ros.errors import SettingError, describe

MAX_VOCABULARY = 2000  # Names
Entry = tuple[str, ...]  # A thing's name, and then other words for it or for kinds of it


def _split(text: str) -> Entry:
    """The distinct names in a text, which commas, semicolons, tabs or line breaks separate."""
    return tuple(dict.fromkeys(filter(None, (w.strip(' "') for w in re.split(r"[,;\t\n]", text)))))


# words.yaml explains each list. GROUPS has the entries of `things` by heading, THINGS has them in
# one tuple, and ALL_WORDS has every single word.
_WORDS = yaml.load(files(__package__).joinpath("words.yaml").read_bytes(), yaml.CSafeLoader)
CLASSES, ANYTHING, SCENERY, PARTS, BODY = (
    _split(_WORDS[key]) for key in ("classes", "anything", "scenery", "parts", "body")
)
GROUPS = {heading: tuple(map(_split, lines)) for heading, lines in _WORDS["things"].items()}
THINGS = tuple(entry for entries in GROUPS.values() for entry in entries)
[PERSON] = GROUPS["person"]
ALL_WORDS = (*CLASSES, *ANYTHING, *SCENERY, *PARTS, *BODY, *(w for entry in THINGS for w in entry))


def name_key(name: str) -> str:
    """The key by which names are compared: `Dining table` and `dining_table` have the same one."""
    visible = "".join(c for c in name if unicodedata.category(c) != "Cf")
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFC", visible)).casefold()


def read_vocabulary(path: str) -> tuple[Entry, ...]:
    """An entry for each name in a UTF-8 text file. An empty path gives none."""
    if not path:
        return ()
    try:
        names = _split("\n".join(read_lines(Path(path).expanduser())))
    except (OSError, ValueError) as error:
        why = describe(error)
        raise SettingError(f"the vocabulary {path} cannot be read as UTF-8 text: {why}") from None
    if not 0 < len(names) <= MAX_VOCABULARY:
        raise SettingError(
            f"the vocabulary {path} has {len(names)} names. "
            f"It takes 1 to {MAX_VOCABULARY}, one on each line."
        )
    return tuple((name,) for name in names)
