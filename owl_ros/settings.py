"""Declares every setting once, with its default, limits and description.

The ROS parameters, the launch arguments, config/agent.yaml and docs/parameters.md all come from
here. Each node has one class. A setting that several nodes have is declared in a base class that
they share, so that its name means the same in all of them.
"""

import re
from pathlib import PurePosixPath
from typing import Literal

from owl_ros.errors import SettingError
from owl_ros.settings_base import AutoSwitch, MinScore, Names, Namespace, Settings, Topics, setting

REPLAY_TOPIC = ("replay/image",)  # The default image_topic when a source is replayed

_TRANSPORT = re.compile("/(compressed|zstd)$")  # Ends an image topic that is not raw

# Settings that are refused where they would have no effect. They need, in this order: a profile
# that finds classes by name, objects mode, and one of the paper's learners.
BY_NAME_ONLY = ("classes", "vocabulary")
OBJECTS_ONLY = (
    *BY_NAME_ONLY,
    "min_objectness",
    "min_score",
    "keep_frames",
    "masks",
    "map_frame",
    "map_id",
)
PAPER_ONLY = ("cluster_at", "min_clusters", "min_cluster_size", "quality_gate")


class DiscoverySettings(Settings):
    """How residuals become classes. The first three default to the TOWL paper's ψ, γ and ρ."""

    cluster_at: int = setting(
        250, "Paper's learners only: cluster once this many residuals are waiting.",
        live=True, ge=2, le=10000,
    )  # fmt: skip
    min_clusters: int = setting(
        4, "Paper's learners only: with fewer clusters than this, none becomes a class.",
        live=True, ge=1, le=1000,
    )  # fmt: skip
    min_cluster_size: int = setting(
        20, "Paper's learners only: the sightings that a cluster needs to become a class.",
        live=True, ge=2, le=10000,
    )  # fmt: skip
    quality_gate: bool = setting(
        True, "Paper's learners only: reject clusters wide enough to mix several things.", live=True
    )
    residual_capacity: int = setting(
        1000, "Maximum residuals (stored sightings with no class yet). The oldest are dropped.",
        live=True, ge=20, le=10000,
    )  # fmt: skip
    learn_every: int = setting(
        25, "Run a round of learning after this many labelled regions.", live=True, ge=1, le=100000
    )
    max_classes: int = setting(
        1000, "Maximum discovered classes. The least seen unnamed one is retired.", ge=1, le=10000
    )
    learning: bool = setting(True, "Store unknown sightings and form new classes.", live=True)


class NodeSettings(Settings):
    """What every node has."""

    autostart: bool = setting(True, "Configure and activate the nodes without a lifecycle manager.")


class ProfileSettings(NodeSettings):
    """Which profile a node loads."""

    mode: Literal["frames", "objects"] = setting(
        "frames", "Label each whole frame, or each object in it. A given profile sets the mode."
    )
    profile: str = setting("", "A profile's folder or built-in name. Default: the mode's built-in.")

    @property
    def profile_name(self) -> str:
        return self.profile or self.mode


class _Cameras(Settings):
    image_topic: Topics = setting(
        ("/camera/image_raw",),
        "One or more image topics, raw or compressed. With source, the bag's topics to replay.",
        min_length=1,
    )


class DepthSettings(_Cameras):
    """The image topics, with the depth and calibration topics that go with them."""

    allow_16uc1: bool = setting(
        False, "Take a 16UC1 image for a picture, as from a thermal camera, and not for depth."
    )
    image_bits: int = setting(
        0, "The bits that the sensor uses of a 16-bit image's. 0: as few as each image needs.",
        ge=0, le=16,
    )  # fmt: skip
    depth_topic: Topics = setting(
        (),
        "Each camera's depth topic, raw or compressed, and aligned to its image. "
        "Without it, labels have no position.",
    )
    camera_info_topic: Topics = setting(
        (), "Each camera's CameraInfo topic. Default: camera_info next to the image topic."
    )

    def depth_topics(self) -> list[tuple[str, str]]:
        """Each camera's (depth topic, CameraInfo topic). Empty if there is no `depth_topic`."""
        if self.camera_info_topic and not self.depth_topic:
            raise SettingError("camera_info_topic is of use only with a depth_topic")
        for name in ("depth_topic", "camera_info_topic"):
            if (count := len(getattr(self, name))) not in (0, len(self.image_topic)):
                raise SettingError(
                    f"{name} names {count} topics for {len(self.image_topic)} in image_topic. "
                    "Give one for each, in the same order."
                )
        images = (PurePosixPath(_TRANSPORT.sub("", topic)) for topic in self.image_topic)
        infos = self.camera_info_topic or [str(i.with_name("camera_info")) for i in images]
        return list(zip(self.depth_topic, infos, strict=False))


