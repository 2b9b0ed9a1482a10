"""The power of advised test sets, on VADER's NYT sentences. Writes scores/power-nyt.csv.

    python -m experiments.ground_truth.power

Each pair of models has a true gap, on all 20 labels of the test items. `advise` is asked to detect
that gap, and test sets of its size are drawn 1,000 times. None of these models sized the set.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from budgetsweep.learners.probe import Probe
from budgetsweep.orders.advisor import Advisor
from budgetsweep.orders.request import OrderRequest
from experiments.ground_truth.market import Market
from experiments.ground_truth.probe_grid import evidence, probe
from experiments.ground_truth.score_files import SCORES, write_scores

PILOTS, RESAMPLES, LEAST_GAP = 5, 1_000, 0.01


def predictions(market: Market) -> dict[str, np.ndarray]:
    texts, rows = market.data.texts["text"], market.for_sale
    encoded = probe(market.name).features(np.arange(len(texts)))[:, 0]
    other = Probe(market.data, "sentence-transformers/all-MiniLM-L6-v2").features(
        np.arange(len(texts))
    )[:, 0]
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4)).fit_transform(texts)
    models = {
        "neighbours on e5": (KNeighborsClassifier(25), encoded),
        "trees on e5": (ExtraTreesClassifier(random_state=0), encoded),
        "SVM on MiniLM": (SVC(), other),
        "characters": (LogisticRegression(C=3, max_iter=500), characters),
        "naive Bayes": (MultinomialNB(), CountVectorizer().fit_transform(texts)),
    }
    gold = market.data.counts[rows].argmax(axis=1)
    return {name: m.fit(x[rows], gold).predict(x[market.test]) for name, (m, x) in models.items()}


def main() -> None:
    market, rng, records = Market("nyt", 0), np.random.default_rng(0), []
    counts, said = market.data.counts[market.test], predictions(market)
    pilots = [Advisor(evidence(Market("nyt", seed))) for seed in range(PILOTS)]
    for seed, pilot in enumerate(pilots):
        for pair in combinations(said, 2):
            better = np.eye(3)[said[pair[0]]] - np.eye(3)[said[pair[1]]]
            gap = abs((better * counts).sum(axis=1).mean() / 20)
            for item_cost in (0, 10) if gap >= LEAST_GAP else ():
                tests = pilot.decide(
                    OrderRequest.from_options(item_cost=item_cost, detect=gap)
                ).test_set
                significant = 0
                for _ in range(RESAMPLES):
                    rows = rng.integers(len(counts), size=tests.items)
                    # With replacement, the 20 labels stand for an item's whole crowd.
                    labels = rng.multinomial(tests.labels_per_item, counts[rows] / 20)
                    differences = (labels * better[rows]).sum(axis=1)
                    error = differences.std(ddof=1) / np.sqrt(len(rows))
                    significant += abs(differences.mean()) > stats.norm.ppf(0.975) * error
                about = {"seed": seed, "pair": " and ".join(pair), "item_cost": item_cost}
                about["pair_disagreement"] = better.any(axis=1).mean()
                records.append(about | vars(tests) | {"power": significant / RESAMPLES})
    table = pd.DataFrame(records).round(4)
    write_scores(SCORES / "power-nyt.csv", records)
    print(
        table.groupby(["item_cost", "pair"])
        .mean()
        .drop(columns=["seed", "cost"])
        .round(3)
        .to_string()
    )
    print(f"Mean {table.power.mean():.3f}; {table.power.between(0.75, 0.9).mean():.0%} in range.")


if __name__ == "__main__":
    main()
