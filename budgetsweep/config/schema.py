"""This module defines every config key, with its meaning and default.

The docstrings of the sections and their fields are the text of docs/config.md.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from budgetsweep.budgets.prices import Prices
from budgetsweep.budgets.strategies import FROM_SHARES
from budgetsweep.config.mistakes import as_input_error
from budgetsweep.config.values import (
    MAX_AXIS_VALUES,
    Amount,
    Axis,
    Count,
    CustomLearner,
    CustomMetric,
    DataEntry,
    Distinct,
    Items,
    Layers,
    PathText,
    Policies,
    Positive,
    Range,
    Ranges,
    Sampler,
    Share,
    Storage,
    Strategies,
    axis_of,
    expand_ranges,
    serialize_axis,
)
from budgetsweep.data.annotations import Annotations
from budgetsweep.data.texts import partial_input_fields
from budgetsweep.errors import did_you_mean
from budgetsweep.learners.custom import Learner
from budgetsweep.redaction import redact
from budgetsweep.scoring.metric_types import FitMetric
from budgetsweep.scoring.metrics import FIT_METRICS
from budgetsweep.settings import NotBool, OneOrMany, Section

_ON_WORDS = ("true", "yes", "on")
_OFF_WORDS = ("false", "no", "off")


class ModelSource(Section):
    """A Hugging Face model."""

    path: PathText
    """A model on the Hub, or a local folder."""
    name: str | None = None
    """What results call this model. The default is the Hub name or the folder's name."""
    revision: str | None = None
    """A Hub branch, tag or commit. The default is the commit that this output first used."""
    head: list[str] | Literal["new"] | None = None
    """The data's classes in the order of the model's outputs, or `new` to train a fresh head. By default they are matched by name."""
    layer: Count | None = None
    """With `training.start: probe`, the layer that the encoder ends with. The default is the one whose probe does best, or what this output first used."""
    learner: CustomLearner = None
    """In Python, your own [model or loss](extending.md#a-model-or-a-loss), which then names the path. It may also stand alone in `models`."""

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        """Take a bare name, path or learner as a mapping with just that."""
        if isinstance(value, str | Path):
            return {"path": str(value)}
        if isinstance(value, Learner | type):
            value = {"learner": value}
        if isinstance(value, dict) and "learner" in value:
            return {"path": str(getattr(value["learner"], "model", None) or "")} | value
        return value


class Sweep(Section):
    """The budgets to replay."""

    k: Annotated[list[Count], Ranges] = []
    """Labels per item: a list, or a range such as `"1..100"`."""
    policies: Policies = []
    """Other ways to spend: `{uneven: {k: 10, share: 0.2}}`, `{until_lead: {lead: 3, cap: [7, 15]}}`, `{by_probe: {labels_per_item: 0.5}}`, `{with_machine: {k: 1}}`, or in Python your own."""
    items: Annotated[list[Items], OneOrMany, Distinct] = ["all"]
    """Numbers of training and dev items to buy, or `all`."""
    design: Literal["grid", "curve"] = "grid"
    """`grid` trains every k on every number of items, and on those that `costs.budgets` would buy. `curve` trains only what an order needs: the largest k on each number of items, and the others on the largest number. Several models or recipes [race](methods.md#the-race) first."""
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**32), NotBool]], Distinct] = list(
        range(10)
    )
    """A number of seeds, or a list of them. Ten seeds test every item once."""
    strategies: Strategies = list(FROM_SHARES)
    """What to train on: each item's `majority` label, its label `distribution`, what [`dawid_skene` or `mace`](methods.md#strategies) infers from the annotators, or in Python your own."""
    nested: bool = True
    """Whether D_k lies inside D_(k+1). With `false`, labels are reshuffled for every k."""
    sample: Literal["items", "annotators"] = "items"
    """Shuffle each item's labels, or take the same k annotators for all items."""

    @field_validator("seeds", mode="before")
    @classmethod
    def _expand_seeds(cls, value: Any) -> Any:
        """Turn a count n into the seeds 0 to n - 1, and write out the ranges in a list.

        Raises:
            ValueError: If a count is not a whole number from 1 to `MAX_AXIS_VALUES`, or a range
                falls or is longer than that.
        """
        if isinstance(value, int | float) or (isinstance(value, str) and value.isdecimal()):
            if isinstance(value, bool) or float(value) not in range(1, MAX_AXIS_VALUES + 1):
                raise ValueError(
                    f"should be a whole number from 1 to {MAX_AXIS_VALUES:,}, or a list"
                )
            return list(range(int(value)))
        return expand_ranges(value)

    @model_validator(mode="after")
    def _require_k_or_policies(self) -> "Sweep":
        """Raise `ValueError` if both `k` and `policies` are empty, and else return the section."""
        if not self.k and not self.policies:
            raise ValueError("needs k, as in k: [1, 3, 5], or policies")
        return self


