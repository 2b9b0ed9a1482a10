"""How often the advice is right, on synthetic sweeps whose true curves are known.

python experiments/validate_advice.py [--sweeps 60]
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from budgetsweep.scoring.arms import Arm, Observations
from budgetsweep.scoring.comparison import compare_arms
from budgetsweep.scoring.metrics import FIT_METRICS
from budgetsweep.scoring.recommendation import recommend
from budgetsweep.scoring.scores import score_arms

KS = np.array([1, 2, 3, 5, 10, 20, 50, 100])
METRICS = ("accuracy", "kl_nats")
SHAPES = ("flat", "saturating", "rising", "peaked")


@dataclass(frozen=True)
class Pilot:
    items: int
    seeds: int
    fixed_split: bool = False
    seed_noise: float = 0.4
    """The standard deviation of one fit's true score at k = 1, in tolerances."""


PILOTS = {
    "1,500 items, 10 seeds": Pilot(1500, 10),
    "1,500 items, 10 noisy seeds": Pilot(1500, 10, seed_noise=2.0),
    "1,500 items, 20 seeds": Pilot(1500, 20),
    "5,000 items, 3 seeds": Pilot(5000, 3),
    "5,000 items, 3 noisy seeds": Pilot(5000, 3, seed_noise=2.0),
    "500 fixed test items, 5 seeds": Pilot(500, 5, fixed_split=True),
    "1,500 items, 2 seeds": Pilot(1500, 2),
    "1,500 items, 1 seed": Pilot(1500, 1),
}
AMPLE = Pilot(100_000, 10, seed_noise=0.1)


def shortfall(shape: str, rng: np.random.Generator) -> np.ndarray:
    """Per k, how far the true score is from the best, in tolerances."""
    size, steps = rng.uniform(1.5, 6), np.log(KS) / np.log(KS[-1])
    curve = {
        "flat": np.zeros(len(KS)),
        "saturating": size * KS ** -rng.uniform(0.6, 1.5),
        "rising": 2 * size * (1 - steps),
        "peaked": 2 * size * np.abs(steps - rng.uniform(0.25, 0.6)),
    }[shape]
    return curve - curve.min()


def observe(
    behind: np.ndarray, ks: np.ndarray, metric: str, pilot: Pilot, rng: np.random.Generator
) -> Observations:
    """Test results of arms that are truly `behind` the best by so many tolerances.

    Items differ in difficulty for all arms; an arm suits some items under every seed; and each
    fit has noise per item and as a whole. That noise is larger at small k, and shared between
    neighbouring arms, as nested labels make it.
    """
    if pilot.fixed_split:
        tested = [np.arange(pilot.items)] * pilot.seeds
    else:
        tested = [np.arange(seed % 10, pilot.items, 10) for seed in range(pilot.seeds)]
    item = np.concatenate(tested)
    seed = np.repeat(np.arange(pilot.seeds), [len(rows) for rows in tested])
    level = (0.3 + 0.7 / np.sqrt(ks))[:, None]
    ladder = np.arange(len(ks))
    neighbours = np.linalg.cholesky(0.6 ** np.abs(ladder[:, None] - ladder))

    def noise(size: int) -> np.ndarray:
        return level * (neighbours @ rng.standard_normal((len(ks), size)))

    difficulty = rng.standard_normal(pilot.items)[item]
    own = 0.6 * noise(pilot.items)[:, item] + 0.8 * noise(len(item))
    loss = FIT_METRICS[metric].tolerance * (
        behind[:, None] + pilot.seed_noise * noise(pilot.seeds)[:, seed]
    )
    if metric == "accuracy":
        # The models at k = 1 and k = 100 disagree on about 7% of the items.
        latent = (difficulty + 0.3 * own) / np.sqrt(1 + (0.3 * level) ** 2)
        values = (latent < ndtri(np.clip(0.76 - loss, 0, 1))).astype(float)
        prior = (rng.random(pilot.items) < 0.5)[item].astype(float)
    else:
        # Skewed, as KL is: a few confident mistakes make up much of the mean.
        spread = 0.9 * difficulty + 0.45 * own
        values = (0.19 + loss) * np.exp(spread - (0.81 + (0.45 * level) ** 2) / 2)
        prior = rng.gamma(4, 0.12, pilot.items)[item]
    return Observations(item, seed, values, None, prior)


def trial(shape: str, metric: str, pilot: Pilot, rng: np.random.Generator) -> dict[str, bool]:
    """Advise on one sweep. Returns each claim that applies to it, and whether it held."""
    behind, tolerance = shortfall(shape, rng), FIT_METRICS[metric].tolerance
    observations = observe(behind, KS, metric, pilot, rng)
    arms = [Arm(f"Uniform(k={k})", k, 1000, 1000 * k, 1000 * k, "distribution", "") for k in KS]
    advice = recommend(
        arms, observations, metric, dataset="synthetic", model="", tolerance=tolerance
    )
    assert advice.recommended is not None and advice.could_lose is not None
    found = compare_arms(score_arms(observations, metric), FIT_METRICS[metric].higher_is_better)
    truth = tolerance * (behind - behind[:, None])
    chosen, ideal = arms.index(advice.recommended), int(np.argmax(behind <= 1))
    claims = {
        "all intervals cover": bool((np.abs(found.gain - truth) <= found.margin).all()),
        "loss bound holds": bool(tolerance * behind[chosen] <= advice.could_lose),
        "safe given": advice.safe is not None,
        "recommended near ideal": abs(chosen - ideal) <= 1,
        # Where only the dearest budget is good enough, giving no safe budget is right.
        "safe near ideal": abs(arms.index(advice.safe or arms[-1]) - ideal) <= 1,
    }
    if advice.safe is not None:  # judged against the best of all, be it cheaper or dearer
        claims["safe is within tolerance"] = bool(behind[arms.index(advice.safe)] <= 1)
    if shape == "flat":
        claims["flat: cheapest"] = chosen == 0
    return claims


def trials(pilot: Pilot, sweeps: int, seed: int = 0) -> Iterator[dict[str, bool]]:
    """`sweeps` of each shape, taking the metrics in turn."""
    for number in range(sweeps):
        for which, shape in enumerate(SHAPES):
            rng = np.random.default_rng([seed, number, which, pilot.items, pilot.seeds])
            yield trial(shape, METRICS[number % len(METRICS)], pilot, rng)


def tally(results: list[dict[str, bool]], claim: str) -> tuple[int, int]:
    """How often a claim held, and how often it was made."""
    outcomes = [result[claim] for result in results if claim in result]
    return sum(outcomes), len(outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=60, help="per pilot and shape of curve")
    sweeps = parser.parse_args().sweeps
    claims = (
        "all intervals cover",
        "loss bound holds",
        "safe is within tolerance",
        "flat: cheapest",
    )
    print("| Pilot |", " | ".join(claims), "|")
    for name, pilot in PILOTS.items():
        results = list(trials(pilot, sweeps))
        print(f"| {name} |", " | ".join("{}/{}".format(*tally(results, c)) for c in claims), "|")
    results = list(trials(AMPLE, max(sweeps // 5, 1)))
    for claim in ("recommended near ideal", "safe near ideal", "safe is within tolerance"):
        print("With ample data, {}: {}/{}".format(claim, *tally(results, claim)))


if __name__ == "__main__":
    main()
