"""`owl label`: runs the agent on a recording in one process, and prints the labels."""

import json
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from owl_ros.cli.options import Assignments, Classes, Device, Json, Mode, ProfileName
from owl_ros.cli.validation import node_values
from owl_ros.terminal import console, note, warn

if TYPE_CHECKING:
    from owl_ros.pipeline.offline import LabelledFrame


def label(
    source: Annotated[Path, Argument(help="A bag, a video, a folder or one picture.")],
    settings: Assignments = None,
    mode: Mode = "",
    classes: Classes = None,
    profile: ProfileName = "",
    state: Annotated[str, Option(help="The state file. Without it, nothing is saved.")] = "",
    learner: Annotated[str, Option(help="The learning algorithm. [default: adaptive]")] = "",
    device: Device = "auto",
    image_topic: Annotated[str, Option(help="A bag's image topics, with commas.")] = "",
    video: Annotated[
        Path | None, Option(help="Write the frames with their labels to this .mp4, .avi or .webm.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Label every frame of a recording, and learn from it, without ROS."""
    from owl_ros.pipeline.offline import label_source
    from owl_ros.pipeline.video_writer import VideoWriter

    options = {"mode": mode, "classes": classes, "profile": profile, "state": state}
    values = node_values(
        settings, **options, learner=learner, device=device, image_topic=image_topic
    )
    out, kinds, learned = console(), Counter[str](), False
    with ExitStack() as stack:
        writer = stack.enter_context(closing(VideoWriter(video, source))) if video else None
        results = stack.enter_context(closing(label_source(source, values, warn)))
        for index, result in enumerate(results):
            line = _json_line(index, result)
            if as_json:
                print(json.dumps(line), flush=True)
            for entry in line["labels"]:
                kinds[entry["kind"]] += 1
                if not as_json:
                    hint = f" ({entry['suggested_name']}?)" * bool(entry["suggested_name"])
                    out.print(
                        f"{index:6}  {entry['kind']:10}  {entry['score']:.2f}  "
                        f"{entry['name'] + hint:20}  {line['source']}"
                    )
            for event in result.events:
                learned = True
                note(str(event))
            if writer:
                writer.add(result)
    counts = ", ".join(f"{kinds[kind]} {kind}" for kind in ("known", "discovered", "unknown"))
    discarded = learned and "state" not in values
    note(f"{counts}." + " Without --state, what was learned is not kept." * discarded)


def _json_line(index: int, result: "LabelledFrame") -> dict[str, Any]:
    """One frame as `--json` prints it. Times are in seconds."""
    return {
        "index": index,
        "source": result.frame.name,
        "stamp": result.frame.stamp / 1e9,
        "computed_at": result.regions.computed_at / 1e9,
        "labels": result.json_labels(),
    }
