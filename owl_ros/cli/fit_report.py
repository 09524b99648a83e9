"""Prints how well a fitted profile names held-out pictures, and what may help."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from owl_ros.terminal import console

if TYPE_CHECKING:
    from owl_ros.storage.profile import Profile
    from owl_ros.training.held_out import HeldOutScores


@dataclass(frozen=True)
class Constants:
    """What is printed, and what counts as a poor result. Set by hand.

    Attributes:
        shown_pairs: The most confused pairs that are listed.
        min_accuracy: The accuracy below which the result is poor. It is lower than the 95% of known
            pictures that the threshold is set to accept.
        max_confusion, min_mistakes: It is poor too if more than this share of two classes' pictures
            get each other's name, and at least this many.
        max_taken, thresholds: If more than this share of other classes' pictures get a name, the
            lowest of these values of `known_threshold` that brings it down to that is shown.
    """

    shown_pairs: int = 8
    min_accuracy: float = 0.85
    max_confusion: float = 0.2
    min_mistakes: int = 2
    max_taken: float = 0.25
    thresholds: tuple[float, ...] = (0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)


C = Constants()


def report(profile: "Profile", scores: "HeldOutScores | None") -> None:
    """Prints the held-out accuracy, the confused pairs, and advice if they are poor."""
    show = console().print
    if scores is None:
        show("\nThere are too few pictures to measure the accuracy. Give each class at least 3.")
        return
    known, accuracy = scores.known, scores.known.is_right.mean()
    right, named = known.is_right.sum(), known.is_named.sum()
    show(f"\nHeld-out accuracy: {accuracy:.0%} of {len(known)} pictures ({scores.method})")
    show(f"  {right} right, {named - right} with a wrong name, {len(known) - named} unknown")
    if len(others := scores.others):
        taken = others.is_named.mean()
        show(f"  Of {len(others)} pictures of classes that were left out, {taken:.0%} got a name")
        if taken > C.max_taken and (stricter := _stricter(scores)):
            show(stricter)

    confusions = known.confusions()
    show("Confused pairs:" if confusions else "Confused pairs: none")
    for pair in confusions[: C.shown_pairs]:
        show(f"  {pair.mistaken} of {pair.pictures} pictures: {pair.first} and {pair.second}")
    if len(confusions) > C.shown_pairs:
        show(f"  and {len(confusions) - C.shown_pairs} more pairs")

    is_confused = any(
        pair.mistaken >= C.min_mistakes and pair.mistaken > C.max_confusion * pair.pictures
        for pair in confusions
    )
    if is_confused or accuracy < C.min_accuracy:
        show(_advice(profile))


def _stricter(scores: "HeldOutScores") -> str:
    """A line on the lowest of `C.thresholds` that names few enough other pictures, if one does."""
    for threshold in C.thresholds:
        if (taken := scores.others.at(threshold).is_named.mean()) <= C.max_taken:
            accuracy = scores.known.at(threshold).is_right.mean()
            effect = f"{taken:.0%} do, and the accuracy is {accuracy:.0%}"
            return f"  With known_threshold:={threshold}, {effect}"
    return ""


def _advice(profile: "Profile") -> str:
    pictures = "pictures of these classes, from more sides and in other light"
    if any("siglip" in backbone.name.casefold() for backbone in profile.backbones):
        return f"To do better, add {pictures}."
    return (
        "SigLIP tells similar things apart far better, such as two flavours of one product, but is "
        f"slower. To try it, fit a new profile with --backbone siglip. Or add {pictures}."
    )
