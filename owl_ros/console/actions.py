"""The page's POST requests: their fields, and the ClassAdmin call that each one makes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from owl_ros.console.wording import for_page
from owl_ros.errors import RequestError, describe
from owl_ros.pipeline.admin.requests import (
    AdminResult,
    ClassAdmin,
    Photo,
    Preview,
    TeachRequest,
    ViewSource,
)


class Fields(BaseModel):
    """The fields of all actions. Each action reads only those that it needs."""

    class_id: int = -1
    class_ids: list[int] = []
    example_id: int = 0
    name: str = ""
    names: list[str] = []
    add: bool = False
    on: bool = True
    expected: str = ""
    capture: int = Field(0, ge=0, lt=2**53)
    track_id: int = Field(0, ge=0, lt=2**32)
    robot: str = ""
    camera: str = ""

    @classmethod
    def parse(cls, text: str) -> "Fields":
        """Validates a JSON object. Raises RequestError for a bad field."""
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise RequestError(describe(error)) from None


def actions(admin: ClassAdmin, fields: Fields, files: Sequence[Photo]) -> dict[str, Callable]:
    """By name, a function that carries out the action with these fields and uploaded files."""
    source = ViewSource(files, fields.track_id, fields.robot, fields.camera, fields.capture)
    teaching = TeachRequest(fields.name, source, fields.add, fields.class_ids)
    return {
        "capture": lambda: admin.capture(source),
        "preview": lambda: admin.preview(teaching),
        "teach": lambda: admin.teach(teaching),
        "reject": lambda: admin.reject(fields.class_id, source),
        "remove_example": lambda: admin.remove_example(fields.class_id, fields.example_id),
        "ignore": lambda: admin.ignore(fields.class_id, fields.on),
        "ignore_views": lambda: admin.ignore_views(source),
        "rename": lambda: admin.rename(fields.class_id, fields.name),
        "merge": lambda: admin.merge(fields.class_ids, fields.class_id),
        "forget": lambda: admin.forget(fields.class_id),
        "undo": lambda: admin.undo(fields.expected),
        "class_list": lambda: admin.set_class_list(fields.names),
        "import": lambda: admin.import_classes(files[0].data if files else b""),
        "clear_objects": admin.clear_objects,
        "enable": lambda: admin.enable(fields.on),
        "enable_learning": lambda: admin.enable_learning(fields.on),
    }


def worded(result: Any) -> Any:
    """An action's result, with its sentences reworded for the page."""
    if isinstance(result, AdminResult):
        return replace(result, message=for_page(result.message), warning=for_page(result.warning))
    if isinstance(result, Preview):
        return replace(result, verdict=for_page(result.verdict))
    return result