class _MapFrame(Settings):
    map_frame: str = setting(
        "", "Objects mode: keep a map of the objects in this TF frame. It needs depth_topic."
    )


class MapSettings(_MapFrame):
    """Which object map is kept."""

    map_id: str = setting(
        "", "The map that map_frame belongs to. Another id starts another map.",
        live=True, max_length=100,
    )  # fmt: skip


class _Classes(Settings):
    """What the classifier and the manager must agree on about classes."""

    classes: Names = setting(
        (),
        "Objects mode: the known classes to start with, in English. Default: the profile's. "
        'For a name with a comma, write ["nuts, salted", cup].',
    )
    learner: str = setting(
        "", "The learning algorithm: adaptive (default), fevm, lc-evm, ncm, nno, gmm, cbcl, scail."
    )
    never_learn: Names = setting(
        ("person",),
        "Never store sightings of these classes, or that resemble them. "
        'For a name with a comma, write [person, "card, credit"].',
        live=True,
    )


class _ClassDetails(Settings):
    """The suggested names and the pictures that go with discovered classes."""

    thumbnails: bool = setting(
        True, "Store thumbnails of what is learned. false erases all pictures in the state file."
    )
    keep_frames: int = setting(
        0, "Objects mode: whole frames of new things to store for training. 0: add none.",
        ge=0, le=500,
    )  # fmt: skip
    vocabulary: str = setting(
        "", "Objects mode: a text file of class names to suggest, one per line. Default: built in."
    )


class _ManagerNamespace(Settings):
    manager_namespace: Namespace = setting("", "The manager's namespace. Default: this agent's.")

    def at_manager(self, topic: str) -> str:
        """The name of one of the manager's topics or services, as this node must spell it."""
        namespace = self.manager_namespace
        return str(PurePosixPath("/", namespace, topic)) if namespace else topic


class _Robot(Settings):
    robot: str = setting("", "This robot's name in labels and events. Default: the namespace.")


class _LockStep(Settings):
    lock_step: bool = setting(
        False, "Replay a frame only once the last is labelled and learned from. None is skipped."
    )


class ExtractorSettings(
    MapSettings, _ClassDetails, _LockStep, _Robot, DepthSettings, ProfileSettings
):
    """The extractor node's parameters."""

    device: Literal["auto", "tensorrt", "cuda", "cpu"] = setting(
        "auto", "Where the network runs. auto picks the fastest that works. Others never fall back."
    )
    quality: Literal["auto", "fast", "balanced", "best"] = setting(
        "auto",
        "Objects mode: the size of the detector's input. A larger one is slower. auto is balanced, "
        "but a CPU takes fast while the camera moves quickly, and best for unrelated pictures.",
    )
    precision: Literal["auto", "fp16", "fp32"] = setting(
        "auto",
        "Inference precision. auto: fp16 on a GPU, and in objects mode int8 on a CPU. "
        "Falls back to fp32 if embeddings differ.",
    )
    batch: int = setting(
        0, "Cameras per pass of the network. 0: up to 8 on a GPU, and 1 on a CPU.", ge=0, le=64
    )
    key_frames: AutoSwitch = setting(
        "auto",
        "Run the network on key frames only, and propagate its labels to the frames in between. "
        "auto: true, except in lock step.",
        live=True,
    )
    key_interval: float = setting(
        0.0, "Minimum seconds between key frames. 0: no minimum, but in lock step 0.1 for frames "
        "mode and 0.5 for objects mode.",
        live=True, ge=0.0, le=60.0,
    )  # fmt: skip
    still_interval: float = setting(
        0.0, "Seconds between key frames while the scene is still. 0: 1.5 (objects mode 10).",
        live=True, ge=0.0, le=3600.0,
    )  # fmt: skip
    threads: int = setting(
        0, "Inference threads. 0: one per available core, up to 8.", ge=0, le=256
    )
    image_reliability: Literal["best_effort", "reliable"] = setting(
        "best_effort", "QoS reliability of the image subscriptions. best_effort suits any camera."
    )
    image_durability: Literal["volatile", "transient_local"] = setting(
        "volatile", "QoS durability of the image subscriptions."
    )
    track_similarity: float = setting(
        0.83, "Similarity to the last frame above which a track continues. 1: no tracking.",
        live=True, ge=0.0, le=1.0,
    )  # fmt: skip
    min_sharpness: float = setting(
        0.38, "Blurrier regions, and black or overexposed ones, are not learned from. 0: no limit.",
        live=True, ge=0.0, le=1.0,
    )  # fmt: skip
    min_objectness: float = setting(
        0.0, "Objects mode: minimum raw detector score of an unknown box, which is not the label's "
        "objectness. 0: the profile's choice.",
        live=True, ge=0.0, le=1.0,
    )  # fmt: skip
    depth_tolerance: float = setting(
        0.05, "Maximum seconds between the stamps of a colour image and its depth image.",
        live=True, ge=0.0, le=10.0,
    )  # fmt: skip
    depth_aligned: bool = setting(
        False, "Take the depth as aligned to the image, although its frame_id is another.",
        live=True,
    )  # fmt: skip
    depth_scale: float = setting(
        0.0, "Metres per unit of the depth image. 0: millimetres in 16UC1, and metres in 32FC1.",
        live=True, ge=0.0, le=1.0,
    )  # fmt: skip
    image_rectified: AutoSwitch = setting(
        "auto",
        "Whether the images are rectified, so that CameraInfo's P applies, and not K and D. "
        "auto: if the topic's name says so, as image_rect does.",
        live=True,
    )
    masks: bool = setting(
        False, "Objects mode: publish instance masks, and with depth each object's points."
    )
    mask_source: Literal["auto", "depth", "network"] = setting(
        "auto", "Where masks come from. auto: depth if there is a depth_topic, else the network, "
        "which is more exact and much slower.",
    )  # fmt: skip
    pause_file: str = setting(
        "",
        "The file that makes `pause --all` survive a restart. Default: next to the state file, "
        "or with role:=robot under $ROS_HOME/owl_ros/states/.",
    )


