"""Sixty synthetic items with three labels each, in the plain layouts."""

import numpy as np
import pandas as pd

CLASSES, PEOPLE = np.array(["bad", "fair", "good"]), ["ada", "ben", "cy"]
_RNG = np.random.default_rng(0)
ANSWERS = np.where(
    _RNG.random((60, 3)) < 0.75, _RNG.integers(3, size=(60, 1)), _RNG.integers(3, size=(60, 3))
)
COUNTS = np.eye(3, dtype=int)[ANSWERS].sum(axis=1)
TEXTS = [
    f"The parcel with number {n} came on a rainy day, and nobody was at home." for n in range(60)
]
LONG = pd.DataFrame(
    {"id": n, "text": TEXTS[n], "annotator": PEOPLE[p], "label": CLASSES[ANSWERS[n, p]]}
    for n, p in np.ndindex(60, 3)
)
WIDE = pd.DataFrame({"text": TEXTS} | {f"rater{p + 1}": CLASSES[ANSWERS[:, p]] for p in range(3)})
COUNTED = pd.DataFrame(
    {"id": range(60), "text": TEXTS} | {f"n_{name}": COUNTS[:, n] for n, name in enumerate(CLASSES)}
)


def is_right(data):
    """Return whether a dataset has exactly `TEXTS` and `COUNTS`, in any order."""
    texts = data.texts[data.fields[0]]
    rows = [TEXTS.index(text) if text in TEXTS else -1 for text in texts]
    return (
        not data.choices
        and sorted(data.classes) == list(CLASSES)
        and sorted(rows) == list(range(60))
        and (data.counts[:, np.argsort(data.classes)] == COUNTS[rows]).all()
    )
