"""This module gives every figure the same look, and renders it to PNG and PDF."""

import io
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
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
    "text.parse_math": False,  # A $ in a name is a dollar.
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
_FALLBACK_FONT_PATTERN = (
    r"Noto Sans( CJK \w+| Arabic| Devanagari| Thai| Hebrew)?|WenQuanYi .*|Arial Unicode MS"
)
_MAX_HEADING_LENGTH = 110
_LEGEND_CHARACTERS_PER_INCH = 11.7
_LEGEND_MARKER_CHARACTERS = 8
"""The width that a legend entry's marker and padding take, in characters."""
_LEGEND_ROW_INCHES = 0.22
_MAX_K_TICKS = 9
_ROUND_KS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500)
_MAX_MARKED_POINTS = 15


@dataclass
class Picture:
    """A picture is a figure with its words, which becomes image files on demand.

    Attributes:
        name: A short name, which goes into the names of its files.
        title: Its heading on a page.
        caption: A line on how to read it.
        figure: What `draw_panels` has drawn, until it is rendered.
    """

    name: str
    title: str
    caption: str
    figure: Figure | None = None

    @property
    def formats(self) -> dict[str, bytes]:
        """The contents of its files, under "png" and "pdf"."""
        return self._rendered[0]

    @property
    def stacked(self) -> bytes:
        """For a figure with two panels, a PNG with one above the other, for a phone."""
        return self._rendered[1]

    @cached_property
    def _rendered(self) -> tuple[dict[str, bytes], bytes]:
        """The `formats` and `stacked`. Making them uses the figure up."""
        figure, self.figure = self.figure, None
        assert figure
        with _house_style():
            formats = {name: _render_figure(figure, name) for name in ("png", "pdf")}
            if len(figure.axes) != 2:
                return formats, b""
            _stack_panels(figure, figure.axes)
            return formats, _render_figure(figure, "png")


class _NotebookFigure(Figure):
    """A figure that a notebook shows without pyplot, which would keep every figure alive."""

    def _repr_png_(self) -> bytes:
        return _render_figure(self, "png")


@contextmanager
def _house_style() -> Iterator[None]:
    """Give all that is drawn or rendered in a `with` block the same look."""
    with matplotlib.rc_context(_STYLE | {"font.family": _font_families()}), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")  # The page has each name as text too.
        yield


@contextmanager
def draw_panels(
    picture: Picture,
    count: int,
    heading: str,
    share_y: bool = False,
    width: float = 9.0,
    height: float = 4.0,
) -> Iterator[list[Any]]:
    """Open a figure to draw on, and lay it out for a picture when the block ends.

    All panels share one legend, below them.

    Args:
        picture: The picture, whose `figure` is set.
        count: The number of panels, which stand side by side.
        heading: A line of small print above the panels.
        share_y: Whether the panels share their y axis.
        width: The figure's width in inches.
        height: Its height in inches, without the legend.

    Yields:
        The Matplotlib axes of each panel.

    Examples:
        >>> picture = Picture("growth", "Growth", "Higher is better.")
        >>> with draw_panels(picture, 1, "A pilot") as [panel]:
        ...     lines = panel.plot([1, 2, 3], [0.6, 0.7, 0.75], **series_style(0))
        >>> list(picture.formats)
        ['png', 'pdf']
    """
    with _house_style():
        figure = _NotebookFigure(figsize=(9, 4.2), dpi=120, layout="constrained")
        axes = list(figure.subplots(1, count, sharey=share_y, squeeze=False)[0])
        figure.suptitle(heading[:_MAX_HEADING_LENGTH], fontsize=9, color=GREY, x=0.01, ha="left")
        yield axes
        _add_legend_and_resize(figure, axes, width, height)
        _freeze_layout(figure)
        picture.figure = figure


def series_style(number: int) -> dict[str, str]:
    """Choose the colour and the marker of one line or set of marks in a plot.

    Args:
        number: Its position among those of the plot, from 0. The styles repeat after seven.

    Returns:
        The keyword arguments `color` and `marker`, for Matplotlib.
    """
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def k_ticks(ks: Iterable[int]) -> list[int]:
    """Choose the ticks for an axis of k, the number of labels per item.

    Args:
        ks: The values of k that are plotted.

    Returns:
        The distinct values in rising order, if there are at most nine. Otherwise those of 1, 2, 3,
        5, 10, 20, 50, 100, 200 and 500 that are in their range, or if none is, every ninth value.
    """
    distinct_ks = sorted(set(ks))
    if len(distinct_ks) <= _MAX_K_TICKS:
        return distinct_ks
    round_ks = [k for k in _ROUND_KS if distinct_ks[0] <= k <= distinct_ks[-1]]
    return round_ks or distinct_ks[::_MAX_K_TICKS]


