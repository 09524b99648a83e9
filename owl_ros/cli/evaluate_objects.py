"""`owl evaluate --mode objects`."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from owl_ros.cli.options import require
from owl_ros.settings import ManagerSettings
from owl_ros.terminal import console, note, progress, warn

_SAMPLES, _WIDTH = 12, 520


def evaluate_objects(
    source: Path, split: str, values: Mapping[str, str], out: Path, as_json: bool
) -> None:
    require("jinja2")

    from owl_ros.arrays import evenly
    from owl_ros.evaluation.detection import Found, Truth, score
    from owl_ros.evaluation.pages import render
    from owl_ros.pipeline.profiles import first_classes, profile_for
    from owl_ros.pipeline.trial import label_scenes
    from owl_ros.sources.boxed import read_scenes
    from owl_ros.vision.objects.words import plain
    from owl_ros.vision.pictures import jpeg

    notes: list[str] = []

    def tell(text: str) -> None:
        notes.append(text)
        warn(text)

    settings = ManagerSettings.pick(values)
    split, scenes = read_scenes(source, split, tell)
    known = first_classes(profile_for(settings), settings.classes)
    present = {plain(thing.name): thing.name for scene in scenes for thing in scene.things}
    unknown = sorted(present[name] for name in present.keys() - set(map(plain, known)))
    if absent := [name for name in known if plain(name) not in present]:
        tell(f"the data set has no boxes of these known classes: {', '.join(absent)}.")
    note(f"Unknown classes of the data set: {', '.join(unknown) or 'none'}.")
    out.mkdir(parents=True, exist_ok=True)

    pairs: list[tuple[Truth, Found]] = []
    samples, shown = [], evenly(len(scenes), _SAMPLES)
    results = label_scenes(scenes, values, tell)
    for truth, found, result in progress(results, f"Labelling ({split})", len(scenes)):
        if len(pairs) in shown:
            samples.append((Path(result.frame.name).name, jpeg(result.drawn(_WIDTH))))
        pairs.append((truth, found))
    scores = score(pairs, known)

    text = json.dumps({"notes": notes, "split": split, "unknown": unknown, **asdict(scores)})
    (out / "results.json").write_text(text + "\n")
    facts = {"name": source.resolve().name, "split": split, "unknown": unknown, "notes": notes}
    page = render("detection.html", **facts, scores=scores, samples=samples)
    (out / "report.html").write_text(page, "utf-8", errors="replace")
    if as_json:
        print(text)
    for name, value, meaning in () if as_json else scores.summary():
        console().print(f"{name:16}{value:>7}  {meaning}")
    note(f"The report is in {out / 'report.html'}")
