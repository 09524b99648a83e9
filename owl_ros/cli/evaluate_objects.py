"""`owl evaluate --mode objects`."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from owl_ros.cli.options import require
from owl_ros.settings import ManagerSettings
from owl_ros.terminal import console, note, progress, warn

_WORST, _SAMPLES, _CONFUSIONS, _WIDTH = 12, 6, 15, 520


def evaluate_objects(
    source: Path, split: str, values: Mapping[str, str], out: Path, as_json: bool
) -> None:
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

    def tell(text: str) -> None:
        notes.append(text)
        warn(text)

    settings = ManagerSettings.pick(resolve(values, None, lambda _: None))
    split, scenes = read_scenes(source, split, tell)
    known = profile_for(settings).known.initial(settings.classes)
    present = {name_key(thing.name): thing.name for scene in scenes for thing in scene.things}
    unknown = sorted(present[name] for name in present.keys() - set(map(name_key, known)))
    if absent := [name for name in known if name_key(name) not in present]:
        tell(f"the data set has no boxes of these known classes: {', '.join(absent)}.")
    note(f"Unknown classes of the data set: {', '.join(unknown) or 'none'}.")
    out.mkdir(parents=True, exist_ok=True)

    pairs: list[tuple[Truth, Predictions]] = []
    samples, shown = [], evenly(len(scenes), _SAMPLES)
    worst: list[tuple[int, str, bytes]] = []  # Errors, file name and picture
    confused = Counter[tuple[str, str]]()
    spelling = present | {name_key(name): name for name in known}
    results = label_scenes(scenes, values, tell)
    for truth, found, result in progress(results, f"Labelling ({split})", len(scenes)):
        title = Path(result.frame.name).name
        if len(pairs) in shown:
            samples.append((title, jpeg(result.drawn(_WIDTH))))
        matching = Matching.of(truth, found, set(map(name_key, known)))
        confused += mistakes.confusions(matching, spelling)
        if (errors := mistakes.error_count(matching)) > (len(worst) == _WORST and worst[-1][0]):
            picture = jpeg(mistakes.draw_mistakes(result.frame.pixels, matching, spelling, _WIDTH))
            worst = sorted([*worst, (errors, title, picture)], key=lambda w: -w[0])[:_WORST]
        pairs.append((truth, found))
    scores = score(pairs, known)

    confusions = [
        {"truth": there, "label": said, "count": count}
        for (there, said), count in confused.most_common(_CONFUSIONS)
    ]
    facts = {"notes": notes, "split": split, "unknown": unknown, "confusions": confusions}
    text = json.dumps({**facts, **asdict(scores)})
    (out / "results.json").write_text(text + "\n")
    name = source.resolve().name
    page = render("detection.html", **facts, name=name, scores=scores, samples=samples, worst=worst)
    (out / "report.html").write_text(page, "utf-8", errors="replace")
    if as_json:
        print(text)
    for name, value, meaning in () if as_json else scores.summary():
        console().print(f"{name:17}{value:>7}  {meaning}")
    note(f"The report is in {out / 'report.html'}")
