"""The settings of the map's benchmarks, and its events as dictionaries."""

from pathlib import Path

from benchmarks.rooms import bags
from owl_ros.learning.memory.objects import ObjectEvent


def values_for(state: Path, **more: object) -> dict:
    """Returns the settings that map a room's bag into this state file, on one thread."""
    topics = {"image_topic": bags.COLOUR, "depth_topic": bags.DEPTH, "map_frame": bags.MAP_FRAME}
    return {"mode": "objects", "state": str(state), "threads": 1, **topics, **more}


def event_json(event: ObjectEvent) -> dict:
    return {
        "type": event.change.name.lower(),
        "position": event.entry.centre.tolist(),
        "previous_position": event.previous_centre.tolist(),
        "extent": event.entry.extent.tolist(),
    }
