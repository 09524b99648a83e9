"""Every setting, declared once.

ROS parameters, launch arguments, config/agent.yaml and docs/parameters.md all come from here.
A name means the same in every node that has it.
"""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from owl_ros.errors import SettingError

S = TypeVar("S", bound="Settings")

REPLAY_TOPIC = ("replay/image",)  # The image_topic of a source for which none is named


def _split(value: Any) -> Any:
    if isinstance(value, str):
        names = (name.strip(" '\"") for name in value.strip("[]").split(","))
        return list(dict.fromkeys(filter(None, names)))
    return value


def _spelled(value: Any) -> Any:
    """For a switch that also takes `auto`."""
    return str(value).lower() if isinstance(value, (bool, str)) else value


def _ros_name(name: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII):
        raise ValueError("a ROS name has letters, digits and _ between slashes, and no digit first")
    return name


def parse_min_score(text: str) -> dict[str, float]:
    """`0.5,person=0.3` as a score for each name. The general one has the empty name."""
    scores = {}
    for entry in _split(text):
        name, _, number = entry.replace(":", "=").rpartition("=")
        try:
            scores[name.strip(" =")] = score = float(number)
        except ValueError:
            score = -1
        if not 0 <= score <= 1:
            raise ValueError("it should be a score from 0 to 1, or a list like 0.5,person=0.3")
    return scores


def _min_score(value: Any) -> str:
    text = ",".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
    parse_min_score(text)
    return text


Namespace = Annotated[str, AfterValidator(lambda n: n if n in ("", "/") else _ros_name(n))]
Names = Annotated[tuple[str, ...], BeforeValidator(_split)]  # A list, or one text with commas
Topics = Annotated[tuple[Annotated[str, AfterValidator(_ros_name)], ...], BeforeValidator(_split)]


def setting(default: Any, description: str, *, live: bool = False, **limits: Any) -> Any:
    """A `live` setting can be changed on a running node."""
    return Field(default, description=description, json_schema_extra={"live": live}, **limits)


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def parse(cls: type[S], values: Mapping[str, Any]) -> S:
        """The settings with these values. Anything wrong is refused by name."""
        refuse_unknown(values, cls.model_fields)
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            first = error.errors()[0]
            why = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            raise SettingError(f"{first['loc'][0]} cannot be {first['input']!r}: {why}") from None

    @classmethod
    def pick(cls: type[S], values: Mapping[str, Any]) -> S:
        """As `parse`, but passes over the settings of the other nodes."""
        refuse_unknown(values, ARGUMENTS)
        return cls.parse({name: values[name] for name in cls.model_fields if name in values})

    @classmethod
    def is_live(cls, name: str) -> bool:
        return cls.model_fields[name].json_schema_extra == {"live": True}

    @classmethod
    def default_text(cls, name: str) -> str:
        """The default as it would be typed after `name:=`."""
        default = cls.model_fields[name].default
        if isinstance(default, tuple):
            return ",".join(default)
        return str(default).lower() if isinstance(default, bool) else str(default)

    @classmethod
    def allowed(cls, name: str) -> str:
        """The values that a setting takes, in words."""
        field = cls.model_fields[name]
        if get_origin(field.annotation) is Literal:
            return ", ".join(filter(None, get_args(field.annotation)))
        limits = {k: getattr(m, k) for m in field.metadata for k in ("ge", "le") if hasattr(m, k)}
        if limits:
            return f"{limits['ge']} to {limits['le']}"
        return {bool: "true, false", str: "text"}.get(type(field.default), "names")


def refuse_unknown(names: Iterable[str], declared: Iterable[str]) -> None:
    declared = list(declared)
    for name in names:
        if name not in declared:
            close = difflib.get_close_matches(name, declared, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(declared)}."
            raise SettingError(f"there is no setting called {name!r}. {hint}")


BY_NAME_ONLY = ("classes", "vocabulary")
OBJECTS_ONLY = (*BY_NAME_ONLY, "min_objectness", "min_score", "keep_frames")
PAPER_ONLY = ("cluster_at", "min_clusters", "min_cluster_size", "quality_gate")


class DiscoverySettings(Settings):
    """The novelty manager's. The first three default to the paper's ψ, γ and ρ."""

    cluster_at: int = setting(
        250,
        "Paper's learners: residuals that must be waiting to be clustered.",
        live=True,
        ge=2,
        le=10000,
    )
    min_clusters: int = setting(
        4, "Paper's learners: clusters needed before any becomes a class.", live=True, ge=1, le=1000
    )
    min_cluster_size: int = setting(
        20, "Paper's learners: sightings that a cluster needs.", live=True, ge=2, le=10000
    )
    quality_gate: bool = setting(
        True, "Paper's learners: refuse clusters wide enough to mix several things.", live=True
    )
    residual_capacity: int = setting(
        1000, "Unknown sightings kept. The oldest go first.", live=True, ge=20, le=10000
    )
    learn_every: int = setting(
        25, "Regions labelled between two rounds of learning.", live=True, ge=1, le=100000
    )
    max_classes: int = setting(
        1000, "Discovered classes kept. The least seen retires to make room.", ge=1, le=10000
    )
    learning: bool = setting(True, "Keep unknown sightings and form classes.", live=True)