class Recipes(Section):
    """Hyperparameters. A list is an axis of the sweep."""

    layers: Annotated[list[Any] | Range, axis_of(Layers), Axis] = ["all"]
    """How many of the top layers to train: `all`, a number, or 0 for the head alone."""
    learning_rate: Annotated[list[float] | Range, axis_of(Positive), Axis] = [5e-5]
    """AdamW's peak rate."""
    batch_size: Annotated[list[int] | Range, axis_of(Count), Axis] = [32]
    """Items per optimizer step."""
    epochs: Annotated[list[int] | Range, axis_of(Annotated[int, Field(ge=0), NotBool]), Axis] = [3]
    """Passes over the training items. Data maps need at least two, and 0 is the probe alone."""
    weight_decay: Annotated[list[float] | Range, axis_of(Amount), Axis] = [0.0]
    """AdamW's decay. Biases and normalisation weights are exempt."""
    warmup_ratio: Annotated[list[float] | Range, axis_of(Share), Axis] = [0.0]
    """The share of steps over which the rate rises from zero."""
    label_smoothing: Annotated[list[float] | Range, axis_of(Share), Axis] = [0.0]
    """The share of each target that is spread evenly over the classes."""
    dropout: Annotated[list[float | None] | Range, axis_of(Share | None), Axis] = [None]
    """The dropout rate in the trained layers. The default is the model's own, or from a probe none."""
    schedule: Annotated[list[Literal["linear", "cosine", "constant"]], OneOrMany, Distinct] = [
        "linear"
    ]
    """How the rate goes on after the warm-up: `linear` or `cosine` down to zero, or `constant`."""
    max_length: Annotated[list[int] | Range, axis_of(Annotated[int, Field(ge=8)])] = [256]
    """Tokens kept per text or pair. Texts that are cut are counted in the report."""

    @field_serializer("max_length")
    def _serialize_max_length(self, axis: list[int] | Range) -> Any:
        """Write a single limit as a number, which is how outputs store it."""
        return axis[0] if isinstance(axis, list) and len(axis) == 1 else serialize_axis(axis)

    @property
    def longest_length(self) -> int:
        """The largest value under `max_length`."""
        axis = self.max_length
        return int(axis.high) if isinstance(axis, Range) else max(axis)


class Training(Recipes):
    """Hyperparameters, and how fits are computed. A list is an axis, and under a `search` so is a range such as `{low: 1e-5, high: 1e-3, log: true}`."""

    start: Literal["probe", "checkpoint"] | None = None
    """`probe` puts a probe's weights in the head before training. `checkpoint` keeps the model's own pooling and head, as the paper does, and is the default where that head has the data's classes or `base` trains one. An output keeps what it first used."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` keeps what the output already uses; for a new one, bfloat16 on a GPU that has it, or on this machine's CPU if that has it and Ray is `local`. Otherwise float32."""
    micro_batch: Count | None = None
    """Items per forward pass, to save memory. It is halved when memory runs out."""


