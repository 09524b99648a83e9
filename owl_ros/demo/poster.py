"""The picture that the demo leaves."""

from collections.abc import Mapping, Sequence

import numpy as np

from owl_ros.arrays import Array
from owl_ros.demo.replay import Discovery, Seen
from owl_ros.demo.views import HEIGHT, WIDTH
from owl_ros.msg import Label
from owl_ros.vision.image.decoding import decode_compressed
from owl_ros.vision.image.pictures import COLOURS, resize, write

_INK, _PAPER = (30, 30, 30), (255, 255, 255)
_GAP, _HEADING = 12, 44
_TILE = (WIDTH * 3 // 4, HEIGHT * 3 // 4)
_THUMBNAIL, _THUMBNAILS = (186, 140), 4  # A class is as wide as three tiles.


def poster(first: Sequence[Seen], discoveries: Sequence[Discovery], again: Sequence[Seen]) -> Array:
    """A row for each step of the story."""
    return stack_rows(
        {
            "1. At first sight": _verdicts(first),
            "2. The classes that it formed by itself": [_founders(d) for d in discoveries],
            "3. After a restart, on views that it has never seen": _verdicts(again),
        }
    )


def stack_rows(tiles: Mapping[str, Sequence[Array]]) -> Array:
    """One picture, with a row of tiles under each heading."""
    rows = [_row(*pair) for pair in tiles.items()]
    width = max(row.shape[1] for row in rows)
    return np.vstack([*(_widen(row, width) for row in rows), _paper(_GAP, width)])


def _row(header: str, tiles: Sequence[Array]) -> Array:
    height = max((tile.shape[0] for tile in tiles), default=0)
    width = sum(tile.shape[1] + _GAP for tile in tiles) + _GAP
    row, left = _paper(_HEADING + height, max(width, 3 * _TILE[0])), _GAP
    write(row, header, 2, 10, 20, _INK, _PAPER)
    for tile in tiles:
        row[_HEADING:, left : left + tile.shape[1]] = tile
        left += tile.shape[1] + _GAP
    return row


def _verdicts(visit: Sequence[Seen]) -> list[Array]:
    """The first view of each photo."""
    firsts: dict[str, Seen] = {}
    for seen in visit:
        firsts.setdefault(seen.view.photo, seen)
    return [
        _framed(resize(seen.view.pixels, *_TILE), _caption(seen.label), seen.label.kind)
        for seen in firsts.values()
    ]


def _caption(label: Label) -> str:
    return f"known: {label.name}" if label.kind == Label.KNOWN else str(label.name)


def _founders(discovery: Discovery) -> Array:
    event = discovery.event
    thumbnails = [decode_compressed(np.asarray(t.data)) for t in event.thumbnails[:_THUMBNAILS]]
    strip = np.hstack([resize(thumbnail, *_THUMBNAIL) for thumbnail in thumbnails])
    return _framed(strip, f"{event.name}, from {event.sightings} sightings", Label.DISCOVERED)


def _framed(tile: Array, caption: str, kind: int) -> Array:
    tile[:4] = tile[-4:] = tile[:, :4] = tile[:, -4:] = COLOURS[kind]
    write(tile, caption, 0, 0, 16, (0, 0, 0), COLOURS[kind])
    return tile


def _paper(height: int, width: int) -> Array:
    return np.full((height, width, 3), _PAPER, np.uint8)


def _widen(row: Array, width: int) -> Array:
    return np.hstack([row, _paper(row.shape[0], width - row.shape[1])])