class NodeSettings(Settings):
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager.")


class ProfileSettings(NodeSettings):
    mode: Literal["frames", "objects"] = setting(
        "frames", "What is labelled: each frame as a whole, or each object. A profile implies it."
    )
    profile: str = setting("", "A profile's folder, or a built-in's name. Empty: the mode's own.")

    @property
    def profile_name(self) -> str:
        return self.profile or self.mode


class _Cameras(Settings):
    image_topic: Topics = setting(
        ("/camera/image_raw",),
        "One or more camera topics, raw or compressed. With source, the topics to replay.",
        min_length=1,
    )


class DepthSettings(_Cameras):
    depth_topic: Topics = setting(
        (), "For each camera, its aligned depth images. Without them, labels have no position."
    )
    camera_info_topic: Topics = setting(
        (), "For each camera, its calibration. Empty: camera_info beside the image topic."
    )

    def depth_topics(self) -> list[tuple[str, str]]:
        """Each camera's depth and calibration, or nothing."""
        if self.camera_info_topic and not self.depth_topic:
            raise SettingError("camera_info_topic is of use only with a depth_topic")
        for name in ("depth_topic", "camera_info_topic"):
            if (count := len(getattr(self, name))) not in (0, len(self.image_topic)):
                raise SettingError(
                    f"{name} names {count} topics for {len(self.image_topic)} in image_topic. "
                    "Give one for each, in the same order."
                )
        images = (PurePosixPath(topic.removesuffix("/compressed")) for topic in self.image_topic)
        infos = self.camera_info_topic or [str(i.with_name("camera_info")) for i in images]
        return list(zip(self.depth_topic, infos, strict=False))


class _Classes(Settings):
    classes: Names = setting(
        (), "objects: the known classes at the start, in English. Empty: the profile's."
    )


class _Vocabulary(Settings):
    vocabulary: str = setting(
        "", "objects: a text file of the names to suggest, one on each line. Empty: built in."
    )


class _Pictures(Settings):
    thumbnails: bool = setting(
        True, "Keep small pictures of what is learned. False erases all pictures in the state file."
    )
    keep_frames: int = setting(
        0, "objects: whole frames of new things to keep, for training a detector. 0: add none.",
        ge=0, le=500,
    )  # fmt: skip


class _Learner(Settings):
    learner: str = setting(
        "", "adaptive, fevm, lc-evm, ncm, nno, gmm, cbcl or scail. Empty: adaptive."
    )


class _NeverLearn(Settings):
    never_learn: Names = setting(
        ("person",), "Classes whose sightings, and lookalikes, are never stored.", live=True
    )


class _ManagerNamespace(Settings):
    manager_namespace: Namespace = setting("", "The manager's namespace. Empty: this agent's own.")

    def at_manager(self, topic: str) -> str:
        return (
            str(PurePosixPath("/", self.manager_namespace, topic))
            if self.manager_namespace
            else topic
        )


class _Robot(Settings):
    robot: str = setting("", "This robot's name in labels and events. Empty: the namespace.")


class _LockStep(Settings):
    lock_step: bool = setting(
        False, "Send each frame only when the last is labelled and learned from, so none is lost."
    )


