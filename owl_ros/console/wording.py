"""Rewords the agent's messages for the page, which has no command line and no parameters."""

import re

_QUOTED = re.compile(r'("[^"]*")')  # A user's text, such as a class's name
_SENTENCE_END = re.compile(r"(?<=\.) ")
_COMMAND_LINE = re.compile(r"`|\w:=| --[a-z]")
# Patterns that are replaced, since their sentences say what is wrong and cannot be left out
_REWORDED = {
    r"is not from `owl classes export`": "was not made by Export",
    r", and `owl fit --from` adds to them": "",
    r"\S+ has no recent track \d+ with a view to learn from": "it has no view to learn from",
    r"\S+ (?=has sent no frame)": "the camera ",
    r" \(min_sharpness\)": "",
    r"a class that never_learn keeps from being stored": "something private, such as a person",
    r"Stop ignoring it": "Restore it",
    r": max_classes is \d+| that max_classes allows|, or raise it": "",
}


def for_page(message: str) -> str:
    """The message in the page's words, without its advice to run a command or pass an argument.

    The first sentence always stays, and text in double quotes is never changed.
    """
    parts = _QUOTED.split(message)  # Every second part is quoted.
    for pattern, replacement in _REWORDED.items():
        parts[::2] = [re.sub(pattern, replacement, part) for part in parts[::2]]
    message = "".join(parts)
    masked = _QUOTED.sub(lambda quoted: "x" * len(quoted[0]), message)
    starts = [0, *(end.end() for end in _SENTENCE_END.finditer(masked))]
    first, *rest = (slice(*span) for span in zip(starts, [*starts[1:], None], strict=True))
    kept = [first, *(span for span in rest if not _COMMAND_LINE.search(masked[span]))]
    return "".join(message[span] for span in kept).strip()
