"""Draws the charts of the report that compares learners, as SVG."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from owl_ros.evaluation.experiment import Row
from owl_ros.evaluation.summary import levels_of

_LINE_COLOURS = [f"C{n}" for n in (0, 1, 2, 3, 4, 5, 6, 8, 9)]  # C7 is grey, like the controls.
_DASHES = ("--", ":", "-.", (0, (6, 2, 1, 2, 1, 2)))
_OUTCOME_COLOURS = ("#009e73", "#56b4e9", "#e6c65c", "#d55e00", "#cc79a7", "#555555")


def curves(rows: Sequence[Row], name: str, label: str, with_controls: bool) -> bytes:
    """Plots a curve along the stream for each method, averaged over seeds, in a panel per level.

    Args:
        name: The field of `Scores` that holds the curve.
        label: The title of the y axis.
        with_controls: Whether to draw the controls. If not, a line marks the true number of unknown
            classes.
    """
    levels = levels_of(rows)
    figure = Figure((11, 3.8), layout="constrained")
    panels = figure.subplots(1, len(levels), sharey=with_controls, squeeze=False)[0]
    methods = [row for row in rows if not row.is_control]
    controls = [row for row in rows if row.is_control and with_controls]
    for panel, level in zip(panels, levels, strict=True):
        first = rows[0].at(level)[0]
        for row, colour in zip(methods, _LINE_COLOURS, strict=False):
            values = row.values(name, level).mean(axis=0)
            panel.plot(first.scores.seen, values, c=colour, label=row.title)
        for row, dashes in zip(controls, _DASHES, strict=False):
            values = row.values(name, level).mean(axis=0)
            panel.plot(first.scores.seen, values, c="0.4", ls=dashes, lw=1, label=row.title)
        if not with_controls:
            panel.axhline(first.stream.unknown_classes, c="0.4", ls="--", lw=1, label="true number")
        panel.set(title=level, xlabel="Pictures seen")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel(label)
    handles, _ = panels[0].get_legend_handles_labels()
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
    return _svg(figure)


def outcomes(rows: Sequence[Row]) -> bytes:
    """Plots a stacked bar for each method, with the share of pictures that had each outcome."""
    figure = Figure((11, 1.3 + 0.3 * len(rows)), layout="constrained")
    panel, left = figure.subplots(), np.zeros(len(rows))
    for outcome, colour in zip(rows[0].runs[0].scores.outcomes, _OUTCOME_COLOURS, strict=True):
        shares = [100 * np.mean([run.scores.outcomes[outcome] for run in r.at()]) for r in rows]
        bars = panel.barh([row.title for row in rows], shares, left=left, color=colour)
        bars.set_label(outcome)
        labels = [f"{share:.0f}" if share >= 3 else "" for share in shares]
        panel.bar_label(bars, labels, label_type="center", c="w" if colour == "#555555" else "k")
        left += shares
    panel.set(xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5), xlabel="% of pictures")
    panel.spines[:].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return _svg(figure)


def _svg(figure: Figure) -> bytes:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg")
    return svg.getvalue()
