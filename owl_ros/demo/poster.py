"""Draws the picture that summarises a demo."""

from collections.abc import Mapping, Sequence

import numpy as np

from owl_ros.arrays import Array
from owl_ros.demo.replay import Discovery, LabelledView, Result
from owl_ros.demo.views import HEIGHT, WIDTH
from owl_ros.msg import Label
from owl_ros.vision.image.decoding import decode_compressed
from owl_ros.vision.image.pictures import COLOURS, resize, write

_TEXT, _BACKGROUND = (30, 30, 30), (255, 255, 255)
_GAP, _HEADING = 12, 44  # Pixels
_TILE = (WIDTH * 3 // 4, HEIGHT * 3 // 4)
_THUMBNAIL, _THUMBNAILS = (186, 140), 4  # A class is as wide as three tiles.


def poster(first: Sequence[Result], again: Sequence[Result]) -> Array:
    """The frames demo's picture: the first labels, the new classes, and those after a restart."""
    discoveries = [result for result in first if isinstance(result, Discovery)]
    return stack_rows(
        {
            "1. At first sight": _first_views(first),
            "2. The classes that it formed by itself": [_class_tile(d) for d in discoveries],
            "3. After a restart, on views that it has never seen": _first_views(again),
        }
    )


def stack_rows(tiles: Mapping[str, Sequence[Array]]) -> Array:
    """One picture, with a row of tiles under each heading."""
    rows = [_row(*pair) for pair in tiles.items()]
    width = max(row.shape[1] for row in rows)
    return np.vstack([*(_widen(row, width) for row in rows), _blank(_GAP, width)])


def _row(header: str, tiles: Sequence[Array]) -> Array:
    height = max((tile.shape[0] for tile in tiles), default=0)
    width = sum(tile.shape[1] + _GAP for tile in tiles) + _GAP
    row, left = _blank(_HEADING + height, max(width, 3 * _TILE[0])), _GAP
    write(row, header, 2, 10, 20, _TEXT, _BACKGROUND)
    for tile in tiles:
        row[_HEADING:, left : left + tile.shape[1]] = tile
        left += tile.shape[1] + _GAP
    return row


def _first_views(visit: Sequence[Result]) -> list[Array]:
    """A tile for the first view of each photo, with its label."""
    firsts: dict[str, LabelledView] = {}
    for labelled in visit:
        if isinstance(labelled, LabelledView):
            firsts.setdefault(labelled.view.photo, labelled)
    return [_view_tile(labelled.view.pixels, labelled.label) for labelled in firsts.values()]


def _view_tile(pixels: Array, label: Label) -> Array:
    caption = f"known: {label.name}" if label.kind == Label.KNOWN else str(label.name)
    return _framed(resize(pixels, *_TILE), caption, label.kind)


def _class_tile(discovery: Discovery) -> Array:
    """A strip of a discovered class's thumbnails."""
    event = discovery.event
    thumbnails = [decode_compressed(np.asarray(t.data)) for t in event.thumbnails[:_THUMBNAILS]]
    strip = np.hstack([resize(thumbnail, *_THUMBNAIL) for thumbnail in thumbnails])
    return _framed(strip, f"{event.name}, from {event.sightings} sightings", Label.DISCOVERED)


def _framed(tile: Array, caption: str, kind: int) -> Array:
    """Draws a border and a caption on the tile, in the colour of the label's kind."""
    tile[:4] = tile[-4:] = tile[:, :4] = tile[:, -4:] = COLOURS[kind]
    write(tile, caption, 0, 0, 16, (0, 0, 0), COLOURS[kind])
    return tile


def _blank(height: int, width: int) -> Array:
    return np.full((height, width, 3), _BACKGROUND, np.uint8)


def _widen(row: Array, width: int) -> Array:
    return np.hstack([row, _blank(row.shape[0], width - row.shape[1])])
