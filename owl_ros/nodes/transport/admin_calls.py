"""Encodes calls of `ClassAdmin`'s methods as JSON, for the private service `internal/admin`."""

from collections.abc import Sequence
from functools import cache
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from owl_ros.errors import RequestError, describe
from owl_ros.pipeline.admin.requests import ClassAdmin

# Those that have no public service, or more arguments than it has
METHODS = {"overview", "examples", "capture", "preview", "teach", "reject", "remove_example"}
METHODS |= {"ignore_views", "undo", "set_class_list"}
_CONFIG = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


def pack_arguments(method: str, arguments: Sequence[Any]) -> str:
    """All of a method's arguments, in order."""
    try:
        return _adapters(method)[0].dump_json(tuple(arguments)).decode()
    except ValueError as error:  # A text that is not valid Unicode
        raise RequestError(describe(error)) from None


def call(admin: Any, method: str, arguments: str) -> str:
    """Calls a method with packed arguments, and packs its result."""
    if method not in METHODS:
        raise RequestError(f"the manager has no request called {method!r}")
    argument_adapter, result_adapter = _adapters(method)
    try:
        values = argument_adapter.validate_json(arguments)
    except ValidationError as error:
        raise RequestError(describe(error)) from None
    return result_adapter.dump_json((getattr(admin, method)(*values),)).decode()


def unpack_result(method: str, result: str) -> Any:
    return _adapters(method)[1].validate_json(result)[0]


@cache
def _adapters(method: str) -> tuple[TypeAdapter, TypeAdapter]:
    """For the arguments, and for the result. Both are tuples, which pass `_CONFIG` on."""
    hints = get_type_hints(getattr(ClassAdmin, method))
    row: Any = tuple  # Its parameters are known only at run time.
    result = TypeAdapter(row[hints.pop("return")], config=_CONFIG)
    return TypeAdapter(row[tuple(hints.values())], config=_CONFIG), result
