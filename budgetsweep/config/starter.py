"""This module writes the config of `budgetsweep init`, fitted to the data and the machine."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import yaml

from budgetsweep.data.annotations import Annotations
from budgetsweep.data.splits import Role, Split
from budgetsweep.errors import InputError, option_name
from budgetsweep.learners.defaults import LAYERS_WITH_MANY_ITEMS, RECIPE, default_recipe
from budgetsweep.learners.encoders import Encoder, default_encoders
from budgetsweep.readers.source import SECOND_FILE_OPTIONS, DataSource, expand_home, is_local_path

_CPU_TOKENS = 80_000
"""Training tokens per epoch beyond which a first sweep on a CPU uses a subset of the items."""
_MIN_CPU_ITEMS = 500
"""That subset has at least this many items, however long the texts are."""
_TEST_ITEMS = 1_500
"""A CPU gets seeds enough to test this many items: fewer cannot tell budgets apart."""
_MAX_K = 100
_CHARACTERS_PER_TOKEN = 4
_MAX_CHARACTERS = 1_000
"""Models read about this much of a text, at the default length limit."""


class StarterModel(NamedTuple):
    """A starter model is an encoder that a first sweep is to train.

    Attributes:
        encoder: Its path and its shape.
        layer: The layer that it ends with, or None to let the sweep choose.
        name: What results are to call it, or None for its name on the Hub or its folder's.
    """

    encoder: Encoder
    layer: int | None = None
    name: str | None = None


def write_starter(
    data: Annotations, source: DataSource, output: Path, force: bool, **options: Any
) -> None:
    """Write a commented config for a first sweep.

    Args:
        data: The labels that the sweep is for.
        source: Where that data is, and the options that it is read with.
        output: The YAML file to write. Its folder is created if need be.
        force: Whether to replace that file if it exists.
        **options: The keyword arguments of `starter_config`.

    Raises:
        InputError: If the file exists without `force` or cannot be written, or the data has no
            texts.
    """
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
    models: Sequence[StarterModel] = (),
    for_campaign: bool = False,
    with_machine: bool = False,
    label_cost: float | None = None,
    budgets: Sequence[float] = (),
    item_cost: float | None = None,
    available_items: int | None = None,
    currency: str = "",
    focus: str | None = None,
) -> str:
    """Choose the settings of a first sweep, and word them as commented YAML.

    Args:
        data: The labels that the sweep is for.
        source: Where that data is, and the options that it is read with.
        folder: Where the config is to be saved, which its relative paths start at.
        gpu: Whether there is a GPU. Without one, the sweep is kept small.
        models: The encoders to train. The default is the smallest one for such texts.
        for_campaign: Whether the sweep races on all of a campaign's items, and makes its winner
            that campaign's model.
        with_machine: Whether it trains on the machine labels of that campaign's pool too.
        label_cost: The price of one label.
        budgets: Totals of new money. With any, the sweep trains only the learning curve that a
            purchase order needs, and not the whole grid.
        item_cost: The price of getting one item, before any label.
        available_items: How many items there are to label, the pilot's included.
        currency: A sign to show before amounts.
        focus: The class that matters most.

    Returns:
        The text of the config. No file is written.

    Raises:
        InputError: If the data has no texts.
    """
    if not data.fields:
        raise InputError(
            f"{data.name} has no texts for a model to read. Name the column with "
            f"{option_name('text')}, or a second file with {option_name('texts')}."
        )
    buyable_items = int(np.isin(Split(data).roles(0), (Role.TRAIN, Role.DEV)).sum())
    sweep = _grid_settings(data, buyable_items, gpu)
    if for_campaign:
        sweep["items"] = []
    if budgets:
        sweep = _curve_settings(sweep, buyable_items)
    elif for_campaign:
        sweep["k"] = sweep["k"][-1:]
    is_race = for_campaign or bool(budgets)
    return _load_template().render(
        name=re.sub(r"[^\w.-]+", "-", data.name).strip("-.") or "sweep",
        about=_describe_data(data),
        data=_data_entry(source, folder),
        for_campaign=for_campaign,
        with_machine=with_machine,
        is_race=is_race,
        label_cost=_int_if_whole(label_cost),
        budgets=[_int_if_whole(total) for total in budgets],
        item_cost=_int_if_whole(item_cost),
        available_items=available_items,
        currency=currency,
        focus=focus,
        **_model_settings(
            models or [StarterModel(default_encoders(data)[0])],
            folder,
            is_race,
            len(data) if for_campaign or gpu else None,
        ),
        **sweep,
    )


def _load_template() -> jinja2.Template:
    """Return the Jinja template of a starter config, with the `yaml` filter that it uses."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("budgetsweep.config"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["yaml"] = _inline_yaml
    return environment.get_template("cluster.yaml.j2")


