"""The machinery of settings: how one is declared, parsed, refused and described."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from owl_ros.errors import SettingError

S = TypeVar("S", bound="Settings")

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
# An entry of a list: a quoted name, perhaps with `=value`, or else the text up to a comma
_ENTRY = re.compile(rf"\s*{_QUOTED}\s*(?:[:=][^,]*)?(?=,|$)|[^,]+")


def _split(value: Any) -> Any:
    """Splits `a,b` or `[a, "b, c"]` into distinct names. Anything but a string is returned as is.

    Quotes around a name protect its commas. Quotes around the whole text do not.
    """
    if isinstance(value, str):
        text = value[1:-1] if re.fullmatch(_QUOTED, value) else value
        names = (entry.strip(" '\"") for entry in _ENTRY.findall(text.strip("[]")))
        return list(dict.fromkeys(filter(None, names)))
    return value


def _switch_text(value: Any) -> Any:
    """Turns a bool or a string into lower-case text, for a switch that also takes `auto`."""
    return str(value).lower() if isinstance(value, (bool, str)) else value


def _ros_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError("a ROS name has letters, digits and _ between slashes, and no digit first")
    return name


def parse_min_score(text: str) -> dict[str, float]:
    """Parses `0.5,person=0.3` into a score by class name. The general score has the key ""."""
    scores = {}
    for entry in _split(text):
        name, number = _name_and_number(entry)
        try:
            scores[name] = score = float(number)
        except ValueError:
            score = -1
        if not 0 <= score <= 1:
            raise ValueError("it should be a score from 0 to 1, or a list like 0.5,person=0.3")
    return scores


def _name_and_number(entry: str) -> tuple[str, str]:
    """The two parts of `person=0.3` or `person: 0.3`. A number alone has the name ""."""
    number = re.split("[:=]", entry)[-1]
    return entry.removesuffix(number).strip(" :='\""), number


def _min_score(value: Any) -> str:
    """Validates `min_score`, and makes one string of a number, a list or scores by name."""
    if isinstance(value, Mapping):
        value = [f'"{name}"={score}' for name, score in value.items()]
    text = ",".join(map(_quoted, value)) if isinstance(value, (list, tuple)) else str(value)
    parse_min_score(text)
    return text


def _quoted(entry: Any) -> str:
    """An entry of `min_score`, with its name in quotes if it cannot be read without them."""
    try:
        parse_min_score(str(entry))
    except ValueError:
        return '"{}"={}'.format(*_name_and_number(str(entry)))
    return str(entry)


Namespace = Annotated[str, AfterValidator(lambda n: n if n in ("", "/") else _ros_name(n))]
Names = Annotated[tuple[str, ...], BeforeValidator(_split)]  # A list, or a string with commas
AutoSwitch = Annotated[Literal["auto", "true", "false"], BeforeValidator(_switch_text)]
Topics = Annotated[tuple[Annotated[str, AfterValidator(_ros_name)], ...], BeforeValidator(_split)]
MinScore = Annotated[str, BeforeValidator(_min_score)]


def setting(default: Any, description: str, *, live: bool = False, **limits: Any) -> Any:
    """Declares a setting. A `live` one can change while the node runs. `limits` go to pydantic."""
    return Field(default, description=description, json_schema_extra={"live": live}, **limits)


class Settings(BaseModel):
    """An immutable, validated group of settings.

    Attributes:
        declared: The names of the settings of all groups.
    """

    declared: ClassVar[list[str]] = []

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        protected_namespaces=(),  # For `model_cache`
    )

    @classmethod
    def parse(cls: type[S], values: Mapping[str, Any]) -> S:
        """Validates these values, and raises a `SettingError` that names the first wrong one."""
        refuse_unknown(values, cls.model_fields)
        plain = {n: os.fspath(v) if isinstance(v, os.PathLike) else v for n, v in values.items()}
        try:
            return cls.model_validate(plain)
        except ValidationError as error:
            first = error.errors()[0]
            why = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            raise SettingError(f"{first['loc'][0]} cannot be {first['input']!r}: {why}") from None

    @classmethod
    def pick(cls: type[S], values: Mapping[str, Any]) -> S:
        """Like `parse`, but ignores the names that belong to other nodes or to the launch."""
        refuse_unknown(values, cls.declared)
        return cls.parse({name: values[name] for name in cls.model_fields if name in values})

    @classmethod
    def is_live(cls, name: str) -> bool:
        return cls.model_fields[name].json_schema_extra == {"live": True}

    @classmethod
    def default_text(cls, name: str) -> str:
        """The default as it would be typed after `name:=`."""
        default = cls.model_fields[name].default
        if isinstance(default, tuple):
            return ",".join(default)
        return str(default).lower() if isinstance(default, bool) else str(default)

    @classmethod
    def allowed(cls, name: str) -> str:
        """The values that a setting takes, in words."""
        field = cls.model_fields[name]
        if get_origin(field.annotation) is Literal:
            return ", ".join(filter(None, get_args(field.annotation)))
        limits = {k: getattr(m, k) for m in field.metadata for k in ("ge", "le") if hasattr(m, k)}
        if limits:
            return f"{limits['ge']} to {limits['le']}"
        return {bool: "true, false", str: "text"}.get(type(field.default), "names")


def refuse_unknown(names: Iterable[str], declared: Iterable[str]) -> None:
    """Raises a `SettingError` for a name that is not declared, and suggests the closest one."""
    declared = list(declared)
    for name in names:
        if name not in declared:
            close = difflib.get_close_matches(name, declared, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(declared)}."
            raise SettingError(f"there is no setting called {name!r}. {hint}")


def misspellings(names: Iterable[str]) -> list[str]:
    """A message for each parameter that may be a misspelt setting, and not another node's.

    It may if one slip turns it into a setting's name, or two into a long one's. Short names such as
    `model` and `mode` are too often different words, unless their letters are the same.
    """
    messages = {}
    for name in (name for name in names if name not in Settings.declared):
        key = name.lower().replace("-", "_")
        for ours in Settings.declared:
            slips = 2 if len(ours) >= 12 else 1 if len(ours) >= 6 or set(key) == set(ours) else 0
            if abs(len(key) - len(ours)) <= slips and _is_within(key, ours, slips):
                messages[name] = f"there is no setting called {name!r}. Did you mean {ours}?"
    return list(messages.values())


def _is_within(a: str, b: str, slips: int) -> bool:
    """Whether so many letters that are added, left out, replaced or swapped turn `a` into `b`."""
    same = len(os.path.commonprefix([a, b]))  # noqa: RUF071 (these are no paths)
    if (a := a[same:]) == (b := b[same:]) or not slips:
        return a == b
    rests = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])] + [(a[2:], b[2:])] * (a[:2] == b[1::-1])
    return any(_is_within(*rest, slips - 1) for rest in rests)
