"""Times the refusal of the worst files within and past each limit, and how good files scale.

    python -m benchmarks.reliability.limits

Each file is given to the `owl` command that reads it, on the tests' toy profiles.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from owl_ros.nodes.launch.isolation import isolate_dds
from support import stage, things
from support.command import OWL


def measure(*arguments: object) -> tuple[int, float, float, str]:
    """A command's exit code, seconds, peak megabytes and last line of errors."""
    # A child that is forked from here would count the memory of this process.
    script = (
        "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
    )
    started, command = time.monotonic(), [sys.executable, "-S", "-c", script, OWL, *arguments]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert "Traceback" not in result.stderr, result.stderr
    megabytes, seconds = int(result.stdout.split()[-1]) / 1000, time.monotonic() - started
    return result.returncode, seconds, megabytes, result.stderr.strip()[-90:]


def worst_json(start: str, items: int, size: int) -> Iterator[str]:
    """Lists that are as costly as the limits allow, after `start`, and files past each limit."""
    for entry, marks in (("{}", 3), ("[[[[]]]]", 9), ("1.5", 1), ('"ab"', 3), ('{"a":1.5}', 5)):
        count = min((items - 100) // marks, (size - 1000) // (len(entry) + 1))
        yield start + ",".join([entry] * count) + "]}"
    yield start + '"🦉' + "a" * (size - 1000) + '"]}'
    yield start + "[" * (items - 100)
    yield start + "1," * (size // 2 - 1000)
    yield start + " " * 10 * size


def worst_yaml() -> Iterator[str]:
    yield "".join(f"names{n}: 1.5\n" for n in range(24_000))
    yield (
        "/**:\n ros__parameters:\n"
        + "".join(f"  image_tp{n:03x}: 1\n" for n in range(24_000))
        + "  rate: x"
    )
    yield "names: " + "[" * 900_000
    yield "names: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
    yield "names: " + "1:" * 400_000 + "1"
    yield "names: x\n" * 10**6


def worst_xml(root: str) -> Iterator[str]:
    yield root + "<a/>" * 599_000
    yield root + "<a>" * 599_000
    yield root + "<a " + " ".join(f'a{n}="ab"' for n in range(599_000)) + "/>"
    yield root + "🦉" + "a" * 31 * 10**6
    yield root + " " * 320 * 10**6


def export(profile: object, classes: int, examples: int, last: float = 1.0) -> str:
    rng = np.random.default_rng(0)

    def example(scale: float = 1.0) -> dict:
        embedding = b64encode((scale * rng.normal(size=profile.width)).astype("<f2").tobytes())
        names = {"robot": "", "camera": "", "thumbnail": b64encode(b"\xff\xd8" * 250).decode()}
        return {"embedding": embedding.decode(), "stamp": 0, "track_id": 0, **names}

    flags = {"name": "", "named": False, "taught": False, "sightings": 1}
    entries = [flags | {"exemplars": [example() for _ in range(examples)]} for _ in range(classes)]
    entries[-1]["exemplars"][-1] = example(last)
    origin = {"owl_ros_classes": 1, "fingerprint": profile.fingerprint, "space": ""}
    return json.dumps(origin | {"classes": entries})


def coco(boxes: int) -> str:
    """Its one picture is missing, so the command ends once the file has been read."""
    entries = [{"image_id": 1, "category_id": 1, "bbox": [1.5, 2.5, 30.5, 40.5]}] * boxes
    images, categories = [{"id": 1, "file_name": "gone.jpg"}], [{"id": 1, "name": "cup"}]
    return json.dumps({"images": images, "categories": categories, "annotations": entries})


def main() -> None:
    isolate_dds()
    with TemporaryDirectory() as name:
        folder, os.environ["ROS_HOME"] = Path(name), name
        frames, objects = things.make_profile(folder / "f"), stage.make_profile(folder / "o").folder
        broken, data = shutil.copytree(frames.folder, folder / "broken"), folder / "data"
        Image.new("RGB", (64, 64)).save(photo := folder / "a.png")
        evaluate = ["evaluate", data, "--mode", "objects", "--profile", objects]
        importing = ["classes", "import", data / "a.json", "--state", data / "s.db"]
        importing += ["--profile", frames.folder]
        start = export(frames, 1, 1).partition("[")[0] + "["
        imports = [*worst_json(start, 2_500_000, 64 * 10**6), export(frames, 700, 100, 0)]
        annotations = [*worst_json('{"annotations":[', 4 * 10**6, 32 * 10**6), coco(180_000)]
        manifests = worst_json('{"classes":[', 100_000, 8 * 10**6)
        words = [f"{text}\udcff" for text in ("a\n" * 49_000, "a," * 499_000, "a\n" * 10**7)]
        labelling = ["label", photo, "--profile", objects, f"vocabulary:={data}/v.txt"]
        kinds = {
            "import": (data / "a.json", importing, imports),
            "COCO": (data / "a.json", evaluate, annotations),
            "profile.json": (broken / "profile.json", ["profile", "info", broken], manifests),
            "VOC": (data / "a.xml", evaluate, worst_xml("<annotation>")),
            "CVAT": (data / "a.xml", evaluate, worst_xml('<annotations><image name="a"/>')),
            "YOLO's YAML": (data / "a.yaml", evaluate, worst_yaml()),
            "params_file": (data / "p.yaml", ["run", f"params_file:={data}/p.yaml"], worst_yaml()),
            "vocabulary": (data / "v.txt", labelling, words),
        }

        def run(file: Path, command: list, text: str) -> tuple[int, float, float, str]:
            shutil.rmtree(data, ignore_errors=True)
            data.mkdir()
            file.write_text(text, errors="surrogateescape")
            return measure(*command)

        for kind, (file, command, texts) in kinds.items():
            codes, seconds, megabytes, causes = zip(
                *(run(file, command, text) for text in texts), strict=True
            )
            assert set(codes) == {2}, causes
            print(f"{kind}: seconds {np.round(seconds, 1)}, MB {np.round(megabytes)}")
        for classes in (70, 700):
            _, seconds, megabytes, _ = run(data / "a.json", importing, export(frames, classes, 100))
            print(f"An import of {classes} classes: {seconds:.1f} s and {megabytes:.0f} MB")
        for boxes in (18_000, 180_000):
            _, seconds, megabytes, _ = run(data / "a.json", evaluate, coco(boxes))
            print(f"COCO with {boxes} boxes: {seconds:.1f} s and {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