class Override(Section):
    """Other hyperparameters for some models or datasets. Later entries win."""

    models: Annotated[list[str], OneOrMany] = []
    """Names of the models that it applies to. The default is all."""
    datasets: Annotated[list[str], OneOrMany] = []
    """Names of the datasets that it applies to. The default is all."""
    training: Recipes
    """The hyperparameters to replace."""


class Base(Section):
    """A first fine-tune of each model on large single-label data, shared by all its fits."""

    data: Annotated[list[DataEntry], OneOrMany, Field(min_length=1)]
    """One source or a list, as under `data`."""
    datasets: Annotated[list[str], OneOrMany] = []
    """Names of the sweep's datasets that start from it. The default is all."""
    learning_rate: Positive = 3e-5
    """As under `training`."""
    batch_size: Count = 32
    """Items per optimizer step, over all workers together."""
    epochs: Count = 3
    """As under `training`."""
    weight_decay: Amount = 0.0
    """As under `training`."""
    warmup_ratio: Share = 0.1
    """As under `training`."""
    workers: Count = 1
    """Data-parallel Ray Train workers. On GPUs each takes a whole card."""
    checkpoint_seconds: Amount = 600
    """Time between checkpoints."""


class Select(Section):
    """Choices made for each budget and seed, on the dev labels that the budget bought."""

    recipe: bool = False
    """Choose among the hyperparameter combinations, so that a curve shows the best at each k."""
    epoch: bool = False
    """Score each fit at its best epoch and not its last."""
    by: Literal["calibrated_loss", "loss", "accuracy"] = "calibrated_loss"
    """What best means: dev cross-entropy after or before fitting a temperature, or dev accuracy."""


class Costs(Section):
    """Prices, in any one currency."""

    label_cost: Amount = 1.0
    """The price of one label. With the default, costs count labels."""
    item_cost: Amount = 0.0
    """The price of getting one item, before any label."""
    machine_cost: Amount = 0.0
    """The price of one machine label, for the policy `with_machine`."""
    budgets: Annotated[list[Positive], OneOrMany] = []
    """Totals of new money, on top of the labels that you own. Each gets an order."""
    available_items: Count | None = None
    """How many items there are to label, the pilot's included. The default is no limit."""
    max_labels_per_item: Count | None = None
    """The most labels that an order may put on one item, such as your number of annotators."""
    currency: str = ""
    """A sign to show before amounts, such as `$`."""

    @model_validator(mode="after")
    def _require_label_cost(self) -> "Costs":
        """Raise `ValueError` if `label_cost` is zero, and else return the section."""
        if not self.label_cost:
            raise ValueError("label_cost should be above 0: free labels need no budget")
        return self

    def total_cost(self, bill: Mapping[str, float]) -> float:
        """Price the labels that one budget bought, with the items that they are on.

        Args:
            bill: A purchase's `label_statistics`: the numbers of `items` that people labelled, of
                their `labels`, and of `machine_items`, which have one machine label each and no
                other.

        Returns:
            `label_cost` for each human label, `machine_cost` for each machine item, and `item_cost`
            for each item of either kind, added up.
        """
        human_cost = Prices(self.label_cost, self.item_cost).cost(bill["items"], bill["labels"])
        machine_items = bill["machine_items"]
        machine_cost = Prices(self.machine_cost, self.item_cost).cost(machine_items, machine_items)
        return human_cost + machine_cost


