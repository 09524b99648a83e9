"""Class names: which are valid, and when two are the same."""

import re
import unicodedata

from owl_ros.errors import RequestError
from owl_ros.learning.verdicts import UNKNOWN_NAME

MAX_NAME = 100  # Characters
# Format characters that never change how a word looks: the soft hyphen, the zero-width space, the
# word joiner and the byte order mark. Joiners do, in Persian and in emoji, so a name keeps those.
_INVISIBLE = dict.fromkeys([0xAD, 0x200B, 0x2060, 0xFEFF])


def clean_name(name: str) -> str:
    """Validates a class name, which may be any one line of text, and normalises it.

    Names that look the same are stored the same: in Unicode's NFC, stripped, and with one plain
    space for each run of spaces of any kind.
    """
    name = unicodedata.normalize("NFC", name.translate(_INVISIBLE)).strip()
    categories = set(map(unicodedata.category, name))
    if categories <= {"Cf", "Zs"}:  # Only invisible characters and spaces
        raise RequestError("the name is empty")
    if categories & {"Cc", "Cs", "Zl", "Zp"}:
        raise RequestError("a name must be one line of text, without control characters")
    if len(name := " ".join(name.split())) > MAX_NAME:
        raise RequestError(f"a name may have {MAX_NAME} characters, and this has {len(name)}")
    return name


def caseless(name: str) -> str:
    """The key of a name. Names that differ only in case, spacing or invisible marks share it."""
    visible = "".join(c for c in name if unicodedata.category(c) != "Cf")
    return " ".join(unicodedata.normalize("NFC", visible).split()).casefold()


def default_name(class_id: int) -> str:
    return f"discovered_{class_id}"


def refuse_reserved(name: str) -> None:
    """Raises RequestError for `unknown` and `discovered_N`, which the agent gives by itself."""
    if re.fullmatch(rf"{UNKNOWN_NAME}|discovered_\d+", caseless(name)):
        raise RequestError(f'"{name}" is a name that the agent gives by itself. Pick another.')
