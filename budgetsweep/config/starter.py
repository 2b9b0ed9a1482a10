"""The config that `budgetsweep init` writes, fitted to the data and the machine."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import yaml

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Role, Split
from budgetsweep.errors import InputError, option_name
from budgetsweep.learners.defaults import SMALLEST_MODEL_WIDTHS, default_models, default_recipe
from budgetsweep.readers.source import SECOND_FILE_OPTIONS, DataSource, expand_home, is_local_path

_CPU_TOKENS = 80_000
"""Training tokens per epoch beyond which a first sweep on a CPU uses a subset of the items."""
_TEST_ITEMS = 1_500
"""A CPU gets seeds enough to test this many items: fewer cannot tell budgets apart."""


def write_starter(
    data: Annotations, source: DataSource, output: Path, force: bool, **options: Any
) -> None:
    """`options` are those of `starter_config`."""
    if output.exists() and not force:
        raise InputError(f"{output} exists. Replace it with --force, or name another with -o.")
    text = starter_config(data, source, output.parent, **options)
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with output.open("w" if force else "x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(
            f"{output} cannot be written: {error.strerror}. Name another with --output."
        ) from None


def starter_config(
    data: Annotations,
    source: DataSource,
    folder: Path,
    *,
    gpu: bool = False,
    model: tuple[str, int | None, int] | None = None,
    label_cost: float | None = None,
    budgets: Sequence[float] = (),
    item_cost: float | None = None,
    available_items: int | None = None,
    currency: str = "",
    focus: str | None = None,
) -> str:
    """YAML for a first sweep on `data`, which `source` reads. It is to be saved in `folder`.

    `model` is an order's: its path, layer and width.
    """
    if not data.fields:
        raise InputError(
            f"{data.name} has no texts for a model to read. Name the column with "
            f"{option_name('text')}, or a second file with {option_name('texts')}."
        )
    pool = int(np.isin(Split(data).roles(0), (Role.TRAIN, Role.DEV)).sum())
    why_model = (
        "The order's."
        if model
        else "A small encoder for such texts. Any Hub model or local folder can go here."
    )
    path, layer, width = model or (
        first := default_models(data)[0],
        None,
        SMALLEST_MODEL_WIDTHS[first],
    )
    recipe = default_recipe(width, gpu)
    sweep = _grid_settings(data, pool, gpu)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("budgetsweep.config"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["yaml"] = _inline_yaml
    return environment.get_template("cluster.yaml.j2").render(
        name=re.sub(r"[^\w.-]+", "-", data.name).strip("-.") or "sweep",
        about=f"{len(data):,} {'synthetic ' * data.synthetic}items, {data.counts.sum():,} labels, "
        f"{len(data.outcomes):,} {'tags' if data.tags else 'classes'}. `budgetsweep inspect` shows "
        "how they are read.",
        data=_data_entry(source, folder),
        model={"path": path, "layer": layer} if layer else path,
        why_model=why_model,
        gpu=gpu,
        recipe=recipe,
        layers=min(recipe.layers, layer or recipe.layers)
        if isinstance(recipe.layers, int)
        else "all",
        fewer_layers=min(3, layer or 3) if gpu else 1,
        label_cost=label_cost and _int_if_whole(label_cost),
        budgets=list(map(_int_if_whole, budgets)),
        item_cost=item_cost and _int_if_whole(item_cost),
        available_items=available_items,
        currency=currency,
        focus=focus,
        **_curve_settings(sweep, pool) if budgets else sweep,
    )


def _grid_settings(data: Annotations, pool: int, gpu: bool) -> dict[str, Any]:
    depth = data.counts.sum(axis=1)
    # Past what half of the items have, a larger k would mostly replay the same labels.
    usual = int(np.quantile(depth, 0.5, method="lower"))
    if usual == 1 and (depth > 1).mean() >= 0.1:
        usual = int(np.quantile(depth[depth > 1], 0.5, method="lower"))
    top = min(usual, 100)
    steps = [1, 2, 3, 5, 10, 20, 50] if gpu or top < 6 else [1, 3, 5, 10, 20]
    k = [step for step in steps if step <= top * 0.8] + [top]
    why_k = f"{(depth >= top).mean():.0%} of the items have {top} or more."
    if top == 1:
        why_k = "Label items several times to compare values of k."

    characters = sum(min(len(text), 1_000) for texts in data.texts.values() for text in texts)
    tokens = (characters / len(data) / 4 + 3) * max(1, len(data.choices) / 1.5)
    affordable = max(500, int(round(_CPU_TOKENS / tokens, -2)))
    items: list[int | str] = []
    why_items = ""
    if not gpu and pool > 1.25 * affordable:
        items = [affordable]
        why_items = f"A subset keeps this first sweep short on a CPU. `all` buys about {pool:,}."
    if top == 1:
        most = affordable if items else pool
        items = [*(size for size in (most // 4, most // 2) if size >= 10), *(items or ["all"])]
        why_items = "With one label per item, what can be compared is the number of items."
    seeds = 10 if gpu else min(10, max(3, math.ceil(_TEST_ITEMS / (len(data) - pool))))
    if data.synthetic:
        k, seeds = [1, 3, 5, 10, 20], 5
    return {"k": k, "why_k": why_k, "items": items, "why_items": why_items, "seeds": seeds}


def _curve_settings(grid: dict[str, Any], pool: int) -> dict[str, Any]:
    """The law ties depths together, so sizes at one depth give the curve, and k = 1 checks it."""
    largest = grid["items"][-1] if grid["items"] else "all"
    most = pool if largest == "all" else int(largest)
    sizes = [size for part in (8, 4, 2) if (size := most // part) >= 20]
    return grid | {
        "k": sorted({1, grid["k"][-1]}),
        "items": [*sizes, largest],
        "why_items": "Numbers of items for the learning curve."
        + f" The pilot has about {pool:,}, which `all` would use." * (largest != "all"),
    }


def _data_entry(source: DataSource, folder: Path) -> Any:
    """The source as it is written under `data`, with relative paths starting at `folder`."""

    def rebased(entry: str) -> str:
        if not is_local_path(entry) or expand_home(entry).is_absolute():
            return entry
        path = Path(os.path.relpath(Path(entry).parent.resolve(), folder.resolve()))
        inside = str(path / Path(entry).name)
        return inside if is_local_path(inside) else f"./{inside}"

    entry = source.model_dump(exclude_defaults=True)
    paths = list(map(rebased, source.paths))
    entry["path"] = paths if len(paths) > 1 else paths[0]
    entry.update({key: rebased(entry[key]) for key in SECOND_FILE_OPTIONS if key in entry})
    # A bare list would mean several datasets.
    return entry if len(entry) > 1 or len(paths) > 1 else paths[0]


def _int_if_whole(amount: float) -> float:
    return int(amount) if amount == int(amount) else amount


def _inline_yaml(value: Any) -> str:
    """One line of YAML, quoted where it needs to be."""
    options: dict[str, Any] = {"default_flow_style": True, "allow_unicode": True, "width": 10**9}
    text = yaml.safe_dump([value], sort_keys=False, **options)
    if "\n" in text.strip():
        text = yaml.safe_dump([value], default_style='"', **options)
    return text.strip()[1:-1]
