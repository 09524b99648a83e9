"""Opens the profile that the settings name, builds a built-in one if need be, and runs it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from owl_ros.errors import ProfileError, SettingError
from owl_ros.pipeline.segmenter import needs_segmenter, open_segmenter
from owl_ros.settings import ExtractorSettings, MapSettings, ProfileSettings
from owl_ros.storage import locations
from owl_ros.storage.built_in import MASKS, RECIPES, SEGMENTER, build_once
from owl_ros.storage.profile import Profile, manifest_if_readable
from owl_ros.training.built_in import build, build_segmenter
from owl_ros.vision.extractor import Extractor
from owl_ros.vision.frames.extractor import FrameExtractor
from owl_ros.vision.objects.extractor import ObjectExtractor


def profile_for(settings: ProfileSettings) -> Profile:
    """The profile that the settings name, once they have been checked against it."""
    profile = open_profile(settings.profile_name)
    check_settings(profile, settings)
    return profile


def check_settings(profile: Profile, settings: ProfileSettings) -> None:
    """Raises for a setting that this profile would ignore, or cannot follow."""
    if "mode" in settings.model_fields_set and settings.mode != profile.mode:
        raise SettingError(
            f"mode is {settings.mode}, but the profile {profile.folder} is for {profile.mode}"
        )
    profile.known.check(settings)
    if (quality := getattr(settings, "quality", "auto")) not in ("auto", *profile.presets):
        raise SettingError(
            f"quality is {quality}, but the profile {profile.folder} has no presets. "
            "The one that `owl profile build objects` makes has them."
        )
    if getattr(settings, "keep_frames", 0) and not getattr(settings, "thumbnails", True):
        raise SettingError("keep_frames stores pictures, which thumbnails:=false forbids")
    check_masks_and_map(settings)


def check_masks_and_map(settings: ProfileSettings) -> None:
    """Raises for a setting of the masks or of the map that lacks another which it needs."""
    if isinstance(settings, MapSettings) and settings.map_id and not settings.map_frame:
        raise SettingError("map_id says which map to keep, but there is no map_frame:=")
    if not isinstance(settings, ExtractorSettings):
        return
    if settings.mask_source != "auto" and not settings.masks:
        raise SettingError("mask_source says where masks come from, but there is no masks:=true")
    if settings.mask_source == "depth" and not settings.depth_topic:
        raise SettingError("mask_source:=depth needs a depth_topic. mask_source:=network does not.")


def open_profile(name: str) -> Profile:
    """Loads a built-in profile by its name, or else a folder. A built-in is built on first use."""
    if name not in RECIPES:
        if not (folder := Path(name).expanduser()).exists():
            raise ProfileError(
                f"the profile {name} is not a folder, nor a built-in ({', '.join(RECIPES)})"
            )
        return Profile.load(folder)
    folder = _built_in_folder(name)
    build_once(folder, partial(build, name))
    # The constants come from the package and not from the folder, so that an upgrade's apply at
    # once, even on a robot that could not build the profile again.
    profile, recipe = Profile.load(folder), RECIPES[name]
    constants: dict = {"min_objectness": recipe.min_objectness, "confidence": recipe.confidence()}
    if profile.presets:
        constants["presets"] = recipe.calibrated_presets()
    detector = profile.detector and profile.detector.model_copy(update=constants)
    return replace(profile, calibrations=recipe.calibrations(), detector=detector)


def build_profile(name: str, out: Path | None) -> Path:
    """Builds a built-in profile or `MASKS` anew, which also repairs it. Returns its folder."""
    folder = out.expanduser() if out else _built_in_folder(name)
    if name == MASKS:
        build_segmenter(folder)
    else:
        build(name, folder)
    return folder


def needs_building(name: str) -> bool:
    """Whether `open_profile` would first have to build this profile."""
    return name in RECIPES and not _built_in_folder(name).exists()


def missing_builds(name: str, with_segmenter: bool) -> list[str]:
    """What `build_profile` has yet to build, of this profile and perhaps the network for masks."""
    names = [name] if needs_building(name) else []
    if with_segmenter and _is_for_objects(name) and not _built_in_folder(MASKS).exists():
        names.append(MASKS)
    return names


def _is_for_objects(name: str) -> bool:
    """Whether a profile is for objects mode, without building or loading it."""
    if name in RECIPES:
        return RECIPES[name].is_detector
    manifest = manifest_if_readable(Path(name).expanduser())
    return manifest is not None and manifest.mode == "objects"


def _built_in_folder(name: str) -> Path:
    recipe = SEGMENTER if name == MASKS else RECIPES.get(name)
    return locations.built_in_profile(recipe.folder if recipe else name)


def open_extractor(profile: Profile, settings: ExtractorSettings) -> Extractor:
    """Starts the profile's networks, in the extractor for its mode."""
    presets = profile.presets if settings.quality == "auto" else None
    profile = profile.at_quality(settings.quality)
    cache = locations.engine_cache(profile.fingerprint)
    arguments = (profile.folder, profile.backbones, settings, cache)
    if not profile.detector:
        return FrameExtractor(*arguments)
    extractor = ObjectExtractor(*arguments, profile.detector, presets)
    if needs_segmenter(settings):
        extractor.use_segmenter(open_segmenter(settings))
    return extractor
