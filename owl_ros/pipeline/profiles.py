"""Opens the profile that the settings name, builds a built-in one if need be, and runs it."""

import fcntl
from dataclasses import replace
from pathlib import Path

from owl_ros.errors import ProfileError, SettingError
from owl_ros.settings import ExtractorSettings, ProfileSettings
from owl_ros.storage import locations
from owl_ros.storage.built_in import RECIPES
from owl_ros.storage.profile import Profile
from owl_ros.training.built_in import build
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
    if getattr(settings, "keep_frames", 0) and not getattr(settings, "thumbnails", True):
        raise SettingError("keep_frames stores pictures, which thumbnails:=false forbids")


def open_profile(name: str) -> Profile:
    """Loads a built-in profile by its name, or else a folder. A built-in is built on first use."""
    if name not in RECIPES:
        if not (folder := Path(name).expanduser()).exists():
            raise ProfileError(
                f"the profile {name} is not a folder, nor a built-in ({', '.join(RECIPES)})"
            )
        return Profile.load(folder)
    folder = _built_in_folder(name)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / f".{folder.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Nodes that start together build it once.
            if not folder.exists():
                build(name, folder)
    # The constants come from the package and not from the folder, so that an upgrade's apply at
    # once, even on a robot that could not build the profile again.
    profile, recipe = Profile.load(folder), RECIPES[name]
    constants = {"min_objectness": recipe.min_objectness, "confidence": recipe.confidence()}
    detector = profile.detector and profile.detector.model_copy(update=constants)
    return replace(profile, calibrations=recipe.calibrations(), detector=detector)


def build_profile(name: str, out: Path | None) -> Path:
    """Builds a built-in profile anew, which also repairs a damaged one. Returns its folder."""
    folder = out.expanduser() if out else _built_in_folder(name)
    build(name, folder)
    return folder


def needs_building(name: str) -> bool:
    """Whether `open_profile` would first have to build this profile."""
    return name in RECIPES and not _built_in_folder(name).exists()


def _built_in_folder(name: str) -> Path:
    return locations.built_in_profile(RECIPES[name].folder if name in RECIPES else name)


def open_extractor(profile: Profile, settings: ExtractorSettings) -> Extractor:
    """Starts the profile's networks, in the extractor for its mode."""
    cache = locations.engine_cache(profile.fingerprint)
    arguments = (profile.folder, profile.backbones, settings, cache)
    if profile.detector:
        return ObjectExtractor(*arguments, profile.detector)
    return FrameExtractor(*arguments)
