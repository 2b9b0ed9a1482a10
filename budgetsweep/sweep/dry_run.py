"""This module estimates the fits, time and disk of a sweep, for `run --dry-run`."""

import os
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from budgetsweep.config.schema import Config
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.learners.finetune import FineTune
from budgetsweep.learners.fits import FitLogits, Recipe
from budgetsweep.learners.learner import Learner
from budgetsweep.progress import format_duration
from budgetsweep.store.store import Store
from budgetsweep.sweep.planner import Planner, prepare_sweep
from budgetsweep.sweep.race import Race

_START_UP_SECONDS = 45
_POINT_SECONDS = 0.04
"""The time that it takes to store, score and track one point."""
_TRAINING_SHARE = 0.8
"""The share of a dataset's items that a fit trains on."""
_TIMED_FITS = 9
"""At most this many finished fits of a recipe are read, to learn how long its others will take."""
_BENCHMARK_SECONDS = 0.4
_REPORT_MB = 3
"""The size of the report and the figures of one dataset and model."""


def describe_dry_run(config: Config) -> str:
    """Estimate what a run would take, without starting Ray or writing to the output.

    Args:
        config: The sweep.

    Returns:
        Lines for the user: the numbers of fits that are planned and done, the time, and the disk.

    Raises:
        InputError: If the config, the data, a model or the output cannot be used.

    Examples:
        >>> from budgetsweep.config.reading import read_config
        >>> print(describe_dry_run(read_config("sweep.yaml")))
        Fits: 8 for 8 points
        Already done: 8
        Disk: about 3 MB in all
    """
    store, planner = prepare_sweep(config)
    planner.use_precision(store.resolve_precision(config.training.precision))
    Race(planner, store).guess_plan()
    plan = planner.plan
    stored_keys = store.intact_keys(planner.fits)
    lines = [f"Fits: {len(plan.keys):,} for {len(plan.points):,} points"]
    if baselines := len(plan.all_keys - plan.keys):
        lines[0] += f", and {baselines:,} for baselines"
    if plan.searching:
        lines.append("That is if the race for the best recipe ends after this round")
    share_tried = 1.0
    if config.search:
        most_points = config.search.trials * len(config.sweep.seeds) * len(planner.dataset_models)
        if any(pair.ranges for pair in planner.dataset_models):
            lines = [f"Fits: at most {most_points:,}, estimated with each range at its high end"]
        else:
            most_points = min(most_points, len(plan.points))
            lines.append(f"The search tries at most {most_points:,} of those points")
        share_tried = most_points / len(plan.points)
    lines.append(f"Already done: {len(plan.keys & stored_keys):,}")
    if planner.fits.keys() - stored_keys:
        lines.append(_describe_time(planner, store, stored_keys, share_tried))
    lines.append(f"Disk: about {_estimate_output_mb(planner, share_tried):,.0f} MB in all")
    return "\n".join(lines)


