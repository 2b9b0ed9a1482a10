"""Measure the search for families of near copies, and the check of a pool against its pilot.

    python -m experiments.related_texts families | recall | scale | score | pools [--tuning]

The rules were set on the datasets of `TUNING`, the counterfactual test set and the demos. The edits
of reviews are synthetic, and keep the real labels of the review that they were made from.
"""

import logging
import os
import sys
import time
import tracemalloc
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np

import budgetsweep as bs
from budgetsweep.data import families
from budgetsweep.data.pool_shift import measure_shift

TUNING = {
    "movies": ("large/vader_movies.jsonl.gz", {"bins": [0, 1]}),
    "nyt": ("large/vader_nyt.jsonl.gz", {"bins": [0, 1]}),
    "md-agreement": ("large/md_agreement.jsonl.gz", {}),
    "politeness": ("large/politeness.jsonl.gz", {"bins": [12, 16]}),
    "davidson": ("layouts/davidson_counts.csv", {}),
}
HELD_OUT = {
    "told-br": ("large/told_br.jsonl.gz", {}),
    "germs": ("large/germs.jsonl.gz", {}),
    "goemotions": ("large/goemotions_gpt4.jsonl.gz", {}),
    "media-bias": ("large/media_bias_llms.jsonl.gz", {}),
    "popquorn": ("layouts/popquorn_long.csv", {}),
    "circa": ("large/circa.jsonl.gz", {}),
    "relations": ("large/relations.jsonl.gz", {}),
    "snli": ("snli/snli_1.0_test.jsonl.gz", {}),
    "mnli": ("mnli/train_sample.tsv", {}),
}
OTHERS = {
    "politeness-gpt4o": ("large/politeness_gpt4o.jsonl.gz", {}),
    "circa-llm": ("large/circa_llm.jsonl.gz", {}),
    "md-agreement-llm": ("large/md_agreement_llm.jsonl.gz", {}),
    "nyt-llm": ("large/vader_nyt_llm.jsonl.gz", {}),
    "snli-train": ("snli/train_sample.csv", {}),
    "chaosnli-s": ("chaosnli/chaosNLI_snli.jsonl", {}),
    "chaosnli-m": ("chaosnli/chaosNLI_mnli_m.jsonl", {}),
    "chaosnli-alpha": ("chaosnli/chaosNLI_alphanli.jsonl", {}),
    "counterfactual": ("counterfactual/all_combined/train.tsv", {}),
}
SOURCES = TUNING | HELD_OUT | OTHERS


@cache
def load(name: str) -> bs.Annotations:
    file, options = SOURCES[name]
    return bs.load(Path(os.environ["BUDGETSWEEP_DATA"], file), **options)


def unlabelled(name: str, columns: list) -> bs.Annotations:
    ids = tuple(f"{name}-{row}" for row in range(len(columns[0])))
    texts = {f"text{number}": tuple(column) for number, column in enumerate(columns)}
    return bs.Annotations.from_counts(name, ids, texts, ("a", "b"), np.zeros((len(ids), 2), int))


def first_texts(name: str) -> tuple[str, ...]:
    return next(iter(load(name).texts.values()))


def edit(text: str, changes: int, vocabulary: list[str], rng: np.random.Generator) -> str:
    """Delete, insert, replace or swap that many words, at random."""
    words = text.split()
    for _ in range(changes):
        place, other = rng.integers(len(words), size=2)
        kind, new = rng.integers(4), vocabulary[rng.integers(len(vocabulary))]
        if kind == 0 and len(words) > 2:
            del words[place]
        elif kind == 1:
            words.insert(place, new)
        elif kind == 2:
            words[place] = new
        else:
            words[place], words[other] = words[other], words[place]
    return " ".join(words)


def edited(name: str, rows: np.ndarray, changes: int, rng: np.random.Generator) -> list[str]:
    texts = first_texts(name)
    vocabulary = " ".join(texts[:3_000]).split()
    return [edit(texts[row], changes, vocabulary, rng) for row in rows]


def count_families() -> None:
    print("dataset, items, items in a family, families, largest")
    for name in SOURCES:
        found = families.find_related_texts(load(name)).families
        sizes = np.unique(found[found >= 0], return_counts=True)[1]
        print(name, len(found), sizes.sum(), len(sizes), sizes.max(initial=0), sep=", ")


