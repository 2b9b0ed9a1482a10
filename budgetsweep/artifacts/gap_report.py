"""This module writes the files of `gap`: its tables, its two figures and a page with them all."""

from pathlib import Path

import numpy as np

from budgetsweep import folders
from budgetsweep.artifacts.gap_tables import GAP_TITLES, dataset_titles, gap_heading, gap_tables
from budgetsweep.artifacts.result import REPORT_FILES, Gaps
from budgetsweep.report.drawing import GREY, Picture, draw_panels, series_style
from budgetsweep.report.rendering import render

_MAX_TICK_LABEL_LENGTH = 24


def write_report(result: Gaps, folder: Path) -> None:
    """Write a result's JSON, CSV tables, figures and report.html, in place of any earlier ones.

    An earlier figure of writing times is removed if this result has none.

    Args:
        result: What `gap` measured: how far a classifier gets on a part of the input alone.
        folder: Where to write.
    """
    pictures = [draw_heat_map(result)]
    if time_picture := draw_gap_against_time(result):
        pictures.append(time_picture)
    main_table, *other_tables = gap_tables(result)
    page = render(
        "gaps.html",
        heading=gap_heading(result),
        notes=result.notes,
        blocks=[main_table, *pictures, *other_tables],
    )
    files: dict[str, bytes | None] = {
        "gaps.json": folders.json_bytes(result.to_json()),
        "gaps.csv": folders.csv_bytes(result.gaps),
        "repeats.csv": folders.csv_bytes(result.repeats),
        "pvi.csv": folders.csv_bytes(result.pvi),
        "report.html": page.encode(),
    }
    # A figure left from an earlier comparison would pass for a current one, so it is removed.
    files |= {name: None for name in REPORT_FILES if name not in files}
    for picture in pictures:
        for extension, content in picture.formats.items():
            files[f"figures/{picture.name}.{extension}"] = content
    folders.write_files(folder, files)


def draw_heat_map(result: Gaps) -> Picture:
    """Draw the gap of a model that is trained on each dataset and tested on each.

    The gap is the points by which a model that sees only a part of the input beats uniform
    guessing. No file is written.

    Args:
        result: What `gap` measured.

    Returns:
        A figure with a panel for accuracy and one for macro F1, on one colour scale.
    """
    picture = Picture(
        "gaps",
        "Gaps of A on B",
        "The diagonal is each dataset's own artifact. Off it is how much of A's also works on B.",
    )
    names = [_shorten_from_left(title) for title in dataset_titles(result).values()]
    colour_limit = max(10.0, np.nanmax(np.abs(result.gaps[list(GAP_TITLES)].to_numpy())))
    with draw_panels(picture, 2, gap_heading(result), share_y=True) as axes:
        for panel, (metric, title) in zip(axes, GAP_TITLES.items(), strict=True):
            values = result.gaps[metric].to_numpy().reshape(len(names), -1)
            panel.imshow(
                values, cmap="RdBu_r", vmin=-colour_limit, vmax=colour_limit, aspect="auto"
            )
            for (row, column), value in np.ndenumerate(values):
                text = "–" if np.isnan(value) else f"{value:.1f}"
                text_colour = "white" if abs(value) > 0.6 * colour_limit else "black"
                panel.text(column, row, text, ha="center", va="center", color=text_colour)
            panel.set_xticks(range(len(names)), names, rotation=25, ha="right")
            panel.set_yticks(range(len(names)), names)
            panel.set(title=f"{title} (points)", xlabel="Tested on B")
            panel.grid(False)
        axes[0].set_ylabel("Trained on A")
    return picture


def draw_gap_against_time(result: Gaps) -> Picture | None:
    """Draw each dataset's gap against its writing time, as Figure 1 of Han, Kim and Oh (2020) does.

    The gap is the points by which a model that sees only a part of the input beats uniform
    guessing, here on the dataset that it was trained on. The time is the seconds to write one item,
    and datasets without one are left out. No file is written.

    Args:
        result: What `gap` measured.

    Returns:
        A figure with a panel for accuracy and one for macro F1, or None if no time is known.
    """
    seconds_by_name = {
        dataset["name"]: dataset["seconds_per_item"]
        for dataset in result.datasets
        if dataset["seconds_per_item"] is not None
    }
    if not seconds_by_name:
        return None
    picture = Picture(
        "task-time",
        "Artifact against task time",
        "Low and to the left is best: few artifacts for little work. Bars are 95% intervals.",
    )
    cells = result.gaps.set_index(["train", "test"])
    titles = dataset_titles(result)
    max_seconds = max(seconds_by_name.values())
    with draw_panels(picture, 2, gap_heading(result), share_y=True) as axes:
        for panel, (metric, title) in zip(axes, GAP_TITLES.items(), strict=True):
            for number, (name, seconds) in enumerate(seconds_by_name.items()):
                cell = cells.loc[name, name]
                margin = cell[f"{metric}_high"] - cell[metric]
                style = series_style(number) | {"label": titles[name], "linestyle": ""}
                panel.errorbar(seconds, cell[metric], margin, capsize=3, markersize=7, **style)
            panel.axhline(0, color=GREY, linewidth=0.8)
            panel.set_xlim(0, 1.1 * max_seconds if max_seconds else 1)
            panel.set(title=title, xlabel="Seconds to write one item")
        axes[0].set_ylabel("Points above uniform guessing")
    return picture


def _shorten_from_left(label: str) -> str:
    """Cut an axis label of over 24 characters down to "…" and its last 23."""
    if len(label) <= _MAX_TICK_LABEL_LENGTH:
        return label
    return "…" + label[-(_MAX_TICK_LABEL_LENGTH - 1) :]
