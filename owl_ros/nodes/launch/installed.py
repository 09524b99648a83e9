"""Finds the package's installed files that are not Python modules."""

import sys
from pathlib import Path

from owl_ros.errors import OwlError


def installed(relative: str) -> str:
    """The absolute path of a file, given its path relative to the install prefix.

    It looks under the prefix that holds these modules and, for an editable install, under Python's.
    """
    for prefix in (*Path(__file__).parents, Path(sys.prefix)):
        if (path := prefix / relative).is_file():
            return str(path)
    raise OwlError(f"{relative} is not installed. Run `make install`, or build with colcon.")
