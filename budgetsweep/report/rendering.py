"""HTML pages: each is one file that opens offline."""

import base64
import io
import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from PIL import Image

from budgetsweep.report.drawing import COLOURS, Picture


def render(template: str, **values: Any) -> str:
    """Everything is escaped, so users' text stays text."""
    environment = Environment(
        loader=PackageLoader("budgetsweep.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embedded"] = _embedded
    environment.filters["with_commands"] = _with_commands
    environment.tests["picture"] = lambda block: isinstance(block, Picture)
    return environment.get_template(template).render(colours=COLOURS, **values)


def _with_commands(note: str) -> Markup:
    """Notes are worded for a terminal too, where commands stand in backticks."""
    command = r"`((?:budgetsweep|advise|next|export)\b[^`]*)`"
    return Markup(re.sub(command, r"<code>\1</code>", str(escape(note))))


def _embedded(png: bytes) -> str:
    """As base64, with a palette: that halves a page that is meant to be sent by mail."""
    buffer = io.BytesIO()
    image = Image.open(io.BytesIO(png)).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(buffer, "png")
    return base64.b64encode(buffer.getvalue()).decode()
