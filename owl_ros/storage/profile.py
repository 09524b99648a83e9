"""Loads and saves a profile: a folder of ONNX graphs, known classes and calibrated constants."""

import hashlib
import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny

from owl_ros.arrays import Arrays
from owl_ros.documents import Limit, read_arrays, read_json
from owl_ros.errors import ProfileError, describe
from owl_ros.learning.discovery.quality_gate import QualityGate
from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import LEARNERS, Calibration, Learner, learner_type
from owl_ros.storage.known_classes import DetectorClasses, KnownClasses, OpenVocabularyClasses
from owl_ros.vision.objects.detectors import parse_detector
from owl_ros.vision.objects.detectors.base import DetectorSpec
from owl_ros.vision.objects.embedders.base import Embedder
from owl_ros.vision.runtime import reference
from owl_ros.vision.runtime.backbone import Backbone, describe_space, fingerprint

FORMAT = 2  # The newest that this version reads
# A profile is saved as format 1 if it has no detector, or one with only these fields.
_FORMAT_1_DETECTOR = {"text", "trained", "min_objectness"}
MANIFEST = "profile.json"
_LIMIT = Limit(8, 100_000)  # Of the manifest, for 30,000 class names
_EXAMPLES = "examples.npz"


class LearnerEntry(BaseModel):
    """The readable part of a learner's calibration. Its arrays are in LEARNER.npz."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    constants: dict[str, float]
    gate: QualityGate = QualityGate()
    variant: Variant = Variant()

    def calibration(self, arrays: Arrays) -> Calibration:
        return Calibration(self.constants, self.gate, arrays, self.variant)


class Manifest(BaseModel):
    """The content of profile.json. `Profile` describes the fields that the two share.

    Attributes:
        sha256: The checksum of every other file, by name.
        classes: The names of the known classes, in the order of their ids.
    """

    model_config = ConfigDict(extra="forbid")

    format: Literal[1, 2]
    mode: Literal["frames", "objects"]
    fingerprint: str
    backbones: list[Backbone] = Field(min_length=1)
    detector: Annotated[SerializeAsAny[DetectorSpec] | None, BeforeValidator(parse_detector)] = None
    learners: dict[str, LearnerEntry] = Field(min_length=1)
    sha256: dict[str, str]
    head_classes: int
    classes: list[str] = Field(min_length=1)


@dataclass(frozen=True, eq=False)
class Profile:
    """The networks, known classes and calibrations that an agent runs with. It never changes.

    Attributes:
        backbones: The networks that run on the whole frame.
        examples: The names of the known classes, and their training and validation embeddings.
        calibrations: One for each learner that it supports, by name.
        head_classes: How many of the classes, from the first, the graph's own head scores.
        detector: How boxes are found, in objects mode. None in frames mode.
    """

    folder: Path
    backbones: Sequence[Backbone]
    examples: Examples
    calibrations: Mapping[str, Calibration]
    head_classes: int = 0
    detector: DetectorSpec | None = None

    @property
    def mode(self) -> Literal["frames", "objects"]:
        return "objects" if self.detector else "frames"

    @cached_property
    def known(self) -> KnownClasses:
        """The rules for its known classes, which depend on the kind of detector."""
        if not self.detector:
            return KnownClasses(self.examples)
        if text := self.detector.text_encoder(self.folder):
            return OpenVocabularyClasses(self.examples, text)
        return DetectorClasses(self.examples)

    @property
    def embedder(self) -> Embedder | None:
        """The network that embeds objects' crops, if there is one besides the detector."""
        return self.detector.embedder if self.detector else None

    @property
    def min_score(self) -> float:
        """The default of the `min_score` setting if the scores are probabilities, and else 0."""
        return self.detector.min_score if self.detector else 0.0

    @property
    def embedding_networks(self) -> Sequence[Backbone]:
        """The networks whose embeddings classes are learned from. They decide the fingerprint."""
        return [self.embedder] if self.embedder else self.backbones

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.embedding_networks)

    @property
    def space(self) -> str:
        """The embedding networks in words, for messages."""
        return describe_space(self.embedding_networks)

    @property
    def networks(self) -> str:
        """All networks that run on the camera's frames, in words."""
        return describe_space([*self.backbones, *filter(None, [self.embedder])])

    @property
    def width(self) -> int:
        """The number of dimensions of an embedding."""
        return sum(backbone.width for backbone in self.embedding_networks)

    @property
    def learners(self) -> list[str]:
        """The names of the learners that it supports, the default first."""
        return [name for name in LEARNERS if name in self.calibrations]

    @property
    def presets(self) -> dict[str, Backbone]:
        """The detector's backbone for each `quality`, if it has any. All share one space."""
        return self.detector.variants(self.backbones[0]) if self.detector else {}

    def at_quality(self, quality: str) -> "Profile":
        """The profile as an extractor starts it for this `quality` setting."""
        preset = self.presets.get("balanced" if quality == "auto" else quality)
        return replace(self, backbones=[preset]) if preset else self

    def learner(self, name: str = "") -> Learner:
        """The named learner, or the default one, with this profile's calibration."""
        chosen = learner_type(name or self.learners[0])
        if chosen.name not in self.calibrations:
            message = f"the profile {self.folder} supports {', '.join(self.learners)}, not {name}."
            if self.mode == "frames":
                message += f" {name} needs examples of every class, as in a profile from `owl fit`."
            raise ProfileError(message)
        return chosen.load(self.examples, self.calibrations[chosen.name])

    def save(self) -> None:
        """Writes everything but the graphs and the words, which must already be in the folder."""
        train, val = self.examples.train, self.examples.val
        rows = {"train_x": train.x, "train_y": train.y, "val_x": val.x, "val_y": val.y}
        archives: dict[str, dict] = {
            _EXAMPLES: {"names": np.array(self.examples.names), **rows},
            **{f"{name}.npz": dict(c.arrays) for name, c in self.calibrations.items()},
        }
        for name, arrays in archives.items():
            np.savez(self.folder / name, **arrays)
        networks = [*self.backbones, *filter(None, [self.embedder])]
        networks += [self.detector.namer.image] if self.detector and self.detector.namer else []
        oblong = [backbone for backbone in self.presets.values() if backbone.short_side]
        reference.Reference.compute(self.folder, networks, oblong).save(self.folder)
        files = [*(name for b in self.backbones for name in b.files), *archives, reference.FILE]
        files += self.detector.files if self.detector else []
        fields = self.detector.model_dump(exclude_none=True) if self.detector else {}
        manifest = Manifest(
            format=1 if fields.keys() <= _FORMAT_1_DETECTOR else 2,
            mode=self.mode,
            fingerprint=self.fingerprint,
            backbones=list(self.backbones),
            detector=self.detector,
            learners={
                name: LearnerEntry(constants=dict(c.constants), gate=c.gate, variant=c.variant)
                for name, c in self.calibrations.items()
            },
            sha256={name: sha256(self.folder / name) for name in files},
            head_classes=self.head_classes,
            classes=list(self.examples.names),
        )
        rate = {"learners": {"__all__": {"variant": {"true_positive_rate"}}}}  # Not in the format
        text = manifest.model_dump_json(indent=1, exclude_none=True, exclude=rate)
        (self.folder / MANIFEST).write_text(text + "\n", "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Profile":
        """Reads a profile and verifies its checksums. Raises ProfileError if it is damaged."""
        if not (folder / MANIFEST).is_file():
            raise ProfileError(f"{folder} is not a profile: it has no {MANIFEST}")
        try:
            return cls._load(folder, _read_manifest(folder))
        except (OSError, ValueError, KeyError) as error:
            raise ProfileError(
                f"the profile {folder} is damaged: {describe(error)}. "
                "Copy or make it again. It was not changed."
            ) from None

    @classmethod
    def _load(cls, folder: Path, manifest: Manifest) -> "Profile":
        def arrays(name: str) -> Arrays:
            return read_arrays(folder / name)

        learners = {name: c for name, c in manifest.learners.items() if name in LEARNERS}
        needed = [name for backbone in manifest.backbones for name in backbone.files]
        needed += manifest.detector.files if manifest.detector else []
        needed += [_EXAMPLES, reference.FILE, *(f"{name}.npz" for name in learners)]
        for name in dict.fromkeys(needed):  # The embedder may share the namer's graph.
            if not (folder / name).is_file():
                raise ValueError(f"{name} is missing")
            if sha256(folder / name) != manifest.sha256.get(name):
                raise ValueError(f"{name} does not match its checksum in {MANIFEST}")
        embedder = manifest.detector and manifest.detector.embedder
        if manifest.fingerprint != fingerprint([embedder] if embedder else manifest.backbones):
            raise ValueError(f"the backbones in {MANIFEST} do not match its fingerprint")
        if not learners:
            raise ValueError(f"it has none of the learners {', '.join(LEARNERS)}")
        for name, entry in learners.items():
            given = set(entry.constants) - set(LEARNERS[name].optional_constants)
            if given != set(LEARNERS[name].constants):
                raise ValueError(f"{name} needs the constants {LEARNERS[name].constants}")

        rows = arrays(_EXAMPLES)
        train, val = (Labelled(rows[f"{part}_x"], rows[f"{part}_y"]) for part in ("train", "val"))
        if manifest.classes != rows["names"].tolist():
            raise ValueError(f"the classes in {MANIFEST} are not those that it was fitted on")
        examples, head = Examples(tuple(manifest.classes), train, val), manifest.head_classes
        calibrations = {n: entry.calibration(arrays(f"{n}.npz")) for n, entry in learners.items()}
        return cls(folder, manifest.backbones, examples, calibrations, head, manifest.detector)


def manifest_if_readable(folder: Path) -> Manifest | None:
    """A profile's manifest, without checking its files. None if it cannot be read."""
    try:
        return _read_manifest(folder)
    except (OSError, ValueError):
        return None


def _read_manifest(folder: Path) -> Manifest:
    try:
        content = read_json(folder / MANIFEST, _LIMIT)
    except ValueError as error:
        raise ValueError(f"{MANIFEST} is not JSON within the limits: {error}") from None
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise ProfileError(
            f"the profile {folder} has format {version}, which is newer than this owl_ros reads "
            f"({FORMAT}). Upgrade owl_ros. The profile was not changed."
        )
    return Manifest.model_validate(content)


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def replacing(out: Path, own_files: Collection[str] = ()) -> Iterator[Path]:
    """Yields an empty folder that replaces `out` if the block succeeds.

    Until then `out` is untouched. It must be absent, empty, or a profile with no other files in it.
    `own_files` names the files that may be replaced in a folder that is not a profile.
    """
    out = out.resolve()
    _refuse_foreign_files(out, own_files)
    new, old = (out.with_name(f".{out.name}.{os.getpid()}.{tag}") for tag in ("new", "old"))
    try:
        new.mkdir(parents=True)
        yield new
        if out.exists():
            out.rename(old)
        new.rename(out)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(new, ignore_errors=True)


def _refuse_foreign_files(out: Path, own_files: Collection[str]) -> None:
    """Raises ProfileError if replacing `out` would delete anything but a profile or `own_files`."""
    if not out.exists():
        return
    manifest = manifest_if_readable(out)
    own = {MANIFEST, *manifest.sha256} if manifest else set(own_files)
    foreign = sorted({f.name for f in out.iterdir()} - own) if out.is_dir() else [out.name]
    if foreign:
        raise ProfileError(
            f"{out} is in the way: {foreign[0]} is not part of a readable profile. "
            "Remove it, or choose another folder. Nothing was changed."
        )
