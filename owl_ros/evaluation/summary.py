"""Builds the table of results that both the terminal and the report show."""

from collections.abc import Sequence

from owl_ros.evaluation.experiment import KNOWN_ONLY, Row

LEGEND = (
    "Each level: the OWM over the last fifth of a stream, its deviation between seeds, and in "
    "brackets the classes in use. False: classes formed on a stream of known classes only."
)


def levels_of(rows: Sequence[Row]) -> list[str]:
    """The levels with unknown classes that were run, such as "U5", in order."""
    return list(dict.fromkeys(run.stream.level for run in rows[0].at()))


def summary(rows: Sequence[Row]) -> list[list[str]]:
    """Returns the table's cells: the header, and then a line for each method."""
    levels = levels_of(rows)
    table = [["Method", *levels, "Mean", "F1/NMI", "False"]]
    for row in rows:
        cells = [
            f"{row.mean('owm', level):.3f} ±{row.values('owm', level).std():.3f} "
            f"({row.mean('classes', level):.0f})"
            for level in levels
        ]
        means = [f"{row.mean(name):.3f}" for name in ("owm", "owm_f1_nmi")]
        table.append([row.title, *cells, *means, f"{row.mean('classes_ever', KNOWN_ONLY):.1f}"])
    return table
