"""`owl embed` and `owl profile`: embed a data set, and build or describe a profile."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from owl_ros.cli.options import Backbones, Device, Json, Size
from owl_ros.errors import SettingError
from owl_ros.settings import ExtractorSettings
from owl_ros.terminal import console, note, warn

if TYPE_CHECKING:
    from owl_ros.storage.profile import Profile

app = Typer(help="Build or describe a profile.", no_args_is_help=True, rich_markup_mode=None)

_DATASET_HELP = "A folder of class folders, or of train, val and test folders of them."
_BUILT_IN_HELP = "frames, objects, objects-siglip, objects-v1, or masks for the masks' network."
_SHOWN = 8  # Class names that a description lists

Innermost = Annotated[
    bool,
    Option("--innermost", help="Take the innermost folders as the classes, not the top ones."),
]


def embed(
    dataset: Annotated[Path, Argument(help=_DATASET_HELP)],
    out: Annotated[Path, Option(help="The .npz to write: features, label, split and path.")],
    backbones: Backbones = None,
    size: Size = None,
    profile: Annotated[str, Option(help="Use this profile's network, which needs no torch.")] = "",
    innermost: Innermost = False,
    device: Device = "auto",
) -> None:
    """Compute the embeddings of a data set's pictures, and save them."""
    ExtractorSettings.parse({"device": device})
    base = embedding_profile(profile, backbones or (), size)

    from owl_ros.sources.dataset import read_dataset
    from owl_ros.training.datasets import embed_dataset

    splits = read_dataset(dataset, warn, innermost)
    rows, width = embed_dataset(dataset, splits, out, backbones or (), size, base, device)
    note(f"Wrote {rows} embeddings of {width} numbers to {out}")


def embedding_profile(name: str, backbones: Sequence[str], size: int | None) -> "Profile | None":
    """The frames profile that `--profile` names, or None if backbones are to be used instead."""
    if name and (backbones or size):
        raise SettingError("--profile names the network, so it takes no --backbone or --size")

    from owl_ros.pipeline.profiles import open_profile

    profile = open_profile(name) if name else None
    if profile and profile.mode != "frames":
        raise SettingError(f"{name} is a profile for objects mode, and embeds no whole pictures")
    return profile


@app.command()
def build(
    name: Annotated[str, Argument(help=_BUILT_IN_HELP)],
    out: Annotated[
        Path | None, Option(help="Write it here, to copy to a robot. [default: in $ROS_HOME]")
    ] = None,
) -> None:
    """Download a built-in profile's weights, and export them to ONNX."""
    from owl_ros.pipeline.profiles import build_profile

    note(f"The profile is in {build_profile(name, out)}")


@app.command()
def info(
    name: Annotated[str, Argument(help="A profile's folder or built-in name.")],
    as_json: Json = False,
) -> None:
    """Check a profile, and describe it."""
    from owl_ros.pipeline.profiles import open_profile

    profile = open_profile(name)
    if as_json:
        print(json.dumps(_facts(profile)))
    else:
        describe(profile)


def _facts(profile: "Profile") -> dict[str, Any]:
    """A profile as `owl profile info --json` prints it."""
    examples = profile.examples
    return {
        "folder": str(profile.folder),
        "mode": profile.mode,
        "network": profile.space,
        "fingerprint": profile.fingerprint,
        "width": profile.width,
        "anchors": profile.detector
        and profile.detector.model_dump().get("trained", {}).get("anchors"),
        "classes": list(examples.names),
        "examples": {
            "training": len(examples.train),
            "validation known": int(examples.val.of(examples.names).sum()),
            "validation unknown": int((~examples.val.of(examples.names)).sum()),
        },
        "learners": {name: dict(profile.calibrations[name].constants) for name in profile.learners},
    }


def describe(profile: "Profile") -> None:
    """Prints a summary of a profile."""
    facts = _facts(profile)
    names = facts["classes"]
    rows = {key: facts[key] for key in ("folder", "mode", "network", "fingerprint", "width")}
    rows["classes"] = f"{len(names)}: {', '.join(names[:_SHOWN])}{', ...' * (len(names) > _SHOWN)}"
    if facts["anchors"]:
        rows["anchors"] = facts["anchors"]
    else:
        rows["examples"] = ", ".join(f"{n} {part}" for part, n in facts["examples"].items())
    for learner, constants in facts["learners"].items():
        rows[learner] = ", ".join(f"{name} {value:.3g}" for name, value in constants.items())
    for key, value in rows.items():
        console().print(f"{key:12} {value}")