class Analysis(Section):
    """How stored fits are explained. Only `null_model` can cause training."""

    metrics: Annotated[list[CustomMetric], OneOrMany] = []
    """In Python, [your own metrics](extending.md#a-metric), beside the built-in ones."""
    metric: str = "accuracy"
    """What the report's answer is about, and what an order is to improve unless there is a focus."""
    focus: str | None = None
    """A class that matters most. Orders are then about its average precision."""
    probe: str | None = "auto"
    """The frozen encoder whose probe policies see, or `auto` for a small one. With null, an order is not checked against the probe that `advise` would choose."""
    null_model: Literal["prior", "finetune"] = "prior"
    """V-information's baseline: the training targets' class prior, or the model trained on empty input."""
    ambiguous_percentile: Annotated[float, Field(gt=0, lt=100)] = 67
    """Variability above this percentile, taken at the smallest k, makes an item ambiguous."""
    easy_confidence: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """Other items are easy from this confidence up, and hard below it."""
    tolerance: dict[str, Amount] = {}
    """Metric → the difference not worth paying for. Defaults: 0.02 for KL, 0.002 for RPS, 0.01 for the rest."""

    @property
    def encoder(self) -> str | None:
        """The encoder that the `probe` key names, or None if that key is `auto` or null."""
        return None if self.probe == "auto" else self.probe

    @property
    def tolerances(self) -> dict[str, float]:
        """For every metric, by key, the difference in it that is not worth paying for.

        It is the value under `tolerance`, or else the metric's default.
        """
        return {key: metric.tolerance for key, metric in self.definitions.items()} | self.tolerance

    @property
    def definitions(self) -> dict[str, FitMetric]:
        """All metrics that fits are scored on, by key, with the user's own last."""
        return FIT_METRICS | {metric.name: metric.definition for metric in self.metrics}

    def check_metric_name(self, name: str) -> str:
        """Check that fits are scored on a metric.

        Args:
            name: The metric's key.

        Returns:
            The key.

        Raises:
            ValueError: If they are not.
        """
        keys = self.definitions
        if name not in keys:
            raise ValueError(f"should be one of {', '.join(keys)}.{did_you_mean(name, keys)}")
        return name

    @field_validator("metrics")
    @classmethod
    def _refuse_repeated_names(cls, metrics: list[Any]) -> list[Any]:
        """Return the user's metrics, or raise `ValueError` if one has another metric's name."""
        names = [*FIT_METRICS, *(metric.name for metric in metrics)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f'has a second metric called {repeated[0]}. Give it a name="…"')
        return metrics

    @field_validator("metric", "tolerance")
    @classmethod
    def _check_metric_names(cls, value: Any, info: ValidationInfo) -> Any:
        """Return a metric's key, or a mapping from such keys, if fits are scored on each."""
        if "metrics" in info.data:  # Otherwise those have an error of their own.
            known = cls.model_construct(metrics=info.data["metrics"])
            for name in value if isinstance(value, dict) else [value]:
                known.check_metric_name(name)
        return value


