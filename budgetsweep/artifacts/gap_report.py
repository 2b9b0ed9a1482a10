"""The files of `gap`: tables, the heat map, the paper's Figure 1 and a page with them all."""

from pathlib import Path

import numpy as np

from budgetsweep import folders
from budgetsweep.artifacts.gap_tables import METRICS, gap_heading, gap_tables, titles
from budgetsweep.artifacts.result import REPORT_FILES, Gaps
from budgetsweep.report.drawing import GREY, Picture, draw_panels, series_style
from budgetsweep.report.rendering import render


def write_report(result: Gaps, folder: Path) -> None:
    pictures = [heat_map(result), *filter(None, [task_time(result)])]
    own, *others = gap_tables(result)
    page = render(
        "gaps.html",
        heading=gap_heading(result),
        notes=result.notes,
        blocks=[own, *pictures, *others],
    )
    files: dict[str, bytes | None] = {
        "gaps.json": folders.json_bytes(result.to_json()),
        "gaps.csv": folders.csv_bytes(result.gaps),
        "repeats.csv": folders.csv_bytes(result.repeats),
        "pvi.csv": folders.csv_bytes(result.pvi),
        "report.html": page.encode(),
    }
    # A figure left from an earlier comparison would pass for a current one.
    files |= {name: None for name in REPORT_FILES if name not in files}
    files |= {f"figures/{p.name}.{kind}": raw for p in pictures for kind, raw in p.formats.items()}
    folders.write_files(folder, files)


def heat_map(result: Gaps) -> Picture:
    picture = Picture(
        "gaps",
        "Gaps of A on B",
        "The diagonal is each dataset's own artifact. Off it is how much of A's also works on B.",
    )
    names = [name if len(name) < 25 else f"…{name[-23:]}" for name in titles(result).values()]
    reach = max(10.0, np.nanmax(np.abs(result.gaps[list(METRICS)].to_numpy())))
    with draw_panels(picture, 2, gap_heading(result), share_y=True) as axes:
        for panel, (metric, title) in zip(axes, METRICS.items(), strict=True):
            values = result.gaps[metric].to_numpy().reshape(len(names), -1)
            panel.imshow(values, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
            for (row, column), value in np.ndenumerate(values):
                text = "–" if np.isnan(value) else f"{value:.1f}"
                ink = "white" if abs(value) > 0.6 * reach else "black"
                panel.text(column, row, text, ha="center", va="center", color=ink)
            panel.set_xticks(range(len(names)), names, rotation=25, ha="right")
            panel.set_yticks(range(len(names)), names)
            panel.set(title=f"{title} (points)", xlabel="Tested on B")
            panel.grid(False)
        axes[0].set_ylabel("Trained on A")
    return picture


def task_time(result: Gaps) -> Picture | None:
    timed = [entry for entry in result.datasets if entry["seconds_per_item"] is not None]
    if not timed:
        return None
    picture = Picture(
        "task-time",
        "Artifact against task time",
        "Low and to the left is best: few artifacts for little work. Bars are 95% intervals.",
    )
    cells = result.gaps.set_index(["train", "test"])
    with draw_panels(picture, 2, gap_heading(result), share_y=True) as axes:
        for panel, (metric, title) in zip(axes, METRICS.items(), strict=True):
            for number, entry in enumerate(timed):
                name, seconds = entry["name"], entry["seconds_per_item"]
                cell = cells.loc[name, name]
                half = cell[f"{metric}_high"] - cell[metric]
                look = series_style(number) | {"label": titles(result)[name], "linestyle": ""}
                panel.errorbar(seconds, cell[metric], half, capsize=3, markersize=7, **look)
            panel.axhline(0, color=GREY, linewidth=0.8)
            panel.set_xlim(0, 1.1 * max(entry["seconds_per_item"] for entry in timed) or 1)
            panel.set(title=title, xlabel="Seconds to write one item")
        axes[0].set_ylabel("Points above uniform guessing")
    return picture