def pair_scores(data: bs.Annotations, truth: np.ndarray) -> str:
    related = families.find_related_texts(data)
    found = np.where(related.families < 0, -1 - related.copies, related.families)
    is_pair = np.triu(np.ones((len(truth), len(truth)), dtype=bool), 1)
    is_true, is_found = (is_pair & (kind[:, None] == kind) for kind in (truth, found))
    both = (is_true & is_found).sum()
    return f"recall {both / is_true.sum():.3f}, precision {both / is_found.sum():.3f}"


def measure_recall() -> None:
    """Of the pairs of items that come from one text, how many share a family?"""
    for name in ("goemotions", "media-bias", "germs", "told-br"):
        for changes in (1, 2, 4):
            rng = np.random.default_rng(changes)
            rows = np.resize(rng.choice(len(load(name)), 93, replace=False), 490)
            texts = edited(name, rows, changes, rng)
            joined = ["".join(text.split()) for text in texts]
            scores = [pair_scores(unlabelled(name, [kind]), rows) for kind in (texts, joined)]
            print(f"{name}, {changes} words changed: {scores[0]}; without spaces: {scores[1]}")

    # These files have two revisions of each original pair, in the originals' order.
    folder = Path(os.environ["BUDGETSWEEP_DATA"], "counterfactual")
    parts = [
        (folder / part / "train.tsv").read_text(encoding="utf-8").splitlines()[1:]
        for part in ("original", "revised_premise", "revised_hypothesis")
    ]
    for originals in (100, len(parts[0])):
        lines = parts[0][:originals] + parts[1][: 2 * originals] + parts[2][: 2 * originals]
        truth = np.concatenate([np.arange(originals), *[np.arange(2 * originals) // 2] * 2])
        columns = list(zip(*(line.split("\t")[:2] for line in lines), strict=True))
        print(
            f"{originals} pairs with real revisions:", pair_scores(unlabelled("", columns), truth)
        )


def measure_scale() -> None:
    """Real single texts, and synthetic edits of them in families of five and of a hundred."""
    rng = np.random.default_rng(0)
    names = [name for name in TUNING | HELD_OUT if load(name).task == "single"]
    real = list(rng.permutation(np.array([t for n in names for t in first_texts(n)], dtype=object)))
    vocabulary = " ".join(real[:3_000]).split()
    for size in (1, 5, 100):
        results = []
        for items in (10_000, 100_000):
            texts = real[:items]
            if size > 1:
                texts = [edit(real[row // size], 2, vocabulary, rng) for row in range(items)]
            data, seconds = unlabelled("scale", [texts]), []
            for _ in range(3):
                families._relate_texts.cache_clear()
                start = time.process_time()
                families.find_related_texts(data)
                seconds.append(time.process_time() - start)
            families._relate_texts.cache_clear()
            tracemalloc.start()
            families.find_related_texts(data)
            results.append((len(data), min(seconds), tracemalloc.get_traced_memory()[1] / 1e6))
            tracemalloc.stop()
        small, large = np.array(results)
        print(f"families of {size}: items, s, MB", small.round(2), large.round(2), large / small)


def measure_score() -> None:
    """`advise` on 490 edits of 93 reviews, beside its probe's accuracy on 1,000 new reviews."""
    from budgetsweep.budgets.queues import tally_first_labels
    from budgetsweep.learners.checkpoints import find_checkpoint
    from budgetsweep.learners.fits import Fit
    from budgetsweep.learners.probe import exportable_probe

    movies, model = load("movies"), "intfloat/e5-small-v2"
    counts = tally_first_labels(movies, np.full(len(movies), 3), 0)
    new_rows = np.arange(len(movies) - 1_000, len(movies))
    for seed in range(5):
        rng = np.random.default_rng(seed)
        rows = np.resize(rng.choice(len(movies) - 1_000, 93, replace=False), 490)
        texts = [*edited("movies", rows, 2, rng), *(first_texts("movies")[r] for r in new_rows)]
        labels = counts[np.append(rows, new_rows)]
        data = replace(unlabelled("edits", [texts]), classes=movies.classes).with_counts(labels)
        for uses_families in (False, True):
            pilot = replace(data.take(np.arange(490)), uses_families=uses_families)
            advice = bs.advise(pilot, 2_000, model=model)
            print(seed, f"families {uses_families}: {advice.now.describe()}, {advice.verdict}")
        probe = exportable_probe(data, find_checkpoint(model), advice.layer)
        [logits] = probe.fit([Fit(np.arange(490), labels[:490] / 3, np.arange(490, len(data)))])
        said, tested = logits.held_logits[-1].argmax(axis=1), labels[490:]
        print(seed, f"new reviews: {np.mean(tested[np.arange(1_000), said] == tested.max(1)):.3f}")


def items_of(name: str, rows: np.ndarray, role: str) -> bs.Annotations:
    return unlabelled(role, list(load(name).take(rows).texts.values()))


def pools_like_the_pilot(name: str, foreign: str, size: int, rng: np.random.Generator):
    """Yield the kind of shift, a pilot and a pool, for pools that should be taken."""
    data = load(name)
    order = rng.permutation(len(data))
    pilot, rest = items_of(name, order[:size], "pilot"), order[size:]
    yield "random", pilot, items_of(name, rest, "pool")
    yield "random, 30 items", pilot, items_of(name, rest[:30], "pool")
    start = rng.integers(len(data) - size)
    is_inside = (np.arange(len(data)) >= start) & (np.arange(len(data)) < start + size)
    stretch, others = np.flatnonzero(is_inside), np.flatnonzero(~is_inside)
    yield "a stretch of the file", items_of(name, stretch, "pilot"), items_of(name, others, "pool")
    answers = data.tallies[rest, 1::2] if data.tags else data.counts[rest]
    is_second = answers.argmax(axis=1) == np.argsort(answers.sum(axis=0))[-2]
    yield "one class", pilot, items_of(name, rest[is_second], "pool")
    lengths = np.array([len(first_texts(name)[row]) for row in rest])
    yield "the shorter half", pilot, items_of(name, rest[lengths < np.median(lengths)], "pool")
    columns = list(data.take(rest[:700]).texts.values())
    restyled = [[f"Subject: {text.upper()}" for text in columns[0]], *columns[1:]]
    yield "capitals and a prefix", pilot, unlabelled("pool", restyled)
    added = load(foreign).take(rng.choice(len(load(foreign)), 300, replace=False)).texts.values()
    mixed = [first + second for first, second in zip(columns, added, strict=True)]
    yield "30% from elsewhere", pilot, unlabelled("pool", mixed)


def check_pools(names: list[str]) -> None:
    shifts = defaultdict(list)
    pairs = [pair for pair in permutations(names, 2) if load(pair[0]).task == load(pair[1]).task]
    for size in (100, 300, 750):
        rng = np.random.default_rng(size)
        for name in names * 3:
            foreign = rng.choice([second for first, second in pairs if first == name])
            for kind, pilot, pool in pools_like_the_pilot(name, foreign, size, rng):
                shifts[kind].append((f"{name} {size}", measure_shift(pilot, pool)))
        for name, other in pairs:
            pilot = items_of(name, rng.choice(len(load(name)), size, replace=False), "pilot")
            pool = items_of(other, np.arange(len(load(other))), "pool")
            shifts[f"another dataset, pilot of {size}"].append(
                (f"{name} → {other}", measure_shift(pilot, pool))
            )
    for kind, cases in shifts.items():
        stops = sum(bool(shift and shift.is_large) for _, shift in cases)
        values = np.array([(s.separation, s.distance) for _, s in cases if s]).round(3)
        print(f"{kind}: {stops} of {len(cases)} stop; {values.min(axis=0)} to {values.max(axis=0)}")
        for name, shift in cases:
            if bool(shift and shift.is_large) != kind.startswith("another"):
                print(f"    wrong: {name}, {shift}")


if __name__ == "__main__":
    logging.getLogger("budgetsweep").setLevel(logging.ERROR)
    {
        "families": count_families,
        "recall": measure_recall,
        "scale": measure_scale,
        "score": measure_score,
        "pools": lambda: check_pools(list(TUNING if "--tuning" in sys.argv else HELD_OUT)),
    }[sys.argv[1]]()