def _describe_data(data: Annotations) -> str:
    """Write the starter config's comment that counts the items, labels, and classes or tags."""
    items = "synthetic items" if data.synthetic else "items"
    outcomes = "tags" if data.tags else "classes"
    return (
        f"{len(data):,} {items}, {data.counts.sum():,} labels, {len(data.outcomes):,} {outcomes}. "
        "`budgetsweep inspect` shows how they are read."
    )


def _model_settings(
    models: Sequence[StarterModel], folder: Path, is_race: bool, items: int | None
) -> dict[str, Any]:
    """Choose a starter config's models and hyperparameters, as variables for its template.

    Args:
        models: The encoders.
        folder: The config's folder, which a local encoder's relative path must start at.
        is_race: Whether other recipes race against the default one.
        items: The number of items, if there is time to train on all. The default recipe's usual
            numbers of layers then race each other. With None, a single layer is the rival.

    Returns:
        The entries of `models`, the default `recipe`, and under `trainings` each model's name with
        its lists of `layers` and learning `rates`. The default recipe's values come first.
    """
    entries, trainings = [], []
    for encoder, layer, name in models:
        path = encoder.path
        is_local = Path(path).is_dir()
        if is_local and not Path(path).is_absolute():
            path = f"./{os.path.relpath(Path(path).resolve(), folder.resolve())}"
        usual_name = Path(path).name if is_local else path
        details = {"name": None if name == usual_name else name, "layer": layer}
        details = {key: value for key, value in details.items() if value}
        entries.append({"path": path, **details} if details else path)

        recipe = default_recipe(encoder.width, items or 0)
        layers, rates = [recipe.layers], [recipe.learning_rate]
        if is_race:
            layers += [RECIPE.layers, LAYERS_WITH_MANY_ITEMS] if items else [1]
            rates.append(recipe.learning_rate / 3)
        most_layers = layer or encoder.lowest_layer
        layers = list(dict.fromkeys(min(int(number), most_layers) for number in layers))
        trainings.append({"name": name or usual_name, "layers": layers, "rates": rates})
    return {"models": entries, "recipe": recipe, "trainings": trainings}


