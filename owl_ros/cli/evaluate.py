"""`owl evaluate`: the command, and its frames mode. `evaluate_objects.py` has objects mode."""

import json
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from rich.table import Table
from typer import Argument, Context, Option

from owl_ros.cli.evaluate_objects import evaluate_objects
from owl_ros.cli.options import Assignments, Backbones, Classes, Device, Json, Mode, Size
from owl_ros.cli.validation import choices, node_values, require
from owl_ros.errors import DataError, SettingError
from owl_ros.settings import ExtractorSettings
from owl_ros.terminal import console, note, warn

if TYPE_CHECKING:
    from owl_ros.evaluation.experiment import Row

_LEVELS = ("U5", "U10", "U25", "U50")
# The parameters of `evaluate` that objects mode refuses
_FRAMES_ONLY = (
    "learner detector classifier gate true_positive_rate management protocol seeds images "
    "backbones size"
)
_MANAGEMENT_HELP = (
    "How residuals become classes. managed: by the learner's rules. first, second: every cluster "
    "of that FINCH partition. none: never. labels: by their true labels. [default: managed]"
)
_Names = list[str] | None


def evaluate(
    source: Annotated[
        Path,
        Argument(
            metavar="DATASET|FILE.npz",
            help="Class folders, or a file from `owl embed`. Objects mode: COCO, VOC or YOLO.",
        ),
    ],
    context: Context,
    settings: Assignments = None,
    mode: Mode = "",
    classes: Classes = None,
    split: Annotated[str, Option(help="Objects mode: the split. [default: test, or val]")] = "",
    learner: Annotated[_Names, Option(help="A learner to compare. [default: all eight]")] = None,
    detector: Annotated[
        _Names, Option(help="The novelty detector: softmax, energy or evm. [default: softmax]")
    ] = None,
    classifier: Annotated[
        _Names, Option(help="The known-class classifier: linear or evm. [default: linear]")
    ] = None,
    gate: Annotated[_Names, Option(help="Quality gate: svm5, svm1, none. [default: svm5]")] = None,
    true_positive_rate: Annotated[
        list[float] | None,
        Option(help="The share of known pictures that the detector passes. [default: 0.95]"),
    ] = None,
    management: Annotated[_Names, Option(help=_MANAGEMENT_HELP)] = None,
    protocol: Annotated[_Names, Option(help="U5, U10, U25 or U50. [default: all]")] = None,
    seeds: Annotated[int, Option(min=1, max=100, help="Random streams for each protocol.")] = 5,
    out: Annotated[Path, Option(help="The report's folder.")] = Path("owl-report"),
    images: Annotated[
        Path | None, Option(help="The data set that an .npz was made from, for its pictures.")
    ] = None,
    backbones: Backbones = None,
    size: Size = None,
    profile: Annotated[str, Option(help="Embed with this profile's network.")] = "",
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Compare learners on a data set, or score objects mode against ground-truth boxes.

    In frames mode, the pictures are streamed by the TOWL paper's protocols. Repeat --learner,
    --detector, --classifier, --gate, --true-positive-rate, --management or --protocol to try each
    combination.
    """
    if profile and not mode:
        from owl_ros.pipeline.profiles import open_profile

        mode = open_profile(profile).mode
    if ExtractorSettings.parse({"mode": mode or "frames"}).mode == "objects":
        _refuse(context, _FRAMES_ONLY.split(), "frames")
        values = node_values(settings, mode=mode, classes=classes, profile=profile, device=device)
        evaluate_objects(source, split, values, out, as_json)
        return
    _refuse(context, ("settings", "classes", "split"), "objects")

    from owl_ros.evaluation.experiment import KNOWN_ONLY, compare, draw_streams
    from owl_ros.evaluation.methods import ManagementName, combinations
    from owl_ros.evaluation.splits import read_splits
    from owl_ros.learning.known.variant import Variant
    from owl_ros.learning.learners import LEARNERS

    default = Variant()
    variants: Any = product(
        classifier or [default.classifier],
        detector or [default.detector],
        gate or [default.gate],
        true_positive_rate or [default.true_positive_rate],
    )
    methods = combinations(
        choices("--learner", learner or list(LEARNERS), list(LEARNERS)),
        [Variant.checked(*variant) for variant in variants],
        choices("--management", management or ["managed"], get_args(ManagementName)),
    )
    levels = choices("--protocol", protocol or _LEVELS, _LEVELS)
    ExtractorSettings.parse({"device": device})
    require("jinja2", "matplotlib")
    if not source.exists():
        raise DataError(f"{source} does not exist")
    if images and not images.is_dir():
        raise DataError(f"--images {images} is not a folder")

    features = source
    if source.is_dir():
        features, images = out / "features.npz", source
        _embed(source, features, backbones or (), size, profile, device)
    elif backbones or size or profile:
        raise SettingError(f"{source} is embedded already: drop --backbone, --size and --profile")

    notes: list[str] = []

    def add_note(text: str) -> None:
        if text not in notes:
            notes.append(text)
            warn(text)

    splits = read_splits(features, add_note)
    streams = draw_streams(splits, [*levels, KNOWN_ONLY], seeds, add_note)
    out.mkdir(parents=True, exist_ok=True)
    rows = compare(splits, methods, streams)

    from owl_ros.evaluation.report import report

    results = json.dumps({"notes": notes, "methods": [row.as_json() for row in rows]})
    (out / "results.json").write_text(results + "\n")
    page = report(source.resolve().name, splits, rows, notes, images)
    (out / "report.html").write_text(page, "utf-8", errors="replace")
    if as_json:
        print(results)
    else:
        _print(rows)
    note(f"The report is in {out / 'report.html'}")


def _refuse(context: Context, names: Sequence[str], mode: str) -> None:
    """Raises if one of these parameters, which only `mode` takes, was given."""
    for parameter in context.command.params:
        unset = (parameter.default, ())
        if parameter.name in names and context.params[parameter.name] not in unset:
            raise SettingError(f"{parameter.opts[0]} can be given only with --mode {mode}")


def _embed(
    dataset: Path, out: Path, backbones: Sequence[str], size: int | None, profile: str, device: str
) -> None:
    """Embeds the pictures that the protocols need, and saves them to `out`."""
    from owl_ros.cli.profiles import embedding_profile
    from owl_ros.evaluation.protocol import needed_pictures
    from owl_ros.sources.dataset import read_dataset
    from owl_ros.training.datasets import embed_dataset

    base = embedding_profile(profile, backbones, size)
    splits = needed_pictures(read_dataset(dataset, warn))
    embed_dataset(dataset, splits, out, backbones, size, base, device)
    note(f"To skip the embedding next time: owl evaluate {out} --images {dataset}")


def _print(rows: Sequence["Row"]) -> None:
    """Prints the table of results, with the controls dimmed."""
    from owl_ros.evaluation.summary import LEGEND, summary

    header, *lines = summary(rows)
    table = Table(*header, box=None, pad_edge=False)
    for row, line in zip(rows, lines, strict=True):
        table.add_row(*line, style="dim" if row.is_control else None)
    terminal = console()
    terminal.width = 1000  # A narrow terminal would otherwise cut the figures short.
    terminal.print(table)
    terminal.print(LEGEND, style="dim")