class ClassifierSettings(_Robot, _ManagerNamespace, _Classes, _Cameras, ProfileSettings):
    """The classifier node's parameters."""

    known_threshold: float = setting(
        0.0, "Minimum raw network score for a known label. 0: the profile's calibrated value.",
        live=True, ge=0.0, le=1.0,
    )  # fmt: skip
    min_score: MinScore = setting(
        "",
        "Objects mode: minimum label score, such as 0.5 or 0.5,person=0.3. Default: the profile's. "
        'For a name with a comma, write 0.5,"nuts, salted"=0.3.',
        live=True,
    )
    model_cache: str = setting(
        "",
        "Caches the last model, for a start with no manager. Default: next to the state file, "
        "or with role:=robot under $ROS_HOME/owl_ros/states/.",
    )


class ManagerSettings(
    DiscoverySettings, MapSettings, _LockStep, _ClassDetails, _Classes, ProfileSettings
):
    """The manager node's parameters."""

    state: str = setting(
        "", "The state file, which holds the memory. Default: under $ROS_HOME/owl_ros/states/."
    )
    max_objects: int = setting(
        20000, "Maximum objects in all maps. Gone ones are dropped first, then the longest unseen.",
        ge=1, le=100000,
    )  # fmt: skip


class ReplaySettings(_MapFrame, _LockStep, _ManagerNamespace, DepthSettings, NodeSettings):
    """The replay node's parameters."""

    source: str = setting("", "A bag, video or picture folder to replay in place of a camera.")
    rate: float = setting(1.0, "Replay speed. 1 is real time.", live=True, ge=0.001, le=10000.0)
    loop: bool = setting(False, "Restart the source when it ends.", live=True)
    protocol: Literal["", "U5", "U10", "U25", "U50"] = setting(
        "", "Replay the source's class folders in lock step, by this protocol of the TOWL paper."
    )
    seed: int = setting(0, "The random seed of the protocol's stream.", ge=0, le=2**31 - 1)


class ConsoleSettings(_ManagerNamespace, _Cameras, NodeSettings):
    """The console node's parameters."""

    console_host: str = setting(
        "127.0.0.1",
        "The address that the console listens on. Any but loopback needs console_token.",
    )
    console_port: int = setting(8377, "The console's port. 0: any free port.", ge=0, le=65535)
    console_token: str = setting(
        "", "The console's access token, of 12 characters or more. Default: $OWL_CONSOLE_TOKEN."
    )


class LaunchSettings(Settings):
    """Which nodes start, and how. These are not parameters of any node."""

    namespace: Namespace = setting("owl", "The namespace of the agent's nodes and topics.")
    role: Literal["all", "robot", "manager"] = setting(
        "all", "Which nodes start. robot: all but the manager. manager: only the manager."
    )
    console: bool = setting(False, "Serve the console, a web page for the operator.")
    params_file: str = setting("", "A YAML file of parameters. Arguments override it.")
    use_sim_time: bool = setting(False, "Use /clock. With source, the replay node publishes it.")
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

# For each name, a class that declares it. ARGUMENTS adds the launch-only names to the parameters.
PARAMETERS: dict[str, type[Settings]] = {n: c for c in NODES.values() for n in c.model_fields}
ARGUMENTS: dict[str, type[Settings]] = {
    **dict.fromkeys(LaunchSettings.model_fields, LaunchSettings),
    **PARAMETERS,
}
Settings.declared.extend(ARGUMENTS)