class ExtractorSettings(_Vocabulary, _Pictures, _LockStep, _Robot, DepthSettings, ProfileSettings):
    device: Literal["auto", "tensorrt", "cuda", "cpu"] = setting(
        "auto", "Where the network runs. auto takes the fastest that works; a named one must work."
    )
    precision: Literal["auto", "fp16", "fp32"] = setting(
        "auto", "auto is fp16 on a GPU. fp16 steps down to fp32 if its embeddings differ."
    )
    batch: int = setting(
        0, "Cameras in one pass of the network. 0: up to 8 on a GPU, and 1 on a CPU.", ge=0, le=64
    )
    key_frames: Annotated[Literal["auto", "true", "false"], BeforeValidator(_spelled)] = setting(
        "auto",
        "Run the network on key frames, and carry its results between. auto: unless in lock step.",
        live=True,
    )
    key_interval: float = setting(
        0.0, "Least seconds between key frames. 0: none; in lock step 0.1, or for objects 0.5.",
        live=True, ge=0.0, le=60.0,
    )  # fmt: skip
    still_interval: float = setting(
        0.0, "Seconds between key frames while nothing changes. 0: 1.5, or for objects 10.",
        live=True, ge=0.0, le=3600.0,
    )  # fmt: skip
    threads: int = setting(
        0, "Inference threads. 0: one for each allowed core, up to 8.", ge=0, le=256
    )
    image_reliability: Literal["best_effort", "reliable"] = setting(
        "best_effort", "QoS of the image subscriptions. best_effort hears every kind of camera."
    )
    image_durability: Literal["volatile", "transient_local"] = setting(
        "volatile", "QoS of the image subscriptions."
    )
    track_similarity: float = setting(
        0.83, "Likeness to the last frame above which a track goes on. 1: every frame is alone.",
        live=True, ge=0.0, le=1.0,
    )  # fmt: skip
    min_sharpness: float = setting(
        0.38, "Blurrier frames, and black or blown-out ones, are not learned from. 0: all are.",
        live=True, ge=0.0, le=1.0,
    )  # fmt: skip
    min_objectness: float = setting(
        0.0, "objects: the raw score that a box of no known class needs. 0: min_score decides.",
        live=True, ge=0.0, le=1.0,
    )  # fmt: skip
    depth_tolerance: float = setting(
        0.05, "Seconds by which a depth image's stamp may differ from the colour image's.",
        live=True, ge=0.0, le=10.0,
    )  # fmt: skip
    pause_file: str = setting(
        "", "Exists while all work is paused, so that a pause lasts. Empty: by the state."
    )


class ClassifierSettings(
    _NeverLearn, _Robot, _ManagerNamespace, _Learner, _Classes, _Cameras, ProfileSettings
):
    known_threshold: float = setting(
        0.0, "The network's raw score that a known verdict needs. 0: the profile's choice.",
        live=True, ge=0.0, le=1.0,
    )  # fmt: skip
    min_score: Annotated[str, BeforeValidator(_min_score)] = setting(
        "",
        "objects: the score that a label needs, as 0.5 or 0.5,person=0.3. Empty: the profile's.",
        live=True,
    )
    model_cache: str = setting(
        "", "Where the newest model is kept for a start without the manager. Empty: by the state."
    )


class ManagerSettings(
    DiscoverySettings,
    _NeverLearn,
    _LockStep,
    _Vocabulary,
    _Pictures,
    _Learner,
    _Classes,
    ProfileSettings,
):
    state: str = setting(
        "", "The state file. Empty: under $ROS_HOME/owl_ros/, by namespace and fingerprint."
    )


class ReplaySettings(_LockStep, _ManagerNamespace, DepthSettings, NodeSettings):
    source: str = setting("", "A bag, video or folder to replay in place of a camera.")
    rate: float = setting(1.0, "Replay speed. 1 is real time.", live=True, ge=0.001, le=10000.0)
    loop: bool = setting(False, "Start the source again when it ends.", live=True)
    protocol: Literal["", "U5", "U10", "U25", "U50"] = setting(
        "", "Stream the source's class folders as the paper does, in lock step."
    )
    seed: int = setting(0, "Picks the protocol's classes, images and order.", ge=0, le=2**31 - 1)


class ConsoleSettings(_ManagerNamespace, _Cameras, NodeSettings):
    console_host: str = setting(
        "127.0.0.1", "The address that the console listens on. Any but loopback needs a token."
    )
    console_port: int = setting(8377, "The console's port. 0: any free one.", ge=0, le=65535)
    console_token: str = setting(
        "", "What a browser must give, of 12 characters or more. Empty: $OWL_CONSOLE_TOKEN."
    )


class LaunchSettings(Settings):
    """Which nodes start, and how. These are not parameters of any node."""

    namespace: Namespace = setting("owl", "The namespace of the agent's nodes and topics.")
    role: Literal["all", "robot", "manager"] = setting(
        "all", "robot runs no manager; manager runs nothing else."
    )
    console: bool = setting(False, "Serve the operator's web page.")
    params_file: str = setting("", "A YAML file of parameters. Arguments override it.")
    use_sim_time: bool = setting(False, "Follow /clock. With source, replay publishes it.")
    use_composition: bool = setting(False, "Run all nodes in one process.")
    log_level: Literal["debug", "info", "warn", "error", "fatal"] = setting(
        "info", "The nodes' log level."
    )


NODES: dict[str, type[NodeSettings]] = {
    "extractor": ExtractorSettings,
    "classifier": ClassifierSettings,
    "manager": ManagerSettings,
    "replay": ReplaySettings,
    "console": ConsoleSettings,
}

# For each name, a class that declares it.
PARAMETERS: dict[str, type[Settings]] = {n: c for c in NODES.values() for n in c.model_fields}
ARGUMENTS: dict[str, type[Settings]] = {
    **dict.fromkeys(LaunchSettings.model_fields, LaunchSettings),
    **PARAMETERS,
}