def _describe_time(
    planner: Planner, store: Store, stored_keys: set[str], share_tried: float
) -> str:
    """Estimate how long a run will take, and word that as a line for the user.

    The training time is divided among `cluster.max_workers`, or else as many workers as this
    machine's cores hold. Time for start-up and for scoring is added.

    Args:
        planner: The sweep, with all of its fits planned.
        store: The output, whose finished fits show how long others take.
        stored_keys: The keys of the fits that are done.
        share_tried: The share of the grid that will be trained: 1, or less for a search.

    Returns:
        A line such as "Time: about … with 2 workers, going by the finished fits".
    """
    worker_seconds, basis = _estimate_worker_seconds(planner, store, stored_keys)
    cluster = planner.config.cluster
    workers = cluster.max_workers or max(1, (os.cpu_count() or 1) // cluster.cpus_per_worker)
    grid_seconds = worker_seconds / workers + _POINT_SECONDS * len(planner.plan.points)
    duration = format_duration(_START_UP_SECONDS + share_tried * grid_seconds)
    noun = "workers" if workers > 1 else "worker"
    return f"Time: about {duration} with {workers} {noun}, {basis}"


def _estimate_worker_seconds(
    planner: Planner, store: Store, stored_keys: set[str]
) -> tuple[float, str]:
    """Estimate the time that one worker alone would need for all the missing fits.

    A recipe with finished fits goes by their median time. Any other goes by its count of operations
    and this CPU's speed, which is then measured for about a second. Such a recipe also adds the
    pass through the frozen layers, and any first fine-tune on base data that is not stored.

    Args:
        planner: The sweep, with all of its fits planned.
        store: The output, from which the finished fits' times are read.
        stored_keys: The keys of the fits that are done.

    Returns:
        The seconds, and a phrase that says whether they rest on finished fits alone or on this CPU.
    """
    keys_by_learner: dict[Learner, dict[Recipe, list[str]]] = defaultdict(lambda: defaultdict(list))
    for key, fit in planner.fits.items():
        keys_by_learner[fit.learner][fit.recipe].append(key)
    seconds = 0.0
    flops = 0.0
    steps = 0.0
    accounted_bases = set(store.file_sizes("bases"))
    for (dataset_model, *_), learner in planner.learners.items():
        assert isinstance(learner, FineTune)  # A config file has no learners of the user's.
        setup_flops = 0.0
        for recipe, keys in keys_by_learner[learner].items():
            missing = len(set(keys) - stored_keys)
            fit_seconds = _median_fit_seconds(store, [key for key in keys if key in stored_keys])
            if fit_seconds is not None:
                seconds += missing * fit_seconds
                continue
            fit_flops, fit_steps = learner.size.fit_work(recipe)
            flops += missing * fit_flops
            steps += missing * fit_steps
            setup_flops = learner.size.frozen_flops() + 1  # Never zero, even without such layers.
        base = dataset_model.base
        if setup_flops and base and f"{base.key}.json" not in accounted_bases:
            accounted_bases.add(f"{base.key}.json")
            full_fit_flops, _ = replace(learner.size, layers="all").fit_work(base.recipe)
            size_ratio = len(base.rows.data) / (_TRAINING_SHARE * len(dataset_model.data))
            setup_flops += full_fit_flops * size_ratio
        flops += setup_flops
    if not flops:
        return seconds, "going by the finished fits"
    flop_seconds, step_seconds = _measure_cpu_speed()
    seconds += flops * flop_seconds / planner.config.cluster.cpus_per_worker + steps * step_seconds
    return seconds, "going by this machine's CPU (a GPU is many times faster)"


def _median_fit_seconds(store: Store, keys: list[str]) -> float | None:
    """Return the median training time, in seconds, of some stored fits.

    Args:
        store: The output.
        keys: The fits' keys. Only the first `_TIMED_FITS` are read.

    Returns:
        The median, or None if none of those is stored.
    """
    contents = store.read_fits(keys[:_TIMED_FITS]).values()
    times = [FitLogits.from_bytes(content).facts["fit_seconds"] for content in contents]
    return statistics.median(times) if times else None


def _measure_cpu_speed() -> tuple[float, float]:
    """Time one core, as busy as it is now.

    It takes about a second, during which torch is limited to one thread.

    Returns:
        The seconds for one floating-point operation of training, and for one training step of a
        tiny two-layer head, which is all overhead.
    """
    import torch

    from budgetsweep.learners.engine.kernels import linear
    from budgetsweep.learners.engine.loop import Optimizer

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    inputs = torch.randn(512, 768)
    wide_layer = torch.nn.Linear(768, 3072).requires_grad_(False)
    head = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 3))
    optimizer = Optimizer(list(head.parameters()), Recipe(), 10**9)

    def train_one_step() -> None:
        """Run the tiny head forward and backward on one batch, and update it."""
        head(inputs[:32, :8]).log_softmax(dim=1).sum().backward()
        optimizer.step()

    product_flops = 2 * 512 * 768 * 3072
    # Training runs at about three quarters of a matrix product's rate.
    flop_seconds = _mean_seconds(lambda: linear(inputs, wide_layer)) / (0.75 * product_flops)
    step_seconds = _mean_seconds(train_one_step)
    torch.set_num_threads(threads)
    return flop_seconds, step_seconds


def _mean_seconds(action: Callable[[], object]) -> float:
    """Return the mean time of a call, repeating it for `_BENCHMARK_SECONDS` after a warm-up.

    The median would hide the time that other processes take.

    Args:
        action: What to time. It is called without arguments, once untimed and then repeatedly.

    Returns:
        The wall-clock seconds per call.
    """
    action()
    started = time.perf_counter()
    calls = 0
    while (elapsed := time.perf_counter() - started) < _BENCHMARK_SECONDS:
        action()
        calls += 1
    return elapsed / calls


def _estimate_output_mb(planner: Planner, share_tried: float) -> float:
    """Estimate the megabytes that a finished sweep's output takes, with what is stored already.

    Args:
        planner: The sweep, with all of its fits planned.
        share_tried: The share of those fits that will be trained: 1, or less for a search.

    Returns:
        The size of that share of the fits, plus the weights of each model that is first fine-tuned
        on base data, plus `_REPORT_MB` for each dataset and model.
    """
    fit_bytes = share_tried * sum(map(_estimate_fit_bytes, planner.fits.values()))
    bytes_by_base = {
        dataset_model.base.key: dataset_model.base.checkpoint.weight_bytes
        for dataset_model in planner.dataset_models
        if dataset_model.base
    }
    report_mb = _REPORT_MB * len(planner.dataset_models)
    return (fit_bytes + sum(bytes_by_base.values())) / 1e6 + report_mb


def _estimate_fit_bytes(fit: PlannedFit) -> int:
    """Estimate the bytes that one fit adds to the output.

    Returns:
        Four bytes for each item, class and epoch (at least one), 12 for each item's rows in the
        tables, and 1,000 more.
    """
    data = fit.learner.data
    return len(data) * (4 * data.tallies.shape[1] * max(fit.recipe.epochs, 1) + 12) + 1000