class Search(Section):
    """Search the sweep's axes with Optuna instead of running their grid."""

    trials: Count = 30
    """How many different configurations to try for each dataset and model."""
    metric: str = "kl_nats_calibrated"
    """What to optimise, on dev items against the reference."""
    max_cost: Positive | None = None
    """Find the best quality at up to this cost. Without it, find the Pareto front of cost and quality."""
    prune: bool = True
    """Give up on a trial that is clearly behind after its first seeds. Otherwise each gets every seed."""
    batch: Count = 5
    """Configurations suggested at a time. Raise it if workers are idle."""
    sampler: Sampler = "guided"
    """`guided` for Optuna's TPE, `random` to compare it with, or in Python any of Optuna's samplers."""
    storage: Storage = None
    """A database's address, or in Python any of Optuna's storages, that gets the study too."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """The seed of `guided` and `random`."""
    holdout: Annotated[float, Field(gt=0, le=0.5)] = 0.15
    """The share of items set aside, on which only the winner is scored."""


class Artifacts(Section):
    """Train every point on one field alone too, and list cue words. `artifacts: true` takes the defaults."""

    field: str | None = None
    """The field that the model may see. The default is a pair's second, or a multiple-choice task's options."""
    warn_gap: Amount = 10
    """Warn when that field alone beats the majority class by this many points of accuracy."""

    def visible_fields(self, data: Annotations) -> tuple[str, ...]:
        """Name the text fields that a fit on part of the input may see, with the rest hidden.

        Args:
            data: A pair or multiple-choice dataset.

        Returns:
            `field` alone if it is set, and otherwise a multiple-choice task's options, or a pair's
            second field.

        Raises:
            InputError: If the data has no such field, or `field` is not set and there is only one.
        """
        return partial_input_fields(data, self.field)


class Cluster(Section):
    """Where fits run."""

    address: str = "local"
    """`local`, `auto`, `host:port`, or `http://head:8265` to submit a Ray job."""
    cpus_per_worker: Count = 1
    """CPUs, and so threads, for each worker."""
    gpus_per_worker: Annotated[Amount | Literal["auto"], Field(union_mode="left_to_right")] = "auto"
    """0, a fraction such as 0.25, or 1. `auto` fits as many workers on a card as its memory allows."""
    max_workers: Count | None = None
    """The most fits at once. The default is what the cluster's cores, cards and memory hold, as nodes join; set it higher to make an autoscaler add nodes."""
    cache_gb: Amount | None = None
    """The most memory for one model's frozen states. The default is half of Ray's object store."""

    @property
    def submits_job(self) -> bool:
        """Whether `address` is an HTTP(S) URL, so that the sweep is submitted as a Ray job."""
        return self.address.startswith(("http://", "https://"))

    @property
    def can_grow(self) -> bool:
        """Whether the cluster may gain nodes that are worth waiting for.

        That is assumed if `address` is not `local` and `max_workers` is set.
        """
        return self.address != "local" and self.max_workers is not None

    @field_validator("address")
    @classmethod
    def _check_address(cls, value: str) -> str:
        """Return the address if it is `local`, `auto`, `host:port` or a URL without a login.

        Raises:
            ValueError: If it is none of those.
        """
        if not re.fullmatch(r"local|auto|https?://[^\s@]+|[^\s/]+:\d{1,5}", value):
            raise ValueError("should be local, auto, host:port or http://head:8265")
        return value

    @field_validator("gpus_per_worker")
    @classmethod
    def _at_most_one_card(cls, value: float | str) -> float | str:
        """Return `gpus_per_worker` if it is `auto` or at most 1, and else raise `ValueError`."""
        if not isinstance(value, str) and value > 1:
            raise ValueError("should be at most 1: a fit runs on one card")
        return value


class Tracking(Section):
    """MLflow."""

    uri: str | None = None
    """The tracking server. The default is `MLFLOW_TRACKING_URI`, else SQLite at `<output>/mlflow.db`."""
    experiment: str | None = None
    """The experiment's name. The default is the sweep's."""
    texts: bool = False
    """Leave the items' texts in the report and the tables that go to a server or database outside the output."""
    tags: dict[str, str] = {}
    """Tags for every run, such as `{paper: emnlp}`."""


class StoredSearch(Search):
    """A search's settings as an output keeps them, with names in place of Optuna's objects."""

    sampler: str = "guided"


class Reporting(Section):
    """The part of a config that is stored with the plan, since a report depends on it."""

    name: str
    select: Select
    costs: Costs
    analysis: Analysis
    search: StoredSearch | None
    artifacts: Artifacts | None
    tracking: Tracking


