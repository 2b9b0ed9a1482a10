"""This module fills in the HTML templates, so that each page is one file that opens offline."""

import base64
import io
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from PIL import Image

from budgetsweep.report.drawing import COLOURS, Picture

_COMMAND_IN_BACKTICKS = r"`((?:budgetsweep|advise|next|export)\b[^`]*)`"


def render(template: str, **values: Any) -> str:
    """Fill in one of the report's Jinja templates.

    Args:
        template: The file's name in the templates folder.
        **values: The template's variables. They are escaped, so users' text stays text.

    Returns:
        The page's HTML.

    Raises:
        jinja2.UndefinedError: If the template uses a variable that is not given.

    Examples:
        >>> page = render("gaps.html", heading="<b>pilot</b>", notes=[], blocks=[])
        >>> "&lt;b&gt;pilot&lt;/b&gt;" in page
        True
    """
    environment = Environment(
        loader=PackageLoader("budgetsweep.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["encode_png"] = _encode_png
    environment.filters["mark_up_commands"] = _mark_up_commands
    environment.tests["picture"] = lambda block: isinstance(block, Picture)
    return environment.get_template(template).render(colours=COLOURS, **values)


def _mark_up_commands(note: str) -> Markup:
    """Escape a note for HTML, and turn its commands in backticks into code elements.

    They stand in backticks because notes are worded for a terminal too.

    Args:
        note: Plain text.

    Returns:
        HTML that is safe to insert. Only backticked text that starts with the word budgetsweep,
        advise, next or export becomes code, and other backticks stay.
    """
    return Markup(re.sub(_COMMAND_IN_BACKTICKS, r"<code>\1</code>", str(escape(note))))


def _encode_png(png: bytes) -> str:
    """Reduce a PNG to 256 colours and encode it in base64, to embed it in a page.

    The palette halves the size of a page that is meant to be sent by mail.

    Args:
        png: The bytes of a PNG file.

    Returns:
        The base64 text of the smaller PNG, without a "data:" prefix.
    """
    buffer = io.BytesIO()
    image = Image.open(io.BytesIO(png)).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(buffer, "png")
    return base64.b64encode(buffer.getvalue()).decode()
