"""The forecast's error and coverage: from shallow samples of ChaosNLI, against all 100 labels.

python experiments/validate_forecast.py [--samples 20] [--labels 3] [--items N] [DATA ...]

DATA may be synthetic-C: C classes whose shares are logit-normal, as the model does not assume.
"""

import argparse

import numpy as np
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax
from scipy.stats import multivariate_hypergeom

import budgetsweep as bs
from budgetsweep.budgets.forecast import DEFAULT_POLICY, Forecast
from budgetsweep.estimates import Estimate

KS = (1, 5, 10, 20)
MEASURES = ("agreement", "js_distance", "tie_rate")


def synthetic(classes: int) -> bs.Annotations:
    """1,500 items with 100 synthetic labels each, about as ambiguous as ChaosNLI's."""
    rng = np.random.default_rng(classes)
    logits = rng.normal(rng.normal(0, 1, classes), 1 + 0.9 * np.log(classes), (1500, classes))
    counts = rng.multinomial(100, softmax(logits, axis=1))
    ids, names = tuple(map(str, range(1500))), tuple(map(str, range(classes)))
    return bs.Annotations.from_counts(
        f"{classes} classes", ids, {"text": ids}, names, counts, synthetic=True
    )


def exact(counts: np.ndarray, k: int) -> dict[str, float]:
    """The measures for k of each item's labels: over all possible draws, or past 3 classes 30."""
    if counts.shape[1] > 3:
        rng = np.random.default_rng(k)
        draws = np.stack([rng.multivariate_hypergeometric(row, k, 30) for row in counts], axis=1)
        chance = np.full(draws.shape[:2], 1 / 30)
    else:
        grid = np.indices((k + 1,) * counts.shape[1]).reshape(counts.shape[1], -1).T
        draws = grid[grid.sum(axis=1) == k][:, None]
        chance = multivariate_hypergeom.pmf(draws, counts, k)
    top = draws == draws.max(axis=2, keepdims=True)
    right = counts == counts.max(axis=1, keepdims=True)
    outcomes = (
        (top & right).sum(axis=2) / top.sum(axis=2),
        jensenshannon(draws, counts[None], axis=2),
        top.sum(axis=2) > 1,
    )
    means = [float((chance * outcome).sum(axis=0).mean()) for outcome in outcomes]
    return dict(zip(MEASURES, means, strict=True))


def replayed(data: bs.Annotations, policy: bs.UntilLead, seeds: int = 30) -> dict[str, float]:
    """What the policy buys from the real labels, how well they agree, and what it saves."""
    bought = np.array([bs.simulate(data, policy, seed).counts for seed in range(seeds)])
    top = bought == bought.max(axis=2, keepdims=True)
    right = data.counts == data.counts.max(axis=1, keepdims=True)
    labels, agreement = bought.sum(axis=2).mean(), ((top & right).sum(2) / top.sum(2)).mean()
    ks = range(1, policy.cap + 1)
    uniform = np.maximum.accumulate([exact(data.counts, k)["agreement"] for k in ks])
    saving = 1 - labels / np.interp(agreement, uniform, ks)
    return {"labels_per_item": labels, "agreement": agreement, "saving": saving}


def sample(data: bs.Annotations, labels: int, items: int | None, seed: int) -> Forecast:
    pilot = bs.simulate(data, bs.Uniform(labels), seed)
    rows = np.random.default_rng(seed).permutation(len(data))[:items]
    return bs.forecast(pilot.take(rows), KS, int(data.counts.sum(axis=1).max()), seed=seed)


def report(name: str, truths: list[float], found: list[list[Estimate]]) -> None:
    """`found` has a list of intervals, one for each sample, per true value."""
    truth = np.array(truths)[:, None]
    estimate, low, high = (
        np.array([[getattr(one, part) for one in row] for row in found])
        for part in ("estimate", "low", "high")
    )
    errors = np.abs(estimate - truth)
    open_question = high > low  # one label never ties, and that is no success
    covered = ((low <= truth) & (truth <= high))[open_question]
    print(
        f"  {name:24} mean error {' '.join(f'{error:.3f}' for error in errors.mean(axis=1)):24}"
        f" worst {errors.max():.3f}  half-width {(high - low)[open_question].mean() / 2:.3f}"
        f"  covered {covered.sum()}/{covered.size}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=20)
    parser.add_argument("--labels", type=int, default=3, help="per item in a sample")
    parser.add_argument("--items", type=int, help="in a sample; by default all")
    parser.add_argument("data", nargs="*", default=["chaosnli-s", "chaosnli-m", "chaosnli-alpha"])
    options = parser.parse_args()
    for name in options.data:
        kind, _, classes = name.partition("-")
        data = synthetic(int(classes)) if kind == "synthetic" else bs.load(name)
        found = [sample(data, options.labels, options.items, s) for s in range(options.samples)]
        truths = [exact(data.counts, k) for k in KS]
        print(f"{data.title}, k = {', '.join(map(str, KS))}")
        for measure in MEASURES:
            intervals = [[getattr(one, measure)[k] for one in found] for k in KS]
            report(measure, [truth[measure] for truth in truths], intervals)
        for measure, truth in replayed(data, DEFAULT_POLICY).items():
            report(f"policy {measure}", [truth], [[getattr(one.policy, measure) for one in found]])


if __name__ == "__main__":
    main()
