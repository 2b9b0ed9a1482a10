"""This module writes the files that publish a task on MTurk or in Label Studio.

A page shows one item in each of its slots, which are numbered from 1. In both tools, a page's
inputs are called `task_id` and `<name>_<slot>`, and its answers are named alike.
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
_UNSAFE_CHARACTER = re.compile(r"[&<>\t\n\r\U00010000-\U0010ffff]|\$(?=\{)|^[\s=+\-@＝＋－＠]")
# Some uploads fail on empty cells, so the last page's spare slots hold a dash.
_SPARE_CELL = "–"


def escape_for_mturk(text: str) -> str:
    """Escape a cell of MTurk's batch file, so that a browser shows exactly this text.

    Args:
        text: Any text.

    Returns:
        The text with HTML character references for unsafe characters. Ordinary sentences stay as
        they are.

    Examples:
        >>> escape_for_mturk("Tom & Jerry")
        'Tom &#38; Jerry'
    """
    return _UNSAFE_CHARACTER.sub(lambda match: f"&#{ord(match[0])};", text)


def make_upload_files(
    page: str, task: Task, items: Sequence[dict[str, str]], per_hit: int
) -> dict[str, bytes]:
    """Build the page layouts and the data that the user uploads to MTurk or Label Studio.

    Args:
        page: "writing" or "validation".
        task: The writing task, which gives the classes and the words that writers must use.
        items: For each item, the values that the page shows or carries, by name. There must be one
            item at least.
        per_hit: The items on one MTurk page. Label Studio always shows one.

    Returns:
        The content of mturk.csv, mturk.html, label-studio.json, label-studio.xml and, for writing,
        label-studio.js, by name. Nothing is written.
    """
    slots = range(1, min(per_hit, len(items)) + 1)
    label_studio_tasks = [
        {"data": {"task_id": task.id} | {f"{name}_1": cell for name, cell in item.items()}}
        for item in items
    ]
    files = {
        "mturk.csv": _mturk_batch_csv(task.id, items, slots),
        "mturk.html": _render_template(f"{page}.html", task=task, slots=slots),
        "label-studio.json": json_bytes(label_studio_tasks),
        "label-studio.xml": _render_template(f"{page}.xml", task=task),
    }
    if page == "writing":
        files["label-studio.js"] = _render_template("plugin.js", task=task)
    return files


def _mturk_batch_csv(task_id: str, items: Sequence[dict[str, str]], slots: range) -> bytes:
    """Build the CSV file that MTurk fills its pages from, with a row for each page.

    Args:
        task_id: The task's hash, which is each row's first cell.
        items: For each item, its values by name. All have the same names.
        slots: The numbers of a page's places for an item, from 1.

    Returns:
        The file as UTF-8, with a column `<name>_<slot>` for each value, escaped for HTML. The last
        page's spare slots hold a dash.
    """
    columns = [f"{name}_{slot}" for slot in slots for name in items[0]]
    batch = io.StringIO()
    writer = csv.writer(batch, lineterminator="\r\n")
    writer.writerow(["task_id", *columns])
    for start in range(0, len(items), len(slots)):
        page_items = items[start : start + len(slots)]
        cells = [escape_for_mturk(cell) for item in page_items for cell in item.values()]
        spare_cells = [_SPARE_CELL] * (len(columns) - len(cells))
        writer.writerow([task_id, *cells, *spare_cells])
    return batch.getvalue().encode()


def _render_template(template: str, **values: Any) -> bytes:
    """Fill in one of this package's Jinja templates with these values, and return it as UTF-8.

    Args:
        template: The name of a file in `artifacts/templates`.
        **values: Its variables, which are escaped for HTML.
    """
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
