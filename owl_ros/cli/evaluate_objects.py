"""`owl evaluate --mode objects`: scores the labels against a data set with ground-truth boxes."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from owl_ros.cli.validation import require
from owl_ros.settings import ManagerSettings
from owl_ros.terminal import console, note, progress, warn

# How many worst pictures, sample pictures and confused pairs of classes the report shows
_WORST, _SAMPLES, _CONFUSIONS = 12, 6, 15
_WIDTH = 520  # Of its pictures, in pixels


def evaluate_objects(
    source: Path, split: str, values: Mapping[str, str], out: Path, as_json: bool
) -> None:
    """Labels one split, writes results.json and report.html into `out`, and prints the scores.

    `values` are the nodes' settings. A class of the data set that is not known counts as unknown.
    """
    require("jinja2")

    from owl_ros.arrays import evenly
    from owl_ros.evaluation import mistakes
    from owl_ros.evaluation.detection import score
    from owl_ros.evaluation.matching import Matching, Predictions, Truth
    from owl_ros.evaluation.pages import render
    from owl_ros.pipeline.box_dataset import label_scenes
    from owl_ros.pipeline.profiles import profile_for
    from owl_ros.pipeline.upgrade import resolve
    from owl_ros.sources.boxed import read_scenes
    from owl_ros.vision.image.pictures import jpeg
    from owl_ros.vision.text.words import name_key

    notes: list[str] = []

    def add_note(text: str) -> None:
        notes.append(text)
        warn(text)

    settings = ManagerSettings.pick(resolve(values, None, lambda _: None))
    split, scenes = read_scenes(source, split, add_note)
    known = profile_for(settings).known.initial(settings.classes)
    present = {name_key(thing.name): thing.name for scene in scenes for thing in scene.things}
    unknown = sorted(present[name] for name in present.keys() - set(map(name_key, known)))
    if absent := [name for name in known if name_key(name) not in present]:
        add_note(f"the data set has no boxes of these known classes: {', '.join(absent)}.")
    note(f"Unknown classes of the data set: {', '.join(unknown) or 'none'}.")
    out.mkdir(parents=True, exist_ok=True)

    pairs: list[tuple[Truth, Predictions]] = []
    samples, sample_rows = [], evenly(len(scenes), _SAMPLES)
    worst: list[tuple[int, str, bytes]] = []  # Errors, file name and picture
    confused = Counter[tuple[str, str]]()
    spelling = present | {name_key(name): name for name in known}
    results = label_scenes(scenes, values, add_note)
    for truth, predictions, result in progress(results, f"Labelling ({split})", len(scenes)):
        title = Path(result.frame.name).name
        if len(pairs) in sample_rows:
            samples.append((title, jpeg(result.drawn(_WIDTH))))
        matching = Matching.of(truth, predictions, set(map(name_key, known)))
        confused += mistakes.confusions(matching, spelling)
        errors_to_beat = worst[-1][0] if len(worst) == _WORST else 0
        if (errors := mistakes.error_count(matching)) > errors_to_beat:
            picture = jpeg(mistakes.draw_mistakes(result.frame.pixels, matching, spelling, _WIDTH))
            worst = sorted([*worst, (errors, title, picture)], key=lambda w: -w[0])[:_WORST]
        pairs.append((truth, predictions))
    scores = score(pairs, known)

    confusions = [
        {"truth": true_name, "label": label, "count": count}
        for (true_name, label), count in confused.most_common(_CONFUSIONS)
    ]
    details = {"notes": notes, "split": split, "unknown": unknown, "confusions": confusions}
    text = json.dumps({**details, **asdict(scores)})
    (out / "results.json").write_text(text + "\n")
    shown = {"name": source.resolve().name, "scores": scores, "samples": samples, "worst": worst}
    page = render("detection.html", **details, **shown)
    (out / "report.html").write_text(page, "utf-8", errors="replace")
    if as_json:
        print(text)
    for name, value, meaning in () if as_json else scores.summary():
        console().print(f"{name:17}{value:>7}  {meaning}")
    note(f"The report is in {out / 'report.html'}")
