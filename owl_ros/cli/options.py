"""Declares the options and arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Mode = Annotated[str, Option(help="frames or objects. [default: the profile's, or else frames]")]
Classes = Annotated[
    str | None, Option(help="Objects mode: the known classes, as a,b,c. [default: the profile's]")
]
Assignments = Annotated[
    list[str] | None,
    Argument(metavar="[NAME:=VALUE]...", help="Parameters of the nodes, as for `owl run`."),
]
Device = Annotated[str, Option(help="Where the network runs: auto, tensorrt, cuda or cpu.")]
ProfileName = Annotated[
    str, Option("--profile", help="A profile's folder or built-in name. [default: the mode's]")
]
Json = Annotated[bool, Option("--json", help="Print only JSON on standard output.")]
State = Annotated[Path | None, Option(help="The state file. [default: the namespace's]")]
Namespace = Annotated[str, Option(help="The agent's namespace, or in a fleet the manager's.")]
Backbones = Annotated[
    list[str] | None,
    Option(
        "--backbone",
        help="A timm or DINOv2 model: its name on the Hugging Face hub, or its folder. "
        "Repeat it to concatenate several. [default: facebook/dinov2-small]",
    ),
]
Size = Annotated[
    int | None,
    Option(min=14, max=4096, help="Input size in pixels. [default: the backbone's; objects: 336]"),
]
