"""Picks the profile and the state file, so that an upgrade continues an existing memory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from owl_ros.settings import ManagerSettings, ProfileSettings
from owl_ros.sources.frame import Warn
from owl_ros.storage import locations, model_cache
from owl_ros.storage.built_in import OBJECTS, OBJECTS_V1, OBJECTS_V2, RECIPES
from owl_ros.storage.profile import manifest_if_readable
from owl_ros.storage.state import header_if_readable

P = TypeVar("P", bound=ProfileSettings)

# The fingerprints of the two built-in objects profiles
_V1, _V2 = (RECIPES[name].fingerprint for name in (OBJECTS_V1, OBJECTS_V2))


def resolve(values: Mapping[str, Any], namespace: str | None, warn: Warn) -> dict[str, Any]:
    """The settings, with `profile` and `state` changed to those that continue the memory.

    `objects` means objects-v1 for as long as the memory was learned with that and has not been
    migrated, and otherwise objects-v2. A `state` that has been migrated to the profile means the
    migrated file. `namespace` is None for a command that has no default state file.
    """
    settings, values = ManagerSettings.pick(values), dict(values)
    name, state = settings.profile_name, Path(settings.state).expanduser()
    if name == OBJECTS:
        advice = ""
        if settings.state:
            advice = _advice_for_state(state, f"--state {state}")
        elif namespace is not None:
            option = f"--namespace {namespace or '/'}"
            advice = _advice_for_state(locations.state_file(namespace, _V1), option)
            advice = advice or _advice_for_model(namespace, values.get("model_cache", ""))
        if advice:
            warn(advice)
        values["profile"] = name = OBJECTS_V1 if advice else OBJECTS_V2
    if settings.state and (fingerprint := _fingerprint_of_profile(name)):
        migrated = locations.migrated_state(state, fingerprint)
        if migrated.exists() and _fingerprint_of_state(state) != fingerprint:
            values["state"] = str(migrated)
    return values


def resolved(settings: P, namespace: str, warn: Warn = lambda _: None) -> P:
    """A copy of one node's settings, with the changes that `resolve` makes."""
    values = settings.model_dump(include={"mode", "profile", "state", "model_cache"})
    changes = resolve(values, namespace, warn).items() - values.items()
    return settings.model_copy(update=dict(changes))


def _advice_for_state(state: Path, option: str) -> str:
    """The warning to give if this state file still needs objects-v1, and otherwise "".

    `option` is how `owl classes migrate` is told which file is meant.
    """
    if _fingerprint_of_state(state) != _V1 or locations.migrated_state(state, _V2).exists():
        return ""
    return (
        f"going on with the profile {OBJECTS_V1}, with which {state} was learned. {OBJECTS_V2} "
        "does far better in a room. To move to it, stop the agent and run "
        f"`owl classes migrate {option}`."
    )


def _advice_for_model(namespace: str, cache: str) -> str:
    """The warning to give if the cached model still needs objects-v1, and otherwise "".

    This is for a robot of a fleet, which has no state file, only a copy of its manager's model.
    """
    old, new = (locations.state_file(namespace, fingerprint) for fingerprint in (_V1, _V2))
    if new.exists() or locations.model_cache(new).exists():
        return ""
    if model_cache.owner(Path(cache or locations.model_cache(old)).expanduser()) != _V1:
        return ""
    return (
        f"going on with the profile {OBJECTS_V1}, with which this robot's last model was learned. "
        f"After `owl classes migrate` on the manager, start it once with profile:={OBJECTS_V2}."
    )


def _fingerprint_of_profile(name: str) -> str:
    if name in RECIPES:
        return RECIPES[name].fingerprint
    return (
        manifest.fingerprint if (manifest := manifest_if_readable(Path(name).expanduser())) else ""
    )


def _fingerprint_of_state(path: Path) -> str:
    header = header_if_readable(path)
    return header.space.fingerprint if header else ""
