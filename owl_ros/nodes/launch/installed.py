"""The package's files outside the Python modules."""

import sys
from pathlib import Path

from owl_ros.errors import OwlError


def installed(relative: str) -> str:
    """Under the prefix that holds these modules, or for an editable install, under Python's."""
    for prefix in (*Path(__file__).parents, Path(sys.prefix)):
        if (path := prefix / relative).is_file():
            return str(path)
    raise OwlError(f"{relative} is not installed. Run `make install`, or build with colcon.")
