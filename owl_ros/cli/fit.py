"""`owl fit`: checks the options, and makes a profile from the user's data set."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Argument, Option

from owl_ros.cli.fit_report import report
from owl_ros.cli.options import Backbones, Device, Mode, Size
from owl_ros.cli.profiles import Innermost, describe
from owl_ros.cli.validation import choices
from owl_ros.errors import SettingError
from owl_ros.settings import ExtractorSettings
from owl_ros.terminal import note

if TYPE_CHECKING:
    from owl_ros.storage.profile import Profile

_DATASET_HELP = (
    "Frames mode: a folder of class folders, or of train, val and test folders of them. "
    "Objects mode: a data set with boxes, in COCO, VOC or YOLO format."
)


def fit(
    dataset: Annotated[Path, Argument(help=_DATASET_HELP)],
    out: Annotated[Path, Option(help="The folder to write the profile to.")],
    mode: Mode = "",
    backbones: Backbones = None,
    size: Size = None,
    base: Annotated[str, Option("--from", help="Add the classes to those of this profile.")] = "",
    innermost: Innermost = False,
    device: Device = "auto",
    seed: Annotated[int, Option(min=0, max=2**31, help="The random seed.")] = 0,
    anchors: Annotated[
        str, Option(help="Objects mode: class anchors from clip, bert or random. [default: clip]")
    ] = "",
    epochs: Annotated[
        int | None, Option(min=1, max=1000, help="Objects mode: training epochs. [default: 4]")
    ] = None,
    train_backbone: Annotated[
        bool, Option("--train-backbone", help="Objects mode: train the backbone too. Use a GPU.")
    ] = False,
    embedder: Annotated[
        bool, Option("--embedder", help="Objects mode: form classes with the built-in embedder.")
    ] = False,
    detector: Annotated[str, Option(help="Paper's learners: softmax, energy or evm.")] = "softmax",
    classifier: Annotated[str, Option(help="Paper's learners: linear or evm.")] = "linear",
    gate: Annotated[str, Option(help="Paper's learners' quality gate: svm5, svm1, none.")] = "svm5",
    true_positive_rate: Annotated[
        float,
        Option(help="Paper's learners: the share of known pictures that the detector passes."),
    ] = 0.95,
) -> None:
    """Make a profile that knows your own classes.

    In frames mode it lists the classes first. At the end it prints the accuracy on held-out
    pictures, and the pairs of classes that get confused.

    For the paper's learners, --classifier picks the known-class classifier, and --detector the
    novelty detector.
    """
    from owl_ros.storage.built_in import RECIPES

    ExtractorSettings.parse({"mode": mode or "frames", "device": device})
    if base:
        given: dict[str, object] = {"backbone": backbones, "size": size, "anchors": anchors}
        why = "--from keeps that profile's network"
        _refuse(why, **given, embedder=embedder, train_backbone=train_backbone)
    if base in RECIPES and RECIPES[base].is_detector:
        raise SettingError(
            "the built-in objects profile finds classes by name: give them with classes:=. "
            "To train a detector instead, use --mode objects without --from."
        )

    from owl_ros.learning.known.variant import Variant
    from owl_ros.pipeline.profiles import open_profile

    variant = Variant.checked(classifier, detector, gate, true_positive_rate)
    start = open_profile(base) if base else None
    if start and mode and mode != start.mode:
        raise SettingError(f"--mode is {mode}, but {base} is a profile for {start.mode}")
    if variant != Variant() and (mode == "objects" or (start and start.head_classes)):
        owner = f"{base} keeps" if base else "a detector has"
        raise SettingError(
            f"{owner} its own head: drop --detector, --classifier, --gate and --true-positive-rate"
        )
    if "objects" in (mode, start and start.mode):
        _refuse("this trains a detector on boxes", innermost=innermost)
        chosen = {"anchors": anchors, "epochs": epochs, "seed": seed}
        profile = _fit_detector(
            dataset, out, backbones or [], size, start, device, train_backbone, embedder, chosen
        )
        describe(profile)
    else:
        given = {"anchors": anchors, "epochs": epochs, "embedder": embedder}
        _refuse("this fits frames mode", **given, train_backbone=train_backbone)
        from owl_ros.training.fit import assess, fit

        profile = fit(dataset, out, backbones or (), size, start, device, seed, variant, innermost)
        describe(profile)
        report(profile, assess(profile, dataset, device, seed, innermost))
    note(f"Use it with profile:={out}")


def _fit_detector(
    dataset: Path,
    out: Path,
    backbones: list[str],
    size: int | None,
    base: "Profile | None",
    device: str,
    train_backbone: bool,
    embedder: bool,
    chosen: dict[str, Any],
) -> "Profile":
    """Trains a detector, or extends that of `base`. `chosen` holds `DetectorConfig` fields."""
    from owl_ros.training import hub
    from owl_ros.training.detector.config import DetectorConfig, Source
    from owl_ros.vision.objects.detectors.trained import TrainedSpec

    config = DetectorConfig(**{name: value for name, value in chosen.items() if value})
    choices("--anchors", [config.anchors], get_args(Source))
    if len(backbones) > 1:
        raise SettingError("a detector has one --backbone")
    if base and not isinstance(base.detector, TrainedSpec):
        raise SettingError(f"{base.folder} finds classes by name: give them with classes:=")
    hub.require_libraries("training a detector")

    from owl_ros.training.detector.fit import extend, fit

    if base:
        return extend(dataset, out, base, config, device)
    return fit(dataset, out, config, "".join(backbones), size, device, train_backbone, embedder)


def _refuse(why: str, **options: object) -> None:
    """Raises if one of these options was given."""
    if given := [name.replace("_", "-") for name, value in options.items() if value]:
        raise SettingError(f"{why}, so it takes no --{given[0]}")
