"""This script writes config.md from the schema. After a change, a test fails until it is run."""

import json
from pathlib import Path

from pydantic.fields import FieldInfo

from budgetsweep.config.mistakes import config_sections
from budgetsweep.config.schema import Config

PAGE = Path(__file__).with_name("config.md")
OPENING = """\
# Config

<!-- Written by write_config_page.py from the schema's docstrings. Edit those. -->

`data`, `models` and `sweep.k` are enough:

```yaml
data: pilot.csv
models: distilbert/distilbert-base-uncased
sweep:
  k: [1, 3, 5]
```

Relative paths start at the config's folder. Wherever a list is allowed, so is one entry. An
unknown key is an error. `--set sweep.seeds=3` overrides a key for one run. `search`, `artifacts`,
`base` and `overrides` are off unless given. [Data](data.md) explains the keys under `data`, and
[methods](methods.md) what the others compute.
"""
SAME_KEYS = {
    "base.data.": "The keys of `data`.",
    "overrides.training.": "The keys of `training` from `layers` to `max_length`.",
}


def format_default(field: FieldInfo) -> str:
    """Word a key's default as a user would write it.

    Args:
        field: The key's field in the schema.

    Returns:
        A cell of Markdown, which is empty if the key is unset by default.
    """
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value is None or value in ("", [], {}, [None]):
        return ""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value == list(range(10)):  # Seeds are written as their number.
        return "`10`"
    return f"`{json.dumps(value)}`".replace('"', "")


def page() -> str:
    """Return the Markdown of config.md, with a table of keys for each section."""
    lines = [OPENING]
    for prefix, section in config_sections(Config):
        lines.append(f"## `{prefix[:-1]}`\n" if prefix else "## Top level\n")
        if prefix in SAME_KEYS:
            lines.append(f"{SAME_KEYS[prefix]}\n")
            continue
        if prefix:
            lines.append(f"{section.__doc__.splitlines()[0]}\n")
        lines += ["| Key | Default | Meaning |", "|---|---|---|"]
        lines += [
            f"| `{name}` | {format_default(field)} | {' '.join(field.description.split())} |"
            for name, field in section.model_fields.items()
            if field.description
        ]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