class Config(Section):
    """A config describes a sweep. `data`, `models` and `sweep.k` are enough.

    Args:
        **keys: The top-level keys of a config file, with a dict for each section. docs/config.md
            lists them. Here `data` also takes DataFrames and `Annotations`, and your own
            policies, strategies, metrics and learners go where the built-in ones do.

    Raises:
        InputError: If a key is unknown or missing, or its value is not valid.

    Examples:
        >>> import budgetsweep as bs
        >>> config = bs.Config(data="pilot.csv", models="encoder", sweep={"k": "1..3", "seeds": 2})
        >>> config.sweep.k, config.sweep.seeds
        ([1, 2, 3], [0, 1])
        >>> config.training.epochs
        [3]
    """

    name: Annotated[str, Field(min_length=1)] = "sweep"
    """The sweep's name. For a config file, the default is the file's."""
    output: PathText = ""
    """A folder or `s3://bucket/prefix`. The default is `runs/<name>`."""
    data: Annotated[list[DataEntry], OneOrMany, Field(min_length=1)]
    """One dataset or a list: a name, a path, or a mapping with reading options."""
    models: Annotated[list[ModelSource], OneOrMany, Field(min_length=1)]
    """One model or a list: a Hub name, a folder, or a mapping."""
    update_campaign: bool = False
    """If the data is a campaign, make the best model and recipe that campaign's when the sweep is complete."""
    sweep: Sweep
    training: Training = Training()
    overrides: Annotated[list[Override], OneOrMany] = []
    base: Annotated[list[Base], OneOrMany] = []
    select: Select = Select()
    costs: Costs = Costs()
    analysis: Analysis = Analysis()
    search: Search | None = None
    artifacts: Artifacts | None = None
    cluster: Cluster = Cluster()
    tracking: Tracking = Tracking()

    _folder: Path | None = PrivateAttr(default=None)

    def __init__(self, /, **keys: Any) -> None:
        """Validate the keys, and raise any mistake as `InputError`."""
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise as_input_error(error, Config, "Config", {}) from None

    # Parsing does not go through __init__, so that a file's errors keep their places.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @field_validator("artifacts", mode="before")
    @classmethod
    def _parse_artifacts_switch(cls, value: Any) -> Any:
        """Take `artifacts: true` as the section with its defaults, and `false` as no section.

        Returns:
            An empty dict for true, yes or on, None for false, no or off, in any case, and any other
            value unchanged.
        """
        word = str(value).lower()
        if word in _ON_WORDS:
            return {}
        if word in _OFF_WORDS:
            return None
        return value

    @model_validator(mode="after")
    def _check_across_sections(self) -> "Config":
        """Return the config, or raise `ValueError` if one section needs what another lacks."""
        analysis = self.analysis
        if any(metric.function is None for metric in analysis.metrics):
            raise ValueError("analysis.metrics takes your own, in Python, as a bs.Metric")
        if self.costs.budgets and analysis.metric not in FIT_METRICS:
            raise ValueError(
                f"Orders cannot be forecast for {analysis.metric}. Remove costs.budgets, or give "
                "analysis.metric a built-in one"
            )
        if self.search:
            try:
                analysis.check_metric_name(self.search.metric)
            except ValueError as error:
                raise ValueError(f"search.metric {error}") from None
            return self
        for training in (self.training, *(override.training for override in self.overrides)):
            for name, axis in training:
                if isinstance(axis, Range):
                    raise ValueError(
                        f"training.{name} is a range, which only a search can draw from. Add a "
                        "search section, as in search: {trials: 30}, or list some values"
                    )
        return self

    @property
    def folder(self) -> Path:
        """Where relative paths start: at the config file's folder, or the working directory."""
        return self._folder or Path.cwd()

    def reporting(self) -> Reporting:
        """Return a copy of the sections that a report depends on, without credentials or code.

        They are `name`, `select`, `costs`, `analysis`, `search`, `artifacts` and `tracking`.
        """
        sections = self.model_dump(mode="json", include=set(Reporting.model_fields))
        if self.tracking.uri:
            sections["tracking"]["uri"] = redact(self.tracking.uri)
        if self.search:
            sections["search"]["storage"] = None
        return Reporting(**sections)

    @property
    def holdout(self) -> float:
        """The share of items that a search sets aside for its winner, or 0 without a search."""
        return self.search.holdout if self.search else 0.0

    @property
    def destination(self) -> str:
        """Where the sweep's results go: `output`, or by default `runs/<name>`."""
        return self.output or f"runs/{self.name}"
