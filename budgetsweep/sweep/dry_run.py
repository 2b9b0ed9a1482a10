"""`run --dry-run`: how many fits, how long and how much disk. Starts no Ray and writes nothing."""

import os
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from budgetsweep.config.schema import Config
from budgetsweep.execution.planned import PlannedFit
from budgetsweep.learners.fits import FitLogits, Recipe
from budgetsweep.learners.learner import Learner
from budgetsweep.progress import format_duration
from budgetsweep.store.store import Store
from budgetsweep.sweep.planner import Planner, prepare_sweep
from budgetsweep.sweep.race import Race

_START_UP_SECONDS = 45
_POINT_SECONDS = 0.04
"""For storing, scoring and tracking one."""


def describe_dry_run(config: Config) -> str:
    store, planner = prepare_sweep(config)
    planner.use_precision(store.resolve_precision(config.training.precision))
    Race(planner, store).guess_plan()
    plan, done = planner.plan, store.intact_keys(planner.fits)
    lines = [f"Fits: {len(plan.keys):,} for {len(plan.points):,} points"]
    if baselines := len(plan.all_keys - plan.keys):
        lines[0] += f", and {baselines:,} for baselines"
    if plan.searching:
        lines.append("That is if the race for the best recipe is settled at this heat")
    share = 1.0
    if search := config.search:
        most = search.trials * len(config.sweep.seeds) * len(planner.dataset_models)
        share = min(1, most / len(plan.points))
        lines.append(f"The search tries at most {min(most, len(plan.points)):,} of those points")
    lines.append(f"Already done: {len(plan.keys & done):,}")
    seconds, basis = _estimate_worker_seconds(planner, store, done)
    cluster = config.cluster
    workers = cluster.max_workers or max(1, (os.cpu_count() or 1) // cluster.cpus_per_worker)
    if planner.fits.keys() - done:
        total = format_duration(
            _START_UP_SECONDS + share * (seconds / workers + _POINT_SECONDS * len(plan.points))
        )
        lines.append(f"Time: about {total} with {workers} worker{'s' * (workers > 1)}, {basis}")
    size = share * sum(map(_disk_bytes, planner.fits.values()))
    bases = {s.base.key: s.checkpoint.weight_bytes for s in planner.dataset_models if s.base}
    lines.append(
        f"Disk: about {(size + sum(bases.values())) / 1e6 + 3 * len(planner.dataset_models):,.0f} "
        "MB in all"
    )
    return "\n".join(lines)


def _estimate_worker_seconds(planner: Planner, store: Store, done: set[str]) -> tuple[float, str]:
    kinds: dict[Learner, dict[Recipe, list[str]]] = defaultdict(lambda: defaultdict(list))
    for key, work in planner.fits.items():
        kinds[work.learner][work.recipe].append(key)
    seconds, flops, calls, bases = 0.0, 0.0, 0.0, set(store.file_sizes("bases"))
    for (subject, *_), learner in planner.learners.items():
        once = 0.0
        for recipe, keys in kinds[learner].items():
            missing = len(set(keys) - done)
            if sample := store.read_fits([key for key in keys if key in done][:9]).values():
                times = [FitLogits.from_bytes(raw).facts["fit_seconds"] for raw in sample]
                seconds += missing * statistics.median(times)
            else:
                each, once = learner.size.fit_work(recipe), learner.size.frozen_flops() + 1
                flops, calls = flops + missing * each[0], calls + missing * each[1]
        if once and (base := subject.base) and f"{base.key}.json" not in bases:
            bases.add(f"{base.key}.json")
            scale = len(base.rows.data) / (0.8 * len(subject.data))
            once += replace(learner.size, layers="all").fit_work(base.recipe)[0] * scale
        flops += once
    if not flops:
        return seconds, "going by the finished fits"
    flop_seconds, call_seconds = _measure_cpu_speed()
    seconds += flops * flop_seconds / planner.config.cluster.cpus_per_worker + calls * call_seconds
    return seconds, "going by this machine's CPU (a GPU is many times faster)"


def _measure_cpu_speed() -> tuple[float, float]:
    """Seconds on one core, as busy as it is now: for an operation, and for a step of no size."""
    import torch

    from budgetsweep.learners.engine.kernels import linear
    from budgetsweep.learners.engine.loop import Optimizer

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    inputs, wide = torch.randn(512, 768), torch.nn.Linear(768, 3072).requires_grad_(False)
    head = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 3))
    optimizer = Optimizer(list(head.parameters()), Recipe(), 10**9)

    def step() -> None:
        head(inputs[:32, :8]).log_softmax(dim=1).sum().backward()
        optimizer.step()

    # Training runs at about three quarters of a product's rate.
    flop = _mean_seconds(lambda: linear(inputs, wide)) / (0.75 * 2 * 512 * 768 * 3072)
    call = _mean_seconds(step)
    torch.set_num_threads(threads)
    return flop, call


def _mean_seconds(action: Callable[[], object]) -> float:
    """Not the median, which would hide the time that other processes take."""
    action()
    started, times = time.perf_counter(), 0
    while (passed := time.perf_counter() - started) < 0.4:
        action()
        times += 1
    return passed / times


def _disk_bytes(work: PlannedFit) -> int:
    """Logits for every item and epoch, and about 12 bytes an item in the tables."""
    data = work.learner.data
    return len(data) * (4 * len(data.classes) * max(work.recipe.epochs, 1) + 12) + 1000
