"""Opens the network for instance masks, an add-on to any objects profile, built on first use."""

from pathlib import Path

from owl_ros.errors import ProfileError, describe
from owl_ros.settings import ExtractorSettings
from owl_ros.storage import locations
from owl_ros.storage.built_in import MASKS, SEGMENTER, build_once
from owl_ros.storage.profile import sha256
from owl_ros.training.built_in import build_segmenter
from owl_ros.vision.masks.network import FILES, MANIFEST, NetworkSegmenter, SegmenterManifest
from owl_ros.vision.runtime.backbone import fingerprint


def needs_segmenter(settings: ExtractorSettings) -> bool:
    """Whether these settings ask for masks from the network."""
    source = settings.mask_source
    return settings.masks and (
        source == "network" or (source == "auto" and not settings.depth_topic)
    )


def open_segmenter(settings: ExtractorSettings) -> NetworkSegmenter:
    """Starts the network. Raises ProfileError if it cannot be built, or its folder is damaged."""
    folder = locations.built_in_profile(SEGMENTER.folder)
    build_once(folder, build_segmenter)
    encoder = _verified(folder).encoder
    return NetworkSegmenter(folder, settings, locations.engine_cache(fingerprint([encoder])))


def _verified(folder: Path) -> SegmenterManifest:
    """The folder's manifest, once the other files have been checked against it."""
    try:
        if missing := [name for name in (MANIFEST, *FILES) if not (folder / name).is_file()]:
            raise ValueError(f"{missing[0]} is missing")
        manifest = SegmenterManifest.read(folder)
        for name in FILES:
            if sha256(folder / name) != manifest.sha256.get(name):
                raise ValueError(f"{name} does not match its checksum in {MANIFEST}")
    except (OSError, ValueError) as error:
        raise ProfileError(
            f"the network for masks in {folder} is damaged: {describe(error)}. "
            f"Copy it again, or run `owl profile build {MASKS}`. It was not changed."
        ) from None
    return manifest