def _grid_settings(data: Annotations, buyable_items: int, gpu: bool) -> dict[str, Any]:
    """Choose the labels per item, numbers of items and seeds that a first sweep tries.

    Args:
        data: The labels that the sweep is for. Synthetic data gets fixed values of k and 5 seeds.
        buyable_items: The number of training and dev items. The rest are tested on.
        gpu: Whether there is a GPU. Without one, a large dataset is cut to a subset, and there are
            3 to 10 seeds, enough to test about `_TEST_ITEMS` items. With one there are 10.

    Returns:
        Variables for the config's template: `k`, a rising list up to `_choose_largest_k`; `items`,
        which is empty to use all, and has several sizes if k is only 1; the number of `seeds`; and
        the comments `why_k` and `why_items`.
    """
    labels_per_item = data.counts.sum(axis=1)
    largest_k = _choose_largest_k(labels_per_item)
    steps = [1, 2, 3, 5, 10, 20, 50] if gpu or largest_k < 6 else [1, 3, 5, 10, 20]
    k = [step for step in steps if step <= largest_k * 0.8] + [largest_k]
    why_k = f"{(labels_per_item >= largest_k).mean():.0%} of the items have {largest_k} or more."

    cpu_items = _count_items_for_cpu(data)
    uses_subset = not gpu and buyable_items > 1.25 * cpu_items
    items: list[int | str] = []
    why_items = ""
    if largest_k == 1:
        why_k = "Label items several times to compare values of k."
        most_items = cpu_items if uses_subset else buyable_items
        items = [size for size in (most_items // 4, most_items // 2) if size >= 10]
        items.append(cpu_items if uses_subset else "all")
        why_items = "With one label per item, what can be compared is the number of items."
    elif uses_subset:
        items = [cpu_items]
        why_items = (
            f"A subset keeps this first sweep short on a CPU. `all` buys about {buyable_items:,}."
        )

    seeds = 10
    if not gpu:
        test_items_per_seed = len(data) - buyable_items
        seeds = min(10, max(3, math.ceil(_TEST_ITEMS / test_items_per_seed)))
    if data.synthetic:
        k = [1, 3, 5, 10, 20]
        seeds = 5
    return {"k": k, "why_k": why_k, "items": items, "why_items": why_items, "seeds": seeds}


def _choose_largest_k(labels_per_item: np.ndarray) -> int:
    """Choose the most labels per item that a first sweep should try.

    Past the median, a larger k mostly replays the same labels.

    Args:
        labels_per_item: Each item's number of human labels.

    Returns:
        Their lower median. If that is one, but at least a tenth of the items have more, it is the
        lower median among those. It is at most `_MAX_K`.
    """
    median = int(np.quantile(labels_per_item, 0.5, method="lower"))
    has_several = labels_per_item > 1
    if median == 1 and has_several.mean() >= 0.1:
        median = int(np.quantile(labels_per_item[has_several], 0.5, method="lower"))
    return min(median, _MAX_K)


def _count_items_for_cpu(data: Annotations) -> int:
    """Estimate how many of these items a first sweep on a CPU can train on in good time.

    Returns:
        The number whose texts come to about `_CPU_TOKENS` tokens, going by their characters. It is
        rounded to hundreds and at least `_MIN_CPU_ITEMS`, and may exceed the dataset's size.
    """
    characters = sum(
        min(len(text), _MAX_CHARACTERS) for texts in data.texts.values() for text in texts
    )
    tokens_per_item = characters / len(data) / _CHARACTERS_PER_TOKEN + 3
    # A multiple-choice item is read once for each choice, but without the other choices.
    tokens_per_item *= max(1, len(data.choices) / 1.5)
    return max(_MIN_CPU_ITEMS, int(round(_CPU_TOKENS / tokens_per_item, -2)))


def _curve_settings(grid: dict[str, Any], buyable_items: int) -> dict[str, Any]:
    """Narrow a starter config's grid to the `k` and `items` of one learning curve.

    The forecast ties all values of k together, so several numbers of items at the largest k give
    the curve, and k = 1 checks it.

    Args:
        grid: The template variables from `_grid_settings`, which are not changed.
        buyable_items: The number of training and dev items, which "all" stands for.

    Returns:
        A copy in which `k` is 1 and the grid's largest. `items` is an eighth, a quarter and a half
        of the grid's largest number, where those are at least 20, and then that number or "all".
        `why_items` is the comment on them.
    """
    largest = grid["items"][-1] if grid["items"] else "all"
    most_items = buyable_items if largest == "all" else int(largest)
    smaller = [most_items // divisor for divisor in (8, 4, 2)]
    why_items = "Numbers of items for the learning curve."
    if largest != "all":
        why_items += f" The pilot has about {buyable_items:,}, which `all` would use."
    return grid | {
        "k": sorted({1, grid["k"][-1]}),
        "items": [size for size in smaller if size >= 20] + [largest],
        "why_items": why_items,
    }


def _data_entry(source: DataSource, folder: Path) -> Any:
    """Build the value of `data` for a config file that is to be saved in another folder.

    Args:
        source: Where the data is, and the options that it is read with.
        folder: The config's folder. Relative local paths, which start at the working directory, are
            rewritten to start there.

    Returns:
        The path alone, if there is just one and all options are defaults. Otherwise a dict with
        `path` and the options that are not.
    """

    def relative_to_folder(path: str) -> str:
        """Make a relative local path start at `folder`, and leave any other as it is."""
        if not is_local_path(path) or expand_home(path).is_absolute():
            return path
        parent = Path(os.path.relpath(Path(path).parent.resolve(), folder.resolve()))
        relative = str(parent / Path(path).name)
        return relative if is_local_path(relative) else f"./{relative}"

    entry = source.model_dump(exclude_defaults=True)
    paths = [relative_to_folder(path) for path in source.paths]
    entry["path"] = paths if len(paths) > 1 else paths[0]
    for key in SECOND_FILE_OPTIONS:
        if key in entry:
            entry[key] = relative_to_folder(entry[key])
    # A bare list would mean several datasets.
    return entry if len(entry) > 1 or len(paths) > 1 else paths[0]


def _int_if_whole(amount: float | None) -> float | None:
    """Return a whole amount as an int, so that it is written without ".0", and others unchanged."""
    if amount is not None and amount == int(amount):
        return int(amount)
    return amount


def _inline_yaml(value: Any) -> str:
    """Return a value as one line of flow-style YAML, quoted where it needs to be."""
    options: dict[str, Any] = {"default_flow_style": True, "allow_unicode": True, "width": 10**9}
    text = yaml.safe_dump([value], sort_keys=False, **options)
    if "\n" in text.strip():
        text = yaml.safe_dump([value], default_style='"', **options)
    return text.strip()[1:-1]
