import warnings

from matplotlib.text import Text

from budgetsweep.report import fonts
from budgetsweep.report.drawing import Picture, panels


def test_no_character_is_drawn_as_a_box():
    picture = Picture("name", "title", "reading")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph .* missing")
        with panels(picture, 2, "感情 · हिन्दी") as axes:
            axes[0].plot([0, 1], label="ポリシー")
            axes[1].set_xticks([0, 1], ["한국어", "café"])
    shown = " ".join(text.get_text() for text in axes[0].figure.findobj(Text))
    assert "café" in shown
    assert ("한국어" if fonts._family_with("한") else r"\ud55c\uad6d\uc5b4") in shown
