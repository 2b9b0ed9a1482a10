"""The look of every figure."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from warnings import catch_warnings, filterwarnings

import matplotlib
import pandas as pd
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import NullLocator

# Okabe and Ito's colours, which stay apart under colour blindness. Markers differ too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
GREY = "#666666"
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a name is a dollar
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": 10,
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
}


@dataclass
class Picture:
    name: str
    title: str
    caption: str
    """One line on how to read it."""
    formats: dict[str, bytes] = field(default_factory=dict)
    stacked: bytes = b""
    """A PNG with two panels one above the other, for a phone."""


@contextmanager
def draw_panels(
    picture: Picture,
    count: int,
    heading: str,
    share_y: bool = False,
    width: float = 9.0,
    height: float = 4.0,
) -> Iterator[list[Any]]:
    """Axes side by side. On leaving, one legend is added and the picture is rendered."""
    with matplotlib.rc_context(_STYLE | {"font.family": _fonts()}), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")  # the page has each name as text too
        figure = Figure(figsize=(9, 4.2), dpi=120, layout="constrained")
        axes = list(figure.subplots(1, count, sharey=share_y, squeeze=False)[0])
        figure.suptitle(heading[:110], fontsize=9, color=GREY, x=0.01, ha="left")
        yield axes
        _add_legend(figure, axes, width, height)
        _lay_out(figure)
        picture.formats = {kind: _saved(figure, kind) for kind in ("png", "pdf")}
        if len(figure.axes) == count == 2:
            figure.suptitle("")
            grid = figure.add_gridspec(2, 1)
            for row, panel in enumerate(axes):
                panel.set_subplotspec(grid[row])
                panel.set_ylabel(panel.get_ylabel() or axes[0].get_ylabel())
                panel.tick_params(labelleft=True)
            _add_legend(figure, axes, 4.6, 6.2)
            _lay_out(figure)
            picture.stacked = _saved(figure, "png")


def _fonts() -> list[str]:
    """Matplotlib takes each character from the first that has it."""
    scripts = (
        r"Noto Sans( CJK \w+| Arabic| Devanagari| Thai| Hebrew)?|WenQuanYi .*|Arial Unicode MS"
    )
    return [
        "DejaVu Sans",
        *sorted(n for n in font_manager.get_font_names() if re.fullmatch(scripts, n)),
    ]


def _add_legend(figure: Figure, axes: list[Any], width: float, height: float) -> None:
    """One legend for all panels, below a drawing of this size in inches."""
    entries = {
        label: handle
        for panel in axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    figure.legends.clear()
    if entries:
        fitting = int(11.7 * width) // (max(map(len, entries)) + 8)
        columns = max(1, min(len(entries), fitting))
        height += 0.22 * -(-len(entries) // columns)
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)
    figure.set_size_inches(width, height)


def _lay_out(figure: Figure) -> None:
    """Once for all formats. Left to `savefig`, each would lay it out and draw it twice."""
    figure.set_layout_engine(engine := ConstrainedLayoutEngine())
    engine.execute(figure)
    figure.set_layout_engine(None)


def _saved(figure: Figure, kind: str) -> bytes:
    buffer, undated = io.BytesIO(), {"CreationDate": None} if kind == "pdf" else None
    figure.savefig(buffer, format=kind, dpi="figure", metadata=undated)
    return buffer.getvalue()


def series_style(number: int) -> dict[str, str]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def k_ticks(ks: Iterable[int]) -> list[int]:
    every = sorted(set(ks))
    if len(every) <= 9:
        return every
    round_ks = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500)
    return [k for k in round_ks if every[0] <= k <= every[-1]] or every[::9]


def plot_over_k(panel: Any, values: pd.Series, **look: Any) -> None:
    """A line through values indexed by k. A dense one is marked only at the axis's ticks."""
    marked = values.index.isin(k_ticks(values.index)) | (len(values) <= 15)
    panel.plot(values.index, values, markevery=marked, **look)


def format_k_axis(panel: Any, ks: Iterable[int]) -> None:
    ticks = k_ticks(ks)
    panel.set_xscale("log")
    panel.set_xticks(ticks, [str(k) for k in ticks])
    panel.xaxis.set_minor_locator(NullLocator())
    panel.set_xlabel("Labels per item (k)")


def format_cost_axis(panel: Any, unit: str) -> None:
    panel.set_xscale("log")
    low, high = panel.get_xlim()
    steps = (1,) if high / low > 300 else (1, 3) if high / low > 20 else (1, 2, 3, 5, 7)
    panel.xaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=steps))
    panel.xaxis.set_major_formatter("{x:,g}")
    panel.xaxis.set_minor_locator(NullLocator())
    panel.set_xlabel(f"Cost ({unit})" if unit else "Cost")
