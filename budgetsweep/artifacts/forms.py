"""Upload files for MTurk and Label Studio. Both name their inputs and answers alike.

A page has slots, numbered from 1. Inputs are `task_id` and `<name>_<slot>`.
"""

import csv
import io
import re
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from budgetsweep.artifacts.task import NO_CLASS, Task
from budgetsweep.folders import json_bytes

# MTurk pastes cells into the page as they are, and refuses characters past U+FFFF. A leading
# =, +, - or @ would make a spreadsheet run the cell.
_UNSAFE = re.compile(r"[&<>\t\n\r\U00010000-\U0010ffff]|\$(?=\{)|^[\s=+\-@＝＋－＠]")


def as_html(text: str) -> str:
    """What a browser shows as exactly this text. Ordinary sentences stay as they are."""
    return _UNSAFE.sub(lambda match: f"&#{ord(match[0])};", text)


def upload_files(
    page: str, task: Task, items: Sequence[dict[str, str]], per_hit: int
) -> dict[str, bytes]:
    """`page` is writing or validation. `items` are the inputs of one slot each."""
    slots = range(1, min(per_hit, len(items)) + 1)
    batch = io.StringIO()
    writer = csv.writer(batch, lineterminator="\r\n")
    writer.writerow(["task_id", *(f"{name}_{slot}" for slot in slots for name in items[0])])
    for start in range(0, len(items), len(slots)):
        cells = [
            as_html(cell) for item in items[start : start + len(slots)] for cell in item.values()
        ]
        # Some uploads fail on empty cells, so the last HIT's spare slots hold a dash.
        writer.writerow([task.id, *cells, *["–"] * (len(slots) * len(items[0]) - len(cells))])
    records = [
        {"data": {"task_id": task.id} | {f"{name}_1": cell for name, cell in item.items()}}
        for item in items
    ]
    files = {
        "mturk.csv": batch.getvalue().encode(),
        "mturk.html": _render(f"{page}.html", task=task, slots=slots),
        "label-studio.json": json_bytes(records),
        "label-studio.xml": _render(f"{page}.xml", task=task),
    }
    if page == "writing":
        files["label-studio.js"] = _render("plugin.js", task=task)
    return files


def _render(template: str, **values: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader("budgetsweep.artifacts"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    # Both tools take a $ for the start of a variable. Label Studio has no way to escape one.
    environment.filters["literal"] = lambda text: escape(text).replace("$", Markup("&#36;"))
    environment.filters["wide_dollars"] = lambda text: text.replace("$", "＄")
    environment.globals["cell"] = lambda name, slot: f"${{{name}_{slot}}}"
    return environment.get_template(template).render(no_class=NO_CLASS, **values).encode()
