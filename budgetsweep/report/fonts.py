"""Users' names in figures, in whatever script, and never as empty boxes."""

import logging
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

log = logging.getLogger(__name__)

_DEFAULT = "DejaVu Sans"


def make_legible(figure: Figure) -> None:
    """Find each character a font on this machine, or else spell out its code."""
    for text in figure.findobj(Text):
        families = dict.fromkeys(filter(None, map(_family_with, text.get_text())))
        if set(families) - {_DEFAULT}:
            text.set_fontfamily([_DEFAULT, *families])
    for axis in [axis for panel in figure.axes for axis in (panel.xaxis, panel.yaxis)]:
        # Tick labels are written again when they are drawn.
        labels = [
            tick.label1.get_text() for tick in axis.majorTicks[: len(axis.get_majorticklocs())]
        ]
        if (spelt := list(map(_spelt_out, labels))) != labels:
            axis.set_ticks(axis.get_majorticklocs(), spelt)
    for text in figure.findobj(Text):
        if (spelt_out := _spelt_out(text.get_text())) != text.get_text():
            text.set_text(spelt_out)


def _spelt_out(text: str) -> str:
    return "".join(one if _family_with(one) else ascii(one)[1:-1] for one in text)


@cache
def _family_with(character: str) -> str | None:
    if character.isascii():
        return _DEFAULT
    # Last Resort has a box for every character.
    fonts = [f for f in font_manager.fontManager.ttflist if not f.name.startswith("Last Resort")]
    for font in sorted(fonts, key=lambda f: (f.name != _DEFAULT, f.weight != 400, f.style, f.name)):
        if ord(character) in _characters(font.fname):
            return font.name
    _warn_once()
    return None


@cache
def _characters(file: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(file).get_charmap())
    except (OSError, RuntimeError):
        return frozenset()


@cache
def _warn_once() -> None:
    log.warning(
        "No font here has all the characters in your names, so figures show their codes. Install "
        "one, such as Noto Sans CJK, and delete matplotlib's font cache."
    )