def plot_over_k(panel: Any, values: pd.Series, **style: Any) -> None:
    """Plot a line over k, the number of labels per item.

    With over 15 points, only those at the ticks that `k_ticks` chooses have markers.

    Args:
        panel: The axes to draw on.
        values: The values, indexed by k.
        **style: Keyword arguments for Matplotlib's `plot`.
    """
    is_marked = values.index.isin(k_ticks(values.index)) | (len(values) <= _MAX_MARKED_POINTS)
    panel.plot(values.index, values, markevery=is_marked, **style)


def format_k_axis(panel: Any, ks: Iterable[int]) -> None:
    """Make a panel's x axis a logarithmic axis of labels per item, with its ticks and label.

    Args:
        panel: The axes.
        ks: The values of k that are plotted.
    """
    ticks = k_ticks(ks)
    panel.set_xscale("log")
    panel.set_xticks(ticks, [str(k) for k in ticks])
    panel.xaxis.set_minor_locator(NullLocator())
    panel.set_xlabel("Labels per item (k)")


def format_cost_axis(panel: Any, unit: str) -> None:
    """Make a panel's x axis a logarithmic axis of cost, with fewer ticks the wider its range is.

    Args:
        panel: The axes, with their data drawn already.
        unit: The unit to name in the label, or an empty string.
    """
    panel.set_xscale("log")
    low, high = panel.get_xlim()
    if high / low > 300:
        ticks_per_decade = [1]
    elif high / low > 20:
        ticks_per_decade = [1, 3]
    else:
        ticks_per_decade = [1, 2, 3, 5, 7]
    panel.xaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=ticks_per_decade))
    panel.xaxis.set_major_formatter("{x:,g}")
    panel.xaxis.set_minor_locator(NullLocator())
    panel.set_xlabel(f"Cost ({unit})" if unit else "Cost")


def _font_families() -> list[str]:
    """List the font families for figures: DejaVu Sans, and then installed ones for other scripts.

    Matplotlib takes each character from the first that has it.
    """
    installed = font_manager.get_font_names()
    fallbacks = sorted(name for name in installed if re.fullmatch(_FALLBACK_FONT_PATTERN, name))
    return ["DejaVu Sans", *fallbacks]


def _stack_panels(figure: Figure, axes: list[Any]) -> None:
    """Rearrange a figure's two panels one above the other, at a size that suits a phone.

    The figure is changed in place. Its heading is removed, both panels get a y label and tick
    labels, and the legend and the layout are made anew.

    Args:
        figure: The figure.
        axes: Its two panels, of which the first goes on top.
    """
    figure.suptitle("")
    grid = figure.add_gridspec(2, 1)
    for row, panel in enumerate(axes):
        panel.set_subplotspec(grid[row])
        panel.set_ylabel(panel.get_ylabel() or axes[0].get_ylabel())
        panel.tick_params(labelleft=True)
    _add_legend_and_resize(figure, axes, width=4.6, height=6.2)
    _freeze_layout(figure)


def _add_legend_and_resize(figure: Figure, axes: list[Any], width: float, height: float) -> None:
    """Replace a figure's legend with one below all panels, and resize the figure in place.

    Equal labels share an entry. If nothing has a label, there is no legend.

    Args:
        figure: The figure.
        axes: The panels whose labelled lines and marks are listed.
        width: The figure's width in inches, which also limits the legend's columns.
        height: Its height in inches, to which that of the legend's rows is added.
    """
    handles_by_label = {
        label: handle
        for panel in axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    figure.legends.clear()
    if handles_by_label:
        entry_characters = max(map(len, handles_by_label)) + _LEGEND_MARKER_CHARACTERS
        max_columns = int(_LEGEND_CHARACTERS_PER_INCH * width) // entry_characters
        columns = max(1, min(len(handles_by_label), max_columns))
        height += _LEGEND_ROW_INCHES * math.ceil(len(handles_by_label) / columns)
        figure.legend(
            handles_by_label.values(), handles_by_label, loc="outside lower center", ncols=columns
        )
    figure.set_size_inches(width, height)


def _freeze_layout(figure: Figure) -> None:
    """Lay a figure out once, in place, and then turn its layout engine off.

    Left to `savefig`, each format would draw it twice.
    """
    engine = ConstrainedLayoutEngine()
    figure.set_layout_engine(engine)
    engine.execute(figure)
    figure.set_layout_engine(None)


def _render_figure(figure: Figure, file_format: str) -> bytes:
    """Return a figure as the bytes of a "png" or "pdf" file, without a creation date."""
    buffer = io.BytesIO()
    metadata = {"CreationDate": None} if file_format == "pdf" else None
    figure.savefig(buffer, format=file_format, dpi="figure", metadata=metadata)
    return buffer.getvalue()
