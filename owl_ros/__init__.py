"""Open-world perception for ROS 2. `Perception` runs the same agent on pictures, without ROS.

Each name is imported on first use, so that `owl_ros.msg` loads no network library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from owl_ros.errors import OwlError
    from owl_ros.perception.perception import Perception
    from owl_ros.perception.results import ClassInfo, Label, MappedObject

__all__ = ["ClassInfo", "Label", "MappedObject", "OwlError", "Perception"]
_MODULES = {
    "OwlError": "errors",
    "Perception": "perception.perception",
    **dict.fromkeys(["ClassInfo", "Label", "MappedObject"], "perception.results"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
