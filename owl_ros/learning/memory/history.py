"""The undo history: what an operator's last actions changed, and how to change it back."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from owl_ros.errors import RequestError
from owl_ros.learning.memory.memory import Memory, UndoStep
from owl_ros.learning.memory.records import Change, ClassRecord, Event, Status
from owl_ros.learning.verdicts import Kind

MAX_STEPS = 10
_DESCRIBED_EVENTS = 3
_CLASS_FIELDS = [field.name for field in fields(ClassRecord)]
_OBJECT_FIELDS = ["known_id", "known_votes", "discovered_id"]
# What is left of a class whose creation is undone. Its id is not given out again.
_RETIRED = {"status": Status.RETIRED, "exemplars": (), "counter_examples": (), "ignored": False}


def record(memory: Memory, before: Memory, events: Sequence[Event]) -> None:
    """Adds the step that leads from `memory` back to `before`, a copy from before an edit.

    An edit that forgot a class has no step.
    """
    if any(event.change is Change.FORGOTTEN for event in events):
        return
    classes = {
        i: _old_values(before.classes[i], new, _CLASS_FIELDS) if i in before.classes else _RETIRED
        for i, new in memory.classes.items()
    }
    objects = {
        object_id: _old_values(old, memory.objects.get(object_id, old), _OBJECT_FIELDS)
        for object_id, old in before.objects.items()
    }
    changed = [{i: values for i, values in each.items() if values} for each in (classes, objects)]
    _add(memory, UndoStep(_describe(events), changed[0], changed[1]))


def record_class_list(memory: Memory, before: Memory, events: Sequence[Event]) -> None:
    """Adds the step back from a new class list. The classes that it merged follow by themselves."""
    count = len(memory.known_names())
    text = _describe([f"set the class list to {count} name{'s' * (count > 1)}", *events])
    _add(memory, UndoStep(text, {}, {}, before.known_names(), before.class_list))


def undo(memory: Memory, expected: str = "") -> tuple[str, list[Event]]:
    """Gives back its old value to each field that the newest action changed.

    What has been learned since stays, except in those fields. If `expected` is given, it must
    be that action's text. Returns the text, and the events that describe the changes.
    """
    if not memory.history:
        raise RequestError("there is nothing to undo. Forgetting a class cannot be undone.")
    if expected not in ("", (step := memory.history[-1]).text):
        raise RequestError(f"that is no longer the newest action, which is: {step.text}")
    memory.history, before = memory.history[:-1], dict(memory.classes)
    restored = [i for i, old in step.classes.items() if _is_restorable(before.get(i), old)]
    for class_id in restored:
        memory.update(class_id, **step.classes[class_id])
    for object_id in step.objects.keys() & memory.objects.keys():
        memory.objects[object_id] = replace(memory.objects[object_id], **step.objects[object_id])
    events = [event for i in restored for event in _announce(memory, before[i])]
    if step.known_names:
        memory.class_list = step.class_list
    ended = [f", but class {i} has ended since" for i in step.classes if i not in restored]
    text = step.text + "".join(ended)
    return text, events + memory.set_known_classes(step.known_names or memory.known_names())


def _add(memory: Memory, step: UndoStep) -> None:
    memory.history = [*memory.history, step][-MAX_STEPS:]


def _describe(changes: Sequence[object]) -> str:
    more = len(changes) - _DESCRIBED_EVENTS
    return "; ".join(map(str, changes[:_DESCRIBED_EVENTS])) + f"; {more} more" * (more > 0)


def _is_restorable(record: ClassRecord | None, old: Mapping[str, Any]) -> bool:
    """Whether a class can get its `old` values back. It cannot once the learner has ended it."""
    return bool(record and (record.exemplars or record.kind is Kind.KNOWN or "status" in old))


def _old_values(old: Any, new: Any, names: list[str]) -> dict[str, Any]:
    changed = (
        name for name in names if old is not new and getattr(old, name) != getattr(new, name)
    )
    return {name: getattr(old, name) for name in changed}


def _announce(memory: Memory, old: ClassRecord) -> list[Event]:
    """The event, if any, that tells clients what an undo has made of a class."""
    class_id, new = old.class_id, memory.classes[old.class_id]
    if new.status is Status.RETIRED and old.status is not Status.RETIRED:
        return [memory.new_event(Change.RETIRED, class_id)]
    if new.status is Status.ACTIVE and old.status is Status.MERGED:
        return [memory.new_event(Change.SPLIT, old.merged_into, class_id)]
    if new.name != old.name:
        return [replace(memory.new_event(Change.RENAMED, class_id), previous_name=old.name)]
    return []
